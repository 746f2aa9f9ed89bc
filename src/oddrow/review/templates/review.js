// The review page. Whatever the reader asks for runs in turn, and shows as done only once the server has it on disk.

const POLL = { ranking: 100, idle: 1500 }; // milliseconds
const VERDICT_KEYS = { c: "confirmed", f: "fine", u: "unsure", x: "" };
const all = (selector) => [...document.querySelectorAll(selector)];

async function request(path, { body, ...query } = {}) {
  const token = new URLSearchParams(location.search).get("token");
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), keepalive: true };
  const response = await fetch(`${path}?${new URLSearchParams({ token, ...query })}`, sent).catch(() => {
    throw new Error("oddrow review has stopped. Earlier verdicts are safe; start it again to carry on.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const fetched = async (...what) => (await request(...what)).json();

class Review {
  constructor() {
    Object.assign(this, { turn: Promise.resolve(), verdicts: {}, done: JSON.parse(sessionStorage.getItem(location.search) ?? "[]") });
    this.note = new NoteBox((...what) => this.saveNote(...what), (error) => this.say(`The note is not saved: ${error.message}`, true));
    this.wireButtons();
    addEventListener("keydown", (event) => this.press(event));
    this.inTurn(() => this.open("row", false)).then(() => this.poll());
  }

  inTurn(work, failure = "") {
    this.turn = this.turn.then(work).catch((error) => this.say(failure + error.message, true));
    return this.turn;
  }

  say(text, hasFailed = false) {
    Object.assign(byId("said"), { textContent: text, className: hasFailed ? "aside failed" : "aside" });
  }

  wireButtons() {
    const actions = {
      verdict: (verdict) => this.judge(verdict),
      group: (verdict) => this.judge(verdict, true),
      matching: (verdict) => this.judgeMatching(verdict),
      row: (id) => this.inTurn(() => this.visit(Number(id))),
      noun: (noun) => this.inTurn(() => this.open(noun, this.isReviewed)),
      reviewed: (yes) => this.inTurn(() => this.open(this.noun, Boolean(yes))),
    };
    document.body.addEventListener("click", ({ target }) => {
      for (const [name, value] of Object.entries(target.closest("button")?.dataset ?? {})) actions[name]?.(value);
    });
    byId("item").onchange = () => this.drawControls();
    byId("undo").onclick = () => this.undo();
    byId("previous").onclick = () => this.step(-1);
    byId("next").onclick = () => this.step(1);
    byId("export").onclick = () => this.whileBusy("export", "Writing the workbook…", () => this.exportWorkbook());
    byId("save").onclick = () => this.whileBusy("save", "Saving the model…", () => this.saveModel());
  }

  press(event) {
    const { target, shiftKey } = event;
    const key = event.key.toLowerCase();
    if (target === byId("search") && key === "enter") this.inTurn(() => this.show(this.view.ids[0] ?? this.id)).then(() => byId("item").focus());
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches("textarea, select, input:not([type=checkbox])")) return;
    const isInList = byId("listing").contains(target);
    const commands = {
      j: () => this.step(1),
      k: () => this.step(-1),
      z: () => this.undo(),
      n: () => byId("note").focus(),
      "/": () => byId("search").focus(),
      ...(isInList && { arrowdown: () => this.step(1), arrowup: () => this.step(-1) }),
    };
    const command = key in VERDICT_KEYS ? () => this.judge(VERDICT_KEYS[key], shiftKey && key !== "x") : commands[key];
    if (!command) return;
    event.preventDefault();
    // A key that is held down may run through the list, but must not mark it.
    if (!event.repeat || !(key in VERDICT_KEYS || key === "z")) command();
  }

  // Shows one of the lists, in its latest order.
  async open(noun, isReviewed, id) {
    await this.note.flush();
    const [state, data] = await Promise.all([fetched(`${noun}s/state`), fetched(`${noun}s`, isReviewed ? { reviewed: "" } : {})]);
    if (this.view && noun !== this.noun) history.replaceState(null, "", "#");
    Object.assign(this, { noun, isReviewed });
    if (this.view) this.view.load(readList(data));
    else this.view = new QueueView(data, (chosen) => this.inTurn(() => this.show(chosen, true)), () => this.drawControls());
    for (const button of all("#tabs button")) {
      button.setAttribute("aria-pressed", button.dataset.noun ? button.dataset.noun === noun : Boolean(button.dataset.reviewed) === isReviewed);
    }
    this.take(state);
    this.view.current = undefined;
    await this.show(id ?? (isReviewed ? this.view.ids[0] : this.nextOpen()));
  }

  // A row that a table names need not be in the queue.
  async visit(id) {
    if (this.noun !== "row") await this.open("row", false, id);
    else await this.show(id, false, true);
    byId("item").focus({ preventScroll: true });
  }

  async show(id, isChosen = false, isAside = false) {
    await this.note.flush();
    const shown = id === undefined ? null : await fetched(`${this.noun}s/${id}`);
    const hadFocus = byId("item").contains(document.activeElement);
    if (shown) byId("item").innerHTML = shown.html; // the server has escaped it, and no script in it could run
    else byId("item").replaceChildren(element("h2", "", this.isReviewed ? "No verdicts yet" : `Nothing ${this.view.isNarrowed ? "that matches " : ""}is left to review`));
    this.id = shown ? id : undefined;
    this.note.show(shown && `${this.noun}s/${id}`, shown?.note ?? "");
    if (!isAside) this.view.select(id);
    this.drawControls();
    byId("item").scrollTop = 0;
    if (hadFocus) byId("item").focus({ preventScroll: true });
    if (byId("reading").getBoundingClientRect().top < 0 && (isChosen || !byId("queue").contains(document.activeElement))) byId("reading").scrollIntoView();
  }

  step(change) {
    this.inTurn(() => {
      const { ids, current } = this.view;
      const id = this.id === current || !ids.includes(current) ? ids[Math.max(0, ids.indexOf(current) + change)] : current;
      return id !== undefined && this.show(id);
    });
  }

  // The first item without a verdict from the current one on; or else one that was skipped.
  nextOpen() {
    const { ids, current } = this.view;
    return [...ids.slice(Math.max(0, ids.indexOf(current))), ...ids].find((id) => !this.verdicts[id]);
  }

  get group() {
    return all("#group input:checked").map(({ value }) => Number(value)).filter((id) => !this.verdicts[id]);
  }

  judge(verdict, withGroup = false) {
    this.inTurn(() => this.id !== undefined && this.mark([this.id], withGroup ? this.group : [], verdict), "Not saved: ");
  }

  judgeMatching(verdict) {
    const group = this.view.ids;
    this.inTurn(() => this.mark([], group, verdict), "Not saved: ");
  }

  async mark(items, group, verdict) {
    await this.note.flush();
    const { action, marked, ...state } = await fetched(`${this.noun}s/verdict`, { body: { items, group, verdict } });
    const what = marked === 1 && items.length ? byId("name").textContent : this.view.counted(marked);
    if (action) this.remember([...this.done, { action, noun: this.noun, id: this.id, what }]);
    this.take(state);
    this.say(verdict ? `Saved: ${what} marked ${verdict}.` : `Saved: ${what} has no verdict.`);
    if (verdict && !this.isReviewed) await this.show(this.nextOpen()).catch((error) => this.say(error.message, true));
  }

  remember(done) {
    this.done = done;
    sessionStorage.setItem(location.search, JSON.stringify(done));
  }

  undo() {
    this.inTurn(async () => {
      if (!this.done.length) return this.say("This tab has no verdict to undo.");
      const { action, noun, id, what } = this.done.at(-1);
      const state = await fetched(`${noun}s/undo`, { body: { action } });
      this.remember(this.done.slice(0, -1));
      this.say(`Undone: the verdict on ${what}.`);
      if (noun !== this.noun) return this.open(noun, false, id);
      this.take(state);
      return this.show(id);
    }, "Not undone: ");
  }

  async saveNote(owner, typed, was) {
    const { note } = await fetched(`${owner}/note`, { body: { note: typed, was } });
    if (owner === `${this.noun}s/${this.id}`) this.view.setNote(this.id, note);
    this.say("Saved the note.");
    return note;
  }

  // Takes in how the review stands, whichever tab has changed it.
  take(state) {
    this.state = state;
    if (state.verdicts) {
      this.verdicts = state.verdicts;
      Object.assign(this.view, { verdicts: state.verdicts, left: state.left });
      byId("progress").innerHTML = state.progress;
      this.view.draw();
    }
    const problems = [state.problem && `The queue cannot learn: ${state.problem}.`, state.caseProblem && `There are no cases: ${state.caseProblem}.`];
    this.warn(problems.filter(Boolean).join(" "));
    document.querySelector("[data-noun=case]").disabled = state.cases === null;
    byId("n-cases").textContent = state.cases === null ? (state.caseProblem ? "" : "…") : count(state.cases);
    this.poll();
  }

  warn(text) {
    if (byId("problem").textContent !== text) Object.assign(byId("problem"), { textContent: text, hidden: !text });
  }

  // The requests are made out of turn, so that no verdict waits for them.
  poll() {
    const isBehind = this.state && !this.isReviewed && this.view.list.ranked < this.state.version;
    byId("listing").setAttribute("aria-busy", Boolean(isBehind));
    clearTimeout(this.timer);
    this.timer = setTimeout(async () => {
      const { noun, view } = this;
      try {
        const [list, since] = [view.list, this.state.version];
        const state = await fetched(`${noun}s/state`, { since });
        const data = !this.isReviewed && state.ranked > list.ranked && (await fetched(`${noun}s`));
        await this.inTurn(async () => {
          if (list !== view.list) return;
          if (data && data.ranked > list.ranked) view.reorder(data);
          this.take(state.version < this.state.version ? { ...this.state, verdicts: null } : state);
          if (!this.isReviewed && this.id === undefined && this.nextOpen() !== undefined) await this.show(this.nextOpen());
        });
      } catch (error) {
        this.warn(error.message);
        this.timer = setTimeout(() => this.poll(), POLL.idle);
      }
    }, isBehind ? POLL.ranking : POLL.idle);
  }

  drawControls() {
    const verdict = this.verdicts[this.id];
    for (const button of all("[data-verdict]")) {
      button.setAttribute("aria-pressed", button.dataset.verdict === verdict);
      button.disabled = this.id === undefined;
    }
    byId("undo").disabled = !this.done.length;
    if (byId("verdict")) Object.assign(byId("verdict"), { hidden: !verdict, textContent: verdict ?? "", className: `tag ${verdict}` });
    if (byId("group")) byId("n-group").textContent = `Mark all ${count(this.group.length + 1)}`;
    const open = this.view.isNarrowed ? this.view.ids.filter((id) => !this.verdicts[id]).length : 0;
    byId("matching").hidden = !open;
    byId("n-matching").textContent = `Mark ${open === 1 ? "this one" : `all ${count(open)}`}`;
  }

  async whileBusy(id, words, work) {
    if (byId(id).ariaBusy === "true") return;
    byId(id).ariaBusy = "true";
    await this.inTurn(() => this.note.flush());
    this.say(words);
    await work().then((done) => this.say(done), (error) => this.say(error.message, true));
    byId(id).ariaBusy = "false";
  }

  async exportWorkbook() {
    const download = `${byId("source").textContent.replace(/\..*/, "")}-${this.noun}s.xlsx`;
    const href = URL.createObjectURL(await (await request(`${this.noun}s/workbook`)).blob());
    element("a", { href, download }).click();
    return `Downloaded ${download}, with your verdicts and notes.`;
  }

  async saveModel() {
    const { path, verdicts } = await fetched("model", { body: {} });
    return `Saved the model, which knows ${count(verdicts)} verdict${verdicts === 1 ? "" : "s"} on rows, as ${path}. Next time, pass it as --model.`;
  }
}

const review = new Review();
