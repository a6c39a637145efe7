// Holds the document and its history. `change` is the only way to alter it.

import { inTurn, isSameWork } from "./document.js";

const MOST_STEPS = 500;

/** It fires "change" after each change, undo and redo. */
export class Store extends EventTarget {
  #steps; // Each has the document, the edit that made it, and a serial number.
  #index = 0;
  #serial = 0;
  #gesture = null;

  constructor(doc) {
    super();
    this.doc = doc;
    this.#steps = [{ doc, serial: 0 }];
  }

  /**
   * Applies an edit. Edits in a row with the same `gesture` make one step to undo, and each starts
   * from the document before the first. So a span that is moved over another and back leaves it whole.
   */
  change(edit, gesture = null) {
    const isContinued = gesture !== null && gesture === this.#gesture;
    if (isContinued) this.#steps.length = this.#index--;
    const step = this.#steps[this.#index];
    const doc = edit({ ...step.doc, desk: this.doc.desk });
    if (isSameWork(doc, step.doc)) {
      if (isContinued || doc.selected !== step.doc.selected) this.#gesture = null;
      step.doc = doc;
    } else {
      this.#steps.splice(this.#index + 1, Infinity, { doc, edit, serial: ++this.#serial });
      this.#steps = this.#steps.slice(-MOST_STEPS);
      this.#index = this.#steps.length - 1;
      this.#gesture = gesture;
    }
    this.#show(doc);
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
    this.#gesture = null;
    this.#index += step;
    this.#show({ ...this.#steps[this.#index].doc, desk: this.doc.desk });
  }

  /** Makes the present the start of the history. */
  forget() {
    this.#steps = [{ doc: this.doc, serial: 0 }];
    this.#index = 0;
    this.#gesture = null;
    this.#show(this.doc);
  }

  #show(doc) {
    this.doc = doc;
    this.dispatchEvent(new Event("change"));
  }
}
