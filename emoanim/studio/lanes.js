// The lanes of emotions and of cues: showing the document's spans, and editing them by pointer.

import { put, select, soundEnd } from "./document.js";
import { $, element } from "./feedback.js";
import { level, mixText, moved, newId, rowsOf, strongest } from "./spans.js";

const DRAG_PIXELS = 3;
const SNAP_PIXELS = 8;
const MOST_CUE_ROWS = 3;

/** `onPick` is called after each click or stroke. */
export class Lanes {
  #boxes = new Map();
  isDragging = false;

  constructor(store, view, colourOf, onPick) {
    Object.assign(this, { store, view, colourOf, onPick });
    for (const lane of ["spans", "cues"]) {
      $(lane).onpointerdown = (event) => event.button === 0 && event.isPrimary && this.#drag(lane, event);
    }
  }

  show(doc) {
    const [old, end, rows] = [this.#boxes, soundEnd(doc), rowsOf(doc.cues)];
    this.#boxes = new Map();
    for (const lane of ["spans", "cues"]) {
      doc[lane].forEach((span, index) => {
        const box = old.get(span.id) ?? $(lane).appendChild(newBox(span.id));
        old.delete(span.id);
        this.#boxes.set(span.id, box);
        const looks = { isSelected: span.id === doc.selected, isLate: span.end > end, row: 0, colour: "#a9b4c4" };
        if (lane === "cues") looks.row = rows[index] % MOST_CUE_ROWS;
        else looks.colour = this.colourOf(strongest(span.strengths));
        fill(box, span, looks);
      });
    }
    for (const box of old.values()) box.remove();
    $("cues").style.setProperty("--rows", Math.min(Math.max(0, ...rows) + 1, MOST_CUE_ROWS));
    $("lanes").setAttribute("aria-activedescendant", this.#boxes.get(doc.selected)?.id ?? "");
    $("overrun").style.setProperty("--start", end);
    $("overrun").hidden = this.view.seconds <= end;
  }

  #drag(lane, down) {
    down.preventDefault();
    $("lanes").focus({ preventScroll: true, focusVisible: false });
    const { store, view } = this;
    const grabbed = down.shiftKey ? undefined : down.target.closest(".span")?.span;
    const [gesture, id, from] = [Symbol(), newId(), view.timeAt(down)];
    const { brush, cue } = store.doc.desk;
    const [strengths, end] = [lane === "cues" ? { [cue]: 1 } : brush, soundEnd(store.doc)];
    const marks = snappingTimes(store.doc, grabbed);
    store.change(select(grabbed?.id ?? null));

    $(lane).setPointerCapture(down.pointerId);
    $(lane).onpointermove = (event) => {
      if (!(this.isDragging ||= Math.abs(event.clientX - down.clientX) > DRAG_PIXELS)) return;
      const to = view.timeAt(event);
      const snap = (...times) => snapping(times, event.altKey ? [] : marks, SNAP_PIXELS / view.scale);
      let span;
      if (grabbed) {
        const { edge } = down.target.dataset;
        const times = (edge ? [edge] : ["start", "end"]).map((name) => grabbed[name] + to - from);
        span = moved(grabbed, edge, to - from + snap(...times), end);
      } else {
        const [first, last] = [from, to].map((time) => time + snap(time)).sort((a, b) => a - b);
        span = { id, start: first, end: last, strengths };
      }
      store.change(put(lane, span), gesture);
      if (!view.shows(to)) view.scroller.scrollLeft += to < view.start ? -12 : 12;
    };
    $(lane).onlostpointercapture = () => {
      $(lane).onpointermove = null;
      this.isDragging = false;
      this.onPick();
    };
  }
}

/** The edges of the sound, of its words and of the spans but `moving`. */
function snappingTimes(doc, moving) {
  const spans = [...doc.spans, ...doc.cues].filter((span) => span !== moving);
  const words = (doc.transcript?.words ?? []).flatMap(([, ...times]) => times);
  return [0, soundEnd(doc), ...words, ...spans.flatMap(({ start, end }) => [start, end])];
}

/** The least shift that brings one of `times` to a mark within `reach`, or else to a hundredth of a second. */
function snapping(times, marks, reach) {
  const shifts = times.flatMap((time) => marks.map((mark) => mark - time)).filter((shift) => Math.abs(shift) < reach);
  return shifts.sort((a, b) => Math.abs(a) - Math.abs(b))[0] ?? Math.round(times[0] * 100) / 100 - times[0];
}

function newBox(id) {
  const box = element("div", { id: `span-${id}`, className: "span", role: "option" });
  box.append(new Text());
  for (const edge of ["start", "end"]) box.appendChild(element("i")).dataset.edge = edge;
  return box;
}

function fill(box, span, looks) {
  if (box.span === span && box.looks === JSON.stringify(looks)) return;
  Object.assign(box, { span, looks: JSON.stringify(looks), ariaSelected: looks.isSelected });
  const mix = (box.firstChild.data = mixText(span.strengths));
  box.title =
    box.ariaLabel = `${mix}, from ${span.start} to ${span.end} seconds${looks.isLate ? ", past the sound's end" : ""}`;
  const variables = {
    start: span.start,
    end: span.end,
    row: looks.row,
    colour: looks.colour,
    level: `${100 * level(span.strengths)}%`,
  };
  for (const [name, value] of Object.entries(variables)) box.style.setProperty(`--${name}`, value);
}
