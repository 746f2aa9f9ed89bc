// The report's list as a queue. An item is chosen rather than opened, and a new order moves nothing that is being read.
// An "id" names a row or a case to the server, whereas an "item" is its place in the list as it now stands.

const DRAWN_AHEAD = 30;

class QueueView extends ListView {
  constructor(data, onChoose, onDraw) {
    super(readList(data));
    Object.assign(this, { onChoose, onDraw });
    byId("search").placeholder = "Search this list";
  }

  get verdictColumn() {
    return this.list.columns.at(-2);
  }

  // The ids of the items that match the search and the filters, as they are drawn.
  get ids() {
    return this.matches.map((item) => this.list.ids[item]);
  }

  get isNarrowed() {
    return this.words.length > 0 || this.query.filters.length > 0;
  }

  setNote(id, note) {
    const [column, item] = [this.list.columns.at(-1), this.list.ids.indexOf(id)];
    const text = note.replace(/\s+/g, " ");
    if (item >= 0) column.codes[item] = column.cells.push({ text, label: text, key: null }) - 1;
    this.draw();
  }

  // Takes the server's new order. The current item, and those above it, keep their places.
  reorder(data) {
    const [old, fresh] = [this.list, readList(data)];
    const held = this.matches.slice(0, this.ids.indexOf(this.current) + 1);
    const heldIds = new Set(held.map((item) => old.ids[item]));
    const sources = fresh.items.filter((item) => !heldIds.has(fresh.ids[item])).map((item) => [fresh, item]);
    for (const item of held.sort((a, b) => a - b)) sources.splice(item, 0, [old, item]);
    const top = this.currentBody?.getBoundingClientRect().top;
    // The query and the controls refer to the columns, so those are refilled and not replaced.
    old.columns.forEach((column, place) => {
      const cells = sources.map(([list, item], rank) =>
        place ? cellOf(list.columns[place], item) : { text: String(rank + 1), label: String(rank + 1), key: rank + 1 },
      );
      Object.assign(column, { cells, codes: cells.map((_, code) => code), longest: undefined });
    });
    Object.assign(old, {
      ids: sources.map(([list, item]) => list.ids[item]),
      shares: sources.map(([list, item]) => list.shares[item]),
      items: sources.map((_, item) => item),
      total: fresh.total + sources.length - fresh.items.length,
      ranked: fresh.ranked,
    });
    this.draw();
    if (this.currentBody && top !== undefined) byId("scroller").scrollTop += this.currentBody.getBoundingClientRect().top - top;
  }

  get currentBody() {
    return this.table.querySelector("[aria-current]");
  }

  select(id) {
    this.current = id;
    this.draw();
    const [body, scroller] = [this.currentBody, byId("scroller")];
    if (!body) return;
    // The one above stays in sight with its verdict. Only the list scrolls, never the page.
    const [top, bottom] = [body.previousSibling.offsetTop, body.offsetTop + 2.5 * body.offsetHeight];
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, bottom - scroller.clientHeight));
  }

  draw(limit) {
    const verdicts = this.list.ids.map((id) => this.verdicts?.[id] ?? "");
    const words = [...new Set(["", ...verdicts])];
    this.verdictColumn.cells = words.map((text) => ({ text, label: text, key: null }));
    this.verdictColumn.codes = verdicts.map((verdict) => words.indexOf(verdict));
    const place = matching(this.list, this.query).findIndex((item) => this.list.ids[item] === this.current);
    this.limit = Math.max(this.limit, place + DRAWN_AHEAD);
    const focused = this.table.contains(document.activeElement) && document.activeElement;
    super.draw(limit);
    // Drawing replaces every button, and the keyboard must not lose its place.
    const again = (button) => button.parentNode.tagName === "TH" && button.textContent === focused.textContent;
    if (focused) ([...this.table.querySelectorAll("button")].find(again) ?? this.currentBody?.querySelector("button"))?.focus({ preventScroll: true });
    this.onDraw?.();
  }

  item(item) {
    const [body, id] = [super.item(item), this.list.ids[item]];
    const [opener, verdict] = [body.querySelector("button"), cellOf(this.verdictColumn, item).text];
    opener.removeAttribute("aria-expanded");
    opener.tabIndex = id === this.current ? 0 : -1; // J and K move within the list, so Tab need not
    if (id === this.current) body.setAttribute("aria-current", "true");
    body.querySelectorAll("[data-name]").forEach((cell, place) => {
      const column = this.inLine[place + 1];
      cell.classList.toggle("unlabelled", this.list.unlabelled.includes(column.name));
      cell.classList.toggle("name", column.style === "text");
    });
    body.classList.toggle("is-marked", Boolean(verdict));
    if (verdict) [...body.querySelectorAll(".tag")].findLast((tag) => tag.textContent === verdict)?.classList.add(verdict);
    return body;
  }

  choose(item) {
    this.onChoose(this.list.ids[item]);
  }

  status() {
    const { list } = this;
    if (this.isNarrowed) return super.status(this.matches.length);
    const open = list.ids.filter((id) => !this.verdicts?.[id]).length;
    const [held, total] = open ? [open, this.left ?? open] : [list.items.length, list.total];
    return `${total > held ? `The first ${count(held)} of ` : ""}${this.counted(total)}${open ? " to review" : total ? " reviewed" : ""}.`;
  }

  leftOut(number) {
    return `The other ${count(number)} are further down`;
  }
}
