// The note on the current item. It saves itself after a pause in typing, and before anything else happens.

const TYPING_PAUSE = 700; // milliseconds

class NoteBox {
  // save(owner, note, was) gives the note as it is kept, which may hold another tab's words too.
  constructor(save, onFailure) {
    Object.assign(this, { save, box: byId("note"), was: "", saving: Promise.resolve() });
    const flush = () => this.flush().catch(onFailure);
    this.box.oninput = () => {
      clearTimeout(this.timer);
      this.isChanged = true;
      this.timer = setTimeout(flush, TYPING_PAUSE);
    };
    this.box.onblur = flush;
    this.box.onkeydown = (event) => {
      if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && !event.shiftKey))) return;
      event.preventDefault();
      byId("item").focus({ preventScroll: true });
    };
    addEventListener("pagehide", flush);
    addEventListener("beforeunload", (event) => this.isChanged && event.preventDefault());
    addEventListener("beforeprint", () => (byId("desk").dataset.note = this.box.value && `Note: ${this.box.value}`));
  }

  // Words that were typed while the item was on its way are meant for it.
  show(owner, note) {
    const typed = this.isChanged && this.box.value.startsWith(this.was) ? this.box.value.slice(this.was.length) : "";
    Object.assign(this, { owner, was: note });
    this.box.value = [note, typed].filter(Boolean).join("\n");
    this.box.disabled = !owner;
  }

  flush() {
    clearTimeout(this.timer);
    this.saving = this.saving.catch(() => {}).then(async () => {
      const [owner, typed] = [this.owner, this.box.value];
      if (!this.isChanged || !owner) return;
      const kept = await this.save(owner, typed, this.was);
      if (owner !== this.owner) return;
      const isDone = this.box.value === typed;
      // While the box lacks part of what is kept, the next save must not count as having seen it.
      if (isDone || kept === typed.trim()) this.was = kept;
      if (isDone && kept !== typed.trim()) this.box.value = kept;
      this.isChanged = !isDone;
    });
    return this.saving;
  }
}
