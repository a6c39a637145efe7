// Work that waits on the server: actions that the user starts, and chores that follow the document.

import { report, tell } from "./feedback.js";

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 8000;
const actions = new Map();

/**
 * Runs `work` in place of any action still under way in `slot`, so that the last choice wins.
 * It is given a task: a `signal`, a `warn` for notes, and a `check` that throws once it is replaced.
 */
export function act(slot, label, work) {
  cancel(slot);
  const action = { stopper: new AbortController() };
  const { signal } = action.stopper;
  const notes = [];
  const warn = (note) => notes.push(note) && tell(slot, notes.join("\n"), "note");
  actions.set(slot, action);
  report(slot, label);
  tell(slot, null);
  action.done = (async () => {
    try {
      await work({ signal, warn, check: () => signal.throwIfAborted() });
    } catch (error) {
      if (!signal.aborted) tell(slot, error.message);
    }
    if (actions.get(slot) === action) cancel(slot);
  })();
  return action.done;
}

export function cancel(slot) {
  actions.get(slot)?.stopper.abort();
  actions.delete(slot);
  report(slot, null);
}

/** Waits until none of `slots` has an action under way. */
export async function settled(...slots) {
  for (let slot; (slot = slots.find((name) => actions.has(name)));) await actions.get(slot).done;
}

/**
 * Keeps something in step with the document, one request at a time, and retries what may pass.
 * `next` returns the job that is due, if any: its `key`, `run(signal)`, and a `label` if the page
 * isn't ready without it. A job under way is dropped once the due one has another `subject`.
 */
export class Chore {
  #running = null;
  #failed = null;
  #retryMs = FIRST_RETRY_MS;

  constructor(slot, next) {
    Object.assign(this, { slot, next });
  }

  poke() {
    const job = this.next();
    const hasFailed = job && job.key === this.#failed?.key;
    report(this.slot, hasFailed ? this.#failed.status : job?.label);
    if (!job) tell(this.slot, null);
    if (this.#running) {
      if (job && job.subject !== this.#running.subject) this.#running.stopper.abort();
    } else if (job && (!hasFailed || this.#failed.isDue)) {
      this.#run({ ...job, stopper: new AbortController() });
    }
  }

  async #run(job) {
    this.#running = job;
    try {
      await job.run(job.stopper.signal);
      [this.#failed, this.#retryMs] = [null, FIRST_RETRY_MS];
      tell(this.slot, null);
    } catch (error) {
      if (!job.stopper.signal.aborted) this.#fail(job, error);
    }
    this.#running = null;
    this.poke();
  }

  #fail({ key }, error) {
    const failed = (this.#failed = { key, status: error.mayPass ? "Out of date, and trying again…" : "Out of date" });
    tell(this.slot, error.message);
    if (!error.mayPass) return;
    setTimeout(() => {
      failed.isDue = true;
      this.poke();
    }, this.#retryMs);
    this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS);
  }
}
