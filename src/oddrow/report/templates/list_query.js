// What a reader asks of a list, and which items answer. Nothing here touches the page.
// A list is the data of listing.py. An item is its rank from 0, and a cell is {text, label, key}.
"use strict";

const TESTS = { "=": "is", "!": "is not", "~": "contains", ">": "is at least", "<": "is at most" };
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });
const fold = (text) => text.trim().toLowerCase();
const isNumeric = (column) => ["number", "index", "score"].includes(column.style);
const cellOf = (column, item) => column.cells[column.codes[item]];

function readList(data) {
  const items = data.shares.map((_, item) => item);
  const ranks = items.map((item) => item + 1);
  const rank = { name: "#", style: "score", shown: true, texts: ranks.map(String), keys: ranks, codes: items };
  const columns = [rank, ...data.columns].map(({ texts, labels, keys, ...column }) => ({
    ...column,
    cells: texts.map((text, code) => ({ text, label: labels?.[code] ?? text, key: keys?.[code] ?? null })),
  }));
  return { ...data, items, columns };
}

// The digits of a number as people type it, such as "5556.60" for "£5,556.60"; otherwise null.
function digitsOf(text) {
  const bare = text.trim().replace(/^(-?)\p{Sc}/u, "$1");
  return /^-?(\d{1,3}(,\d{3})+|\d+)(\.\d*)?$/.test(bare) ? bare.replaceAll(",", "") : null;
}

// The address holds the query: q=words, where=column:=value (repeated), sort=column or down=column, and toggle=column.
function readQuery(list, hash) {
  const parameters = new URLSearchParams(hash.slice(1));
  const named = (name) => list.columns.find((column) => column.name === name);
  const filters = parameters.getAll("where").flatMap((clause) => {
    const fits = ({ name }) => clause.startsWith(`${name}:`) && clause[name.length + 1] in TESTS;
    const column = list.columns.find(fits);
    return column ? [{ column, test: clause[column.name.length + 1], value: clause.slice(column.name.length + 2) }] : [];
  });
  return {
    search: parameters.get("q") ?? "",
    filters,
    order: named(parameters.get("down") ?? parameters.get("sort")) ?? list.columns[0],
    descends: parameters.has("down"),
    toggled: new Set(parameters.getAll("toggle").map(named).filter(Boolean)),
  };
}

function writeQuery(list, { search, filters, order, descends, toggled }) {
  const parameters = new URLSearchParams(search ? { q: search } : {});
  for (const { column, test, value } of filters) parameters.append("where", `${column.name}:${test}${value}`);
  if (descends || order !== list.columns[0]) parameters.append(descends ? "down" : "sort", order.name);
  for (const column of toggled) parameters.append("toggle", column.name);
  return `#${parameters}`;
}

const searchWords = (search) => fold(search).split(/\s+/).filter(Boolean);

// A figure finds the numbers that it names, not those that happen to hold its digits, nor the ranges in a sentence.
function holdsWord(column, { text, label, key }, word) {
  if (column.style === "index" || column.style === "score") return false;
  const digits = digitsOf(word);
  if (digits !== null && column.style === "prose") return false;
  if (digits !== null && column.style === "number" && key !== null) {
    const value = digits.startsWith("-") ? key : Math.abs(key);
    const start = digits.includes(".") ? digits : `${digits}.`;
    return value === Number(digits) || String(value).startsWith(start) || [text, label].includes(word);
  }
  return text.toLowerCase().includes(word) || label.toLowerCase().includes(word);
}

function passes({ column, test, value }, { text, label, key }) {
  const wanted = fold(value);
  if (test === "~") return fold(text).includes(wanted) || fold(label).includes(wanted);
  const number = isNumeric(column) && key !== null ? Number(digitsOf(value) ?? NaN) : NaN;
  if (test === "=" || test === "!") return (key === number || [text, label].map(fold).includes(wanted)) === (test === "=");
  // A time is cut to the length of what was typed, so that "at most 2024-03" takes in all of March.
  const start = column.style === "time" ? label.slice(0, wanted.length) : label;
  const order = isNumeric(column) ? key - number : collator.compare(start, wanted);
  return label !== "" && (test === ">" ? order >= 0 : order <= 0);
}

// Each distinct cell is tried once, however many items have it.
function matching(list, { search, filters, order, descends }) {
  const where = (column, holds) => {
    const answers = column.cells.map(holds);
    return (item) => answers[column.codes[item]];
  };
  const filtered = filters.reduce((items, one) => items.filter(where(one.column, (cell) => passes(one, cell))), list.items);
  const found = searchWords(search).reduce((items, word) => {
    const columns = list.columns.map((column) => where(column, (cell) => holdsWord(column, cell, word)));
    return items.filter((item) => columns.some((holds) => holds(item)));
  }, filtered);
  const index = list.columns.find((column) => column.style === "index");
  const number = digitsOf(fold(search).replace(fold(index?.name ?? ""), ""));
  const items = found.length || !index ? [...found] : filtered.filter((item) => cellOf(index, item).text === number);
  const hasKeys = order.cells.some(({ key }) => key !== null);
  const isEmpty = ({ label, key }) => (hasKeys ? key === null : label === "");
  return items.sort((first, second) => {
    const [a, b] = [cellOf(order, first), cellOf(order, second)];
    const difference = hasKeys ? a.key - b.key : collator.compare(a.label, b.label);
    // Empty cells go last in either direction, and ties keep their rank.
    return isEmpty(a) - isEmpty(b) || (descends ? -difference : difference) || first - second;
  });
}
