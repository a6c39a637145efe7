// Holds the document and its history. `change` is the only way to alter it.

import { inTurn, isSameWork } from "./document.js";

const MOST_STEPS = 500;

/** It fires "change" after each change, undo and redo. */
export class Store extends EventTarget {
  #steps; // Each has the document, the edit that made it, and a serial number.
  #index = 0;
  #serial = 0;
  #run = null; // The gesture under way: its name, the document before it, and whether the last step is its own.

  constructor(doc) {
    super();
    this.doc = doc;
    this.#steps = [{ doc, serial: 0 }];
  }

  /**
   * Applies an edit. Edits in a row with the same `gesture` each start from the document before the first,
   * so a span that is moved over another and back leaves it whole. They are one step to undo, until `endStep`.
   */
  change(edit, gesture = null) {
    const isContinued = gesture !== null && gesture === this.#run?.gesture;
    const run = isContinued ? this.#run : { gesture, base: this.doc };
    if (run.hasStep) this.#steps.length = this.#index--;
    const step = this.#steps[this.#index];
    const doc = edit({ ...run.base, desk: this.doc.desk });
    const hasStep = !isSameWork(doc, step.doc);
    if (hasStep) {
      this.#steps.splice(this.#index + 1, Infinity, { doc, edit, serial: ++this.#serial });
      this.#steps = this.#steps.slice(-MOST_STEPS);
      this.#index = this.#steps.length - 1;
    } else {
      step.doc = doc;
    }
    if (hasStep || isContinued) this.#run = { ...run, hasStep };
    else if (doc.selected !== this.doc.selected) this.#run = null;
    this.#show(doc);
  }

  /** Makes the next edit a step of its own to undo. */
  endStep() {
    if (this.#run) this.#run.hasStep = false;
  }

  /** Marks the present, for an edit that has to wait for the server. See `beneath`. */
  get mark() {
    return this.#serial;
  }

  /** Returns `edit` followed by the strokes painted since `mark`, which it would otherwise wipe out. */
  beneath(mark, edit) {
    const remaining = new Set([...this.doc.spans, ...this.doc.cues].map(({ id }) => id));
    const since = this.#steps.slice(0, this.#index + 1).filter(({ serial }) => serial > mark);
    const strokes = since.map((step) => step.edit).filter(({ painted }) => remaining.has(painted));
    return (doc) => {
      const next = edit(doc);
      return next.spans === doc.spans && next.cues === doc.cues ? next : inTurn(...strokes)(next);
    };
  }

  /** A `step` of -1 is Undo, and 1 is Redo. */
  can(step) {
    return this.#index + step in this.#steps;
  }

  travel(step) {
    if (!this.can(step)) return;
    this.#run = null;
    this.#index += step;
    const { doc } = this.#steps[this.#index];
    // What was typed belongs to its sound.
    const { text, words, draft } = doc.sound === this.doc.sound ? this.doc.desk : doc.desk;
    this.#show({ ...doc, desk: { ...this.doc.desk, text, words, draft } });
  }

  /** Makes the present the start of the history. */
  forget() {
    this.#steps = [{ doc: this.doc, serial: 0 }];
    this.#index = 0;
    this.#run = null;
    this.#show(this.doc);
  }

  #show(doc) {
    this.doc = doc;
    this.dispatchEvent(new Event("change"));
  }
}
