// One labeller's answers, and where she is among the accounts. Nothing here touches the page.

/** The labellers who have answers in this browser, under keys that start alike. */
function namesInUse(prefix) {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(prefix) && localStorage[key] !== "[]");
    return keys.map((key) => key.slice(prefix.length)).sort();
  } catch {
    return [];
  }
}

class Session {
  /** "yes", "no" or "unsure" by position. It may reach past this page, if a larger one was used. */
  answers = new Map();
  /** The position on screen, or null once every account has an answer. */
  position = null;
  /** The changes made since she last went elsewhere, as {position, before, after}; and those taken back. */
  changes = [];
  undone = [];
  /** The changes made before that. One of them can be taken back from its own account. */
  earlier = [];
  isStored = true;

  constructor(storageKey, size) {
    this.storageKey = storageKey;
    this.size = size;
    this.recall();
    this.resume();
  }

  recall() {
    try {
      this.answers = new Map(JSON.parse(localStorage.getItem(this.storageKey)));
    } catch {
      this.isStored = false;
    }
  }

  /** Set answers from [position, answer] pairs. An undefined answer clears one. */
  record(pairs) {
    if (this.isStored) this.recall(); // another tab may have added some
    for (const [position, answer] of pairs) {
      if (answer) this.answers.set(position, answer);
      else this.answers.delete(position);
    }
    try {
      localStorage.setItem(this.storageKey, JSON.stringify([...this.answers]));
    } catch {
      this.isStored = false;
    }
  }

  /** [position, answer] for this page's accounts, in order. */
  get answered() {
    return [...this.answers].filter(([position]) => position < this.size).sort(([a], [b]) => a - b);
  }

  get firstUnanswered() {
    for (let position = 0; position < this.size; position++) {
      if (!this.answers.has(position)) return position;
    }
    return null;
  }

  goTo(position) {
    this.position = position;
    this.earlier.push(...this.changes);
    this.changes = [];
    this.undone = [];
  }

  resume() {
    this.goTo(this.firstUnanswered);
  }

  step(by) {
    this.goTo(Math.max(0, Math.min((this.position ?? this.size) + by, this.size - 1)));
  }

  answer(after) {
    if (this.position === null) return;
    this.undone = [];
    this.apply({ position: this.position, before: this.answers.get(this.position), after });
  }

  apply(change) {
    this.record([[change.position, change.after]]);
    this.changes.push(change);
    this.position = change.position + 1 < this.size ? change.position + 1 : this.firstUnanswered;
  }

  /** What `undo` would take back: the last change or, after going to an account, that account's answer. */
  get undoable() {
    if (this.changes.length) return this.changes.at(-1);
    const after = this.answers.get(this.position);
    const change = this.earlier.findLast(({ position }) => position === this.position);
    if (change && change.after === after) return change;
    return after && !this.undone.length ? { position: this.position, after } : null;
  }

  undo() {
    const change = this.undoable;
    if (!change) return;
    this.changes.pop();
    this.earlier = this.earlier.filter((other) => other !== change);
    this.undone.push(change);
    this.record([[change.position, change.before]]);
    this.position = change.position;
  }

  redo() {
    if (this.undone.length) this.apply(this.undone.pop());
  }
}
