// What a face that a server animates and one that the device animates have in common:
// the sound's output, the frame that is showing, and the avatars that follow it.

import { namedRig } from "./rig.js";

const HIDDEN_TICK_MS = 100; // A hidden tab has no animation frames, so a timer ticks too.

export class Face extends EventTarget {
  frame = null;
  context = new AudioContext();
  output = new GainNode(this.context);

  #closing = new AbortController();
  #stages = new Map(); // By canvas.

  /** Calls `tick` before each picture that the browser draws, until the face is closed. */
  constructor(tick) {
    super();
    const { signal } = this.#closing;
    this.output.connect(this.context.destination);
    // A page may play sound only once it has been touched.
    for (const type of ["pointerup", "keydown"]) {
      addEventListener(type, () => this.context.resume(), { capture: true, signal });
    }
    const timer = setInterval(tick, HIDDEN_TICK_MS);
    signal.onabort = () => clearInterval(timer);
    const draw = () => {
      if (signal.aborted) return;
      requestAnimationFrame(draw);
      tick();
      for (const stage of this.#stages.values()) stage.show(this.frame);
    };
    requestAnimationFrame(draw);
  }

  drive(avatar, options) {
    const pose = namedRig(avatar, options);
    const listener = ({ detail }) => pose(detail);
    this.addEventListener("frame", listener);
    if (this.frame) pose(this.frame);
    return () => this.removeEventListener("frame", listener);
  }

  async show(canvas, source) {
    const { Stage } = await import("./stage.js"); // A page with a scene of its own never loads it.
    if (!this.#stages.has(canvas)) this.#stages.set(canvas, new Stage(canvas));
    return this.#stages.get(canvas).load(source);
  }

  close() {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    this.context.close();
  }
}

export const emit = (face, type, detail) => face.dispatchEvent(new CustomEvent(type, { detail }));

/** Removes and returns the leading `items` whose `key` is at most `time`. */
export function takeUntil(items, key, time) {
  const later = items.findIndex((item) => item[key] > time);
  return items.splice(0, later < 0 ? items.length : later);
}
