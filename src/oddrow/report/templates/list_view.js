// Draws the list of parts.html, and keeps it in step with the address. A user's text only ever becomes text nodes.

const FIRST_ITEMS = 10;
const MORE_ITEMS = 50;
const SUGGESTIONS = 200;
const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en-US");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), typeof properties === "string" ? { className: properties } : properties);
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

function highlighted(column, cell, words, text = cell.label) {
  const held = words.filter((word) => holdsWord(column, cell, word));
  if (!held.length) return text;
  const pattern = new RegExp(`(${held.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i");
  const parts = text.split(pattern);
  if (parts.length === 1 || isNumeric(column)) return element("mark", "", text);
  return parts.map((part, place) => (place % 2 ? element("mark", "", part) : part));
}

// How a column's cells and heading are aligned and wrapped.
function look(column) {
  column.longest ??= column.cells.reduce((most, { label }) => Math.max(most, label.length), 0);
  if (column.longest > 24) return "long";
  return column.style === "index" ? "index" : isNumeric(column) ? "number" : "short";
}

class ListView {
  constructor(list) {
    Object.assign(this, { open: new Set(), table: byId("listing") });
    this.table.className = "";
    byId("no-script")?.remove();
    byId("list-controls").hidden = false;
    this.wireControls();
    this.wirePage();
    this.load(list);
  }

  load(list) {
    this.list = list;
    this.wireChooser();
    this.wireFilter();
    this.follow();
  }

  // Takes up the query in the address, as on opening the page or going back.
  follow() {
    this.query = readQuery(this.list, location.hash);
    this.limit = FIRST_ITEMS;
    this.draw();
  }

  ask(change, isNewStep = true) {
    Object.assign(this.query, change);
    this.draw();
    try {
      history[isNewStep ? "pushState" : "replaceState"](null, "", writeQuery(this.list, this.query));
    } catch {
      // A preview in a sandboxed frame has no address to keep.
    }
  }

  wireControls() {
    byId("search").oninput = ({ target }) => this.ask({ search: target.value }, !this.query.search);
    for (const name of ["filter", "chooser"]) {
      const [button, drawer] = [byId(`${name}-toggle`), byId(name)];
      button.onclick = () => {
        button.setAttribute("aria-expanded", drawer.hidden);
        drawer.hidden = !drawer.hidden;
        (drawer.hidden ? button : drawer.querySelector("select, input")).focus();
      };
      drawer.addEventListener("keydown", ({ key }) => key === "Escape" && button.click());
    }
    byId("more").onclick = () => this.extend(this.limit + MORE_ITEMS);
    byId("all").onclick = () => this.extend(Infinity);
    byId("download").onclick = () => download(this.list, this.matches);
    byId("copy").onclick = () =>
      copy(this.list, this.matches).then(
        () => this.say(`Copied ${this.counted(this.matches.length)}.`),
        () => this.say("This browser does not allow copying here; download the list instead."),
      );
  }

  wireChooser() {
    const boxes = this.list.columns.slice(1).map((column) => {
      const onchange = () => {
        if (!this.query.toggled.delete(column)) this.query.toggled.add(column);
        this.ask({}, false);
      };
      column.box = element("input", { type: "checkbox", onchange });
      return element("label", "", column.box, element("bdi", "", column.name));
    });
    byId("chooser").replaceChildren(...boxes);
  }

  wireFilter() {
    const [columns, tests, input] = ["column", "test", "value"].map((name) => byId(`filter-${name}`));
    const offered = this.list.columns.slice(1);
    columns.replaceChildren(...offered.map(({ name }) => new Option(name)));
    tests.replaceChildren(...Object.entries(TESTS).map(([test, words]) => new Option(words, test)));
    columns.selectedIndex = Math.max(0, offered.findIndex((column) => column.shown && column.style === "number"));
    columns.onchange = () => {
      const column = offered[columns.selectedIndex];
      const isOrdered = isNumeric(column) || column.style === "time";
      tests.value = isOrdered ? ">" : column.style === "prose" ? "~" : "=";
      const labels = [...new Set(column.cells.map(({ label }) => label))].filter(Boolean);
      Object.assign(input, { value: "", placeholder: `such as ${labels[0] ?? ""}` });
      input.setCustomValidity("");
      const suggested = tests.value === "=" ? labels.slice(0, SUGGESTIONS).sort(collator.compare) : [];
      byId("filter-values").replaceChildren(...suggested.map((label) => new Option(label)));
    };
    columns.onchange();
    byId("filter-add").onclick = () => {
      const filter = { column: offered[columns.selectedIndex], test: tests.value, value: input.value.trim() };
      const needsNumber = isNumeric(filter.column) && "<>".includes(filter.test);
      input.setCustomValidity(needsNumber && digitsOf(filter.value) === null ? "Type a number, such as 1250.50" : "");
      if (!input.reportValidity()) return;
      input.value = "";
      this.ask({ filters: [...this.query.filters, filter] });
    };
    input.onkeydown = ({ key }) => void (key === "Enter" && byId("filter-add").click());
  }

  wirePage() {
    addEventListener("popstate", () => this.follow());
    addEventListener("pageshow", () => this.follow());
    addEventListener("beforeprint", () => this.draw(Infinity));
    addEventListener("afterprint", () => this.draw());
    // A link to a section must leave the query in the address, and a link to a query must bring the list into view.
    for (const link of document.querySelectorAll("a[href^='#']")) {
      link.onclick = (event) => {
        event.preventDefault();
        const section = byId(link.hash.slice(1));
        if (!section) this.ask({ search: "", filters: readQuery(this.list, link.hash).filters });
        const target = Object.assign(section ?? byId("list").closest("section"), { tabIndex: -1 });
        target.focus({ preventScroll: true });
        target.scrollIntoView();
      };
    }
  }

  extend(limit) {
    const firstNew = this.limit;
    this.limit = limit;
    this.draw();
    this.table.tBodies[firstNew].querySelector("button").focus();
  }

  counted(number) {
    return `${count(number)} ${this.list.noun}${number === 1 ? "" : "s"}`;
  }

  say(text) {
    byId("status").textContent = text;
  }

  draw(limit = this.limit) {
    const { list, query } = this;
    this.matches = matching(list, query);
    this.words = searchWords(query.search);
    this.shown = list.columns.filter((column) => column.shown !== query.toggled.has(column));
    this.inLine = this.shown.filter((column) => column.style !== "prose");
    if (byId("search").value !== query.search) byId("search").value = query.search;
    for (const column of list.columns.slice(1)) column.box.checked = this.shown.includes(column);
    const items = this.matches.slice(0, limit);
    const header = element("tr", "", this.inLine.map((column) => this.heading(column)));
    this.table.replaceChildren(element("thead", "", header), ...items.map((item) => this.item(item)));
    byId("chips").replaceChildren(...this.chips());
    const left = this.matches.length - items.length;
    Object.assign(byId("more"), { hidden: left <= MORE_ITEMS, textContent: `Show ${MORE_ITEMS} more` });
    Object.assign(byId("all"), { hidden: !left, textContent: `Show all ${count(this.matches.length)}` });
    byId("copy").disabled = byId("download").disabled = !this.matches.length;
    this.say(this.status(items.length));
  }

  status(drawn) {
    const { list, query } = this;
    const [found, held] = [this.matches.length, list.items.length];
    const isAsked = this.words.length || query.filters.length;
    return [
      isAsked ? `${found ? count(found) : "None"} of ${this.counted(held)} ${found > 1 ? "match" : "matches"}` : this.counted(held),
      query.order !== list.columns[0] && `, sorted by ${query.order.name}`,
      drawn < found ? `; the first ${count(drawn)} are shown.` : ".",
      list.total > held && ` ${this.leftOut(list.total - held)}${isAsked ? ", and were not searched" : ""}.`,
      list.caveat && ` ${list.caveat}`,
    ].filter(Boolean).join("");
  }

  leftOut(number) {
    return `The other ${count(number)} are not in this file`;
  }

  chips() {
    const { search, filters } = this.query;
    const chip = (text, change) => {
      const onclick = () => {
        this.ask(change);
        byId("search").focus();
      };
      return element("button", { className: "chip", onclick, ariaLabel: `Remove the filter: ${text}` }, text);
    };
    return [
      ...(this.words.length ? [chip(`Search: ${search.trim()}`, { search: "" })] : []),
      ...filters.map((filter) =>
        chip(`${filter.column.name} ${TESTS[filter.test]} ${filter.value || "empty"}`, { filters: filters.filter((one) => one !== filter) }),
      ),
    ];
  }

  heading(column) {
    const { order, descends } = this.query;
    const onclick = () => {
      const largestFirst = look(column) === "number" && column !== this.list.columns[0];
      this.ask({ order: column, descends: order === column ? !descends : largestFirst }, false);
      this.table.tHead.querySelector("[aria-sort] button").focus();
    };
    const heading = element("th", { className: look(column), scope: "col" }, element("button", { onclick }, column.name));
    if (order === column) heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
    return heading;
  }

  // An item is a line of cells, a line of sentences, and a panel while it is open.
  item(item) {
    const { list, words } = this;
    const isOpen = this.open.has(item);
    const opener = element("button", { ariaLabel: `Details of ${list.noun} ${item + 1} in the list` }, String(item + 1));
    opener.setAttribute("aria-expanded", isOpen);
    const blamed = list.columns[list.shares[item][0]?.[0] + 1];
    const cells = this.inLine.slice(1).map((column) => {
      const cell = cellOf(column, item);
      const text = highlighted(column, cell, words) || (column === blamed ? "empty" : "");
      const content = column.style === "tag" && text ? element("span", cell.key > 0 ? "tag alert" : "tag", text) : text;
      const made = element("td", `${look(column)}${column === blamed ? " blamed" : ""}`, content);
      made.dataset.name = column.name;
      return made;
    });
    const sentences = this.shown.filter((column) => column.style === "prose").map((column) => element("p", "", highlighted(column, cellOf(column, item), words)));
    const isFound = (column) => words.some((word) => holdsWord(column, cellOf(column, item), word));
    const elsewhere = list.columns.filter((column) => column.isCell && !this.shown.includes(column) && isFound(column));
    const found = elsewhere.map((column) => element("span", "found", `${column.name}: `, highlighted(column, cellOf(column, item), words)));
    const across = (name, ...content) => element("tr", name, element("td", ""), element("td", { colSpan: Math.max(1, cells.length) }, element("div", "pinned", content)));
    const lines = [element("tr", "row", element("td", "rank", opener), cells), across("why", sentences, found)];
    const body = element("tbody", isOpen ? "open" : "", lines, isOpen && across("detail", this.panel(item)));
    const toggle = ({ target }) => {
      // Dragging over an id to copy it is no click.
      if (target === opener || getSelection().isCollapsed) this.choose(item, body, target === opener);
    };
    for (const line of lines) line.onclick = toggle;
    return body;
  }

  choose(item, body, hasFocus) {
    if (!this.open.delete(item)) this.open.add(item);
    const redrawn = this.item(item);
    body.replaceWith(redrawn);
    if (hasFocus) redrawn.querySelector("button").focus({ preventScroll: true });
  }

  panel(item) {
    const { columns, shares, tables, notes, noun } = this.list;
    const value = (column, form) => highlighted(column, cellOf(column, item), this.words, cellOf(column, item)[form]) || element("span", "unused", "empty");
    const note = element("p", "aside", notes.texts[notes.codes[item]]);
    if (tables[item]) {
      const lines = tables[item].map((line, place) => element("tr", "", line.map((text) => element(place ? "td" : "th", "", text))));
      return [element("div", "scroll", element("table", "lines", lines)), note];
    }
    const bars = shares[item].map(([place, share]) => {
      const column = columns[place + 1];
      const length = element("i", "");
      length.style.width = `${(100 * share) / shares[item][0][1]}%`;
      const name = element("span", "", element("bdi", "", column.name), " ", element("small", "", value(column, "label")));
      return element("li", "", name, element("span", "track", length), element("span", "", `${share}%`));
    });
    const cells = columns.filter((column) => column.isCell).map((column) => element("div", "", element("dt", "", column.name), element("dd", "", value(column, "text"))));
    const blame = element("div", "", bars.length && [element("h3", "", "Share of the blame"), element("ol", "bars", bars)], note);
    return element("div", "grid", blame, element("div", "", cells.length && element("h3", "", `The ${noun}`), element("dl", "values", cells)));
  }
}

if (byId("list-data")) new ListView(readList(JSON.parse(byId("list-data").textContent)));
