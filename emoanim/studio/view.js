// Which part of the time is in view, and the canvases that draw just that part.

import { soundEnd } from "./document.js";
import { clamp } from "./spans.js";

const FEWEST_SECONDS = 1;
const MOST_OVERRUN_SECONDS = 3600; // A mistyped time must not make the tracks wider than a browser allows.

/** It fires "change" when it has scrolled or zoomed. `scale` is in pixels a second. */
export class View extends EventTarget {
  seconds = 1;
  start = 0; // Kept here, since asking the scroller would lay the page out in the middle of an edit.
  zoom = 0; // From 0, where all of it fits, to 1.

  constructor(scroller, tracks) {
    super();
    Object.assign(this, { scroller, tracks });
    scroller.addEventListener("scroll", () => this.#scrolled());
    new ResizeObserver(() => this.#lay()).observe(scroller);
    this.#lay();
  }

  get end() {
    return this.start + this.width / this.scale;
  }

  /** Makes room for the sound, and for any span that goes on after it. */
  fit(doc) {
    const last = [...doc.spans, ...doc.cues].reduce((latest, { end }) => Math.max(latest, end), soundEnd(doc));
    const seconds = Math.min(last, soundEnd(doc) + MOST_OVERRUN_SECONDS);
    if (seconds === this.seconds) return;
    this.seconds = seconds;
    this.#lay();
  }

  /** `time` stays where it is on the screen, or comes to the middle if it was out of view. */
  zoomAbout(time, zoom) {
    const x = this.shows(time) ? (time - this.start) * this.scale : this.width / 2;
    this.zoom = clamp(zoom, 0, 1);
    this.#lay(time, x);
  }

  shows(time) {
    return time >= this.start - 1 / this.scale && time <= this.end + 1 / this.scale;
  }

  reveal(time) {
    if (!this.shows(time)) this.scroller.scrollLeft = time * this.scale - 20;
  }

  timeAt({ clientX }) {
    return clamp((clientX - this.tracks.getBoundingClientRect().left) / this.scale, 0, this.seconds);
  }

  /** Clears `canvas`, and returns a pen whose x is in pixels from the view's left. */
  pen(canvas) {
    canvas.style.width = `${this.width}px`;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    return pen;
  }

  #lay(time = this.start, x = 0) {
    this.width = Math.max(this.scroller.clientWidth, 1);
    const inView = this.seconds * Math.min(FEWEST_SECONDS / this.seconds, 1) ** this.zoom;
    this.scale = this.width / inView;
    this.tracks.style.width = `${(100 * this.seconds) / inView}%`;
    this.tracks.style.setProperty("--second", `${this.scale}px`);
    this.scroller.scrollLeft = time * this.scale - x;
    this.#scrolled();
  }

  #scrolled() {
    this.start = this.scroller.scrollLeft / this.scale;
    this.dispatchEvent(new Event("change"));
  }
}
