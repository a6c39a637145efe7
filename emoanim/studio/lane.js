// Drawing the spans, and editing them with the pointer and the keyboard.

import { History, SHORTEST, clamp, level, mixText, painted, strongest, tidy, withLevel } from "./spans.js";

const DRAG_PIXELS = 3;
const NUDGE_SECONDS = 0.05;

/** It fires "draw" whenever it shows something new, and "edit" once a change is made. */
export class Lane extends EventTarget {
  brush = {};
  spans = [];
  selected = null;
  history = new History([]);
  #seconds = 1;

  constructor(element, colourOf) {
    super();
    this.element = element;
    this.colourOf = colourOf;
    element.addEventListener("pointerdown", (event) => event.button === 0 && this.#drag(event));
    element.addEventListener("focusin", ({ target }) => {
      if (target.span !== this.selected) this.#show(this.spans, target.span);
    });
  }

  /** Rounded up, so that a span which ends with the sound still holds there. */
  set seconds(seconds) {
    this.#seconds = Math.ceil(seconds * 100) / 100;
  }

  replace(spans) {
    const last = this.#seconds;
    const fitted = spans.map((span) => tidy({ ...span, end: span.end > last - 0.011 ? last : span.end }));
    this.#show(fitted.filter((span) => level(span) && span.end > span.start), null);
    this.commit();
  }

  commit() {
    this.history.push(this.spans);
    this.dispatchEvent(new Event("edit"));
  }

  forget() {
    this.history = new History(this.spans);
    this.dispatchEvent(new Event("edit"));
  }

  travel(step) {
    this.history.go(step);
    this.#show(this.history.current, null);
    this.dispatchEvent(new Event("edit"));
  }

  deselect() {
    this.#show(this.spans, null);
  }

  paintAt(time) {
    const start = clamp(time, 0, this.#seconds - SHORTEST);
    const span = tidy({ start, end: Math.min(start + 1, this.#seconds), strengths: this.brush });
    this.#show(painted(this.spans, span), span);
    this.commit();
  }

  /** Sets the brush, and the selected span to match. */
  choose(strengths) {
    this.brush = strengths;
    this.#changeSelected((span) => ({ ...span, strengths }));
  }

  weigh(wanted) {
    if (level({ strengths: this.brush })) {
      this.choose(withLevel({ start: 0, end: 0, strengths: this.brush }, wanted).strengths);
    }
  }

  nudge(direction, isResize) {
    const by = direction * NUDGE_SECONDS;
    this.#changeSelected((span) => this.#moved(span, isResize ? "end" : undefined, by));
  }

  remove() {
    const brush = this.brush;
    this.choose({});
    this.choose(brush);
  }

  #changeSelected(change) {
    const span = this.selected && tidy(change(this.selected));
    const others = this.spans.filter((other) => other !== this.selected);
    this.#show(span ? painted(others, span) : others, span);
  }

  #moved(span, edge, by) {
    if (edge === "start") return { ...span, start: clamp(span.start + by, 0, span.end - SHORTEST) };
    if (edge === "end") return { ...span, end: clamp(span.end + by, span.start + SHORTEST, this.#seconds) };
    const shift = clamp(by, -span.start, this.#seconds - span.end);
    return { ...span, start: span.start + shift, end: span.end + shift };
  }

  #drag(down) {
    down.preventDefault();
    document.activeElement.blur();
    const timeAt = ({ clientX }) => {
      const { left, width } = this.element.getBoundingClientRect();
      return clamp((clientX - left) / width, 0, 1) * this.#seconds;
    };
    const grabbed = down.shiftKey ? undefined : down.target.closest(".span")?.span;
    const others = this.spans.filter((span) => span !== grabbed);
    const from = timeAt(down);
    let hasMoved = false;
    this.#show(this.spans, grabbed);
    this.element.setPointerCapture(down.pointerId);
    this.element.onpointermove = (event) => {
      if (!(hasMoved ||= Math.abs(event.clientX - down.clientX) > DRAG_PIXELS)) return;
      const to = timeAt(event);
      const span = tidy(
        grabbed
          ? this.#moved(grabbed, down.target.dataset.edge, to - from)
          : { start: Math.min(from, to), end: Math.max(from, to), strengths: this.brush },
      );
      this.#show(span.end > span.start ? painted(others, span) : others, span);
    };
    this.element.onlostpointercapture = () => {
      this.element.onpointermove = null;
      if (hasMoved) this.commit();
    };
  }

  #show(spans, selected) {
    this.spans = spans;
    this.selected = spans.includes(selected) ? selected : null;
    if (this.selected) this.brush = this.selected.strengths;
    // Elements are reused, so that the keyboard's focus survives an edit.
    const boxes = this.element.children;
    while (boxes.length > spans.length) boxes[spans.length].remove();
    while (boxes.length < spans.length) this.element.append(newBox());
    spans.forEach((span, index) => this.#fill(boxes[index], span));
    this.dispatchEvent(new Event("draw"));
  }

  #fill(box, span) {
    box.span = span;
    box.firstChild.data = mixText(span.strengths);
    box.ariaLabel = `${mixText(span.strengths)}, from ${span.start} to ${span.end} seconds`;
    box.ariaPressed = span === this.selected;
    box.style.left = `${(100 * span.start) / this.#seconds}%`;
    box.style.width = `${(100 * (span.end - span.start)) / this.#seconds}%`;
    box.style.setProperty("--colour", this.colourOf(strongest(span)));
    box.style.setProperty("--level", `${100 * level(span)}%`);
  }
}

function newBox() {
  const box = Object.assign(document.createElement("div"), { className: "span", role: "button", tabIndex: 0 });
  box.append(new Text());
  for (const edge of ["start", "end"]) box.appendChild(document.createElement("i")).dataset.edge = edge;
  return box;
}
