// Items as text for a spreadsheet: every column, with its cells as they came.

const FORMULA = /^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]/;
const SIGNED_NUMBER = /^\s*([+-] ?\p{Sc}? ?[\d.,' ]+(e[+-]?\d+)? ?[%\p{Sc}]?|-+)\s*$/iu;

function spreadsheetField(text) {
  const harmless = FORMULA.test(text) && !SIGNED_NUMBER.test(text) ? `'${text}` : text;
  return /[",;]/.test(harmless) ? `"${harmless.replaceAll('"', '""')}"` : harmless;
}

function asText(list, items, separator) {
  const lines = items.map((item) => list.columns.map((column) => cellOf(column, item).text));
  const header = list.columns.map((column) => column.name);
  return [header, ...lines].map((line) => `${line.map(spreadsheetField).join(separator)}\r\n`).join("");
}

function download(list, items) {
  const link = document.createElement("a");
  // Excel needs the byte order mark to take the file as UTF-8.
  link.href = URL.createObjectURL(new Blob(["\ufeff", asText(list, items, ",")], { type: "text/csv" }));
  link.download = `${list.noun}s.csv`;
  link.click();
}

const copy = async (list, items) => navigator.clipboard.writeText(asText(list, items, "\t"));
