// What buttons and keys do to the timeline and the playhead, and which keys do it.

import { put, remove, select, selection, setDesk, soundEnd } from "./document.js";
import { $, dismissAll } from "./feedback.js";
import { saveProject } from "./saving.js";
import { SHORTEST, byStart, clamp, level, moved, withEdge, withLevel } from "./spans.js";

const NUDGE_SECONDS = 0.05;
const EASE_SECONDS = 0.25; // An emotion or a cue shows in full this long after its start.
const ZOOM_STEP = 0.125;

export class Commands {
  constructor(store, server, player, view) {
    Object.assign(this, { store, server, player, view });
  }

  /** Sets the brush. No span changes until the brush is used. */
  choose(name, isMixed = false) {
    const { brush } = this.store.doc.desk;
    const strength = level(brush) || 1;
    const added = name === "neutral" ? {} : { [name]: isMixed ? strength / 2 : strength };
    this.store.change(setDesk({ brush: isMixed ? { ...brush, ...added } : added }));
  }

  weighBrush(wanted) {
    this.store.change(setDesk({ brush: withLevel(this.store.doc.desk.brush, wanted) }));
  }

  /** Paints at the playhead: a second of the brush, or the chosen cue for as long as it usually lasts. */
  add(lane) {
    const { doc } = this.store;
    const { brush, cue } = doc.desk;
    if (lane === "cues" && this.player.microphone.isOn) return this.player.microphone.cue(cue);
    const [strengths, seconds] = lane === "cues" ? [{ [cue]: 1 }, this.server.modelOf(doc).cues[cue] ?? 1] : [brush, 1];
    const start = clamp(Math.round(this.player.time * 100) / 100, 0, soundEnd(doc) - SHORTEST);
    this.store.change(put(lane, { start, end: Math.min(start + seconds, soundEnd(doc)), strengths }));
    this.showOnFace();
  }

  /** Changes the selected span by a function of it, and shows it. Changes of one `kind` in a row are one gesture. */
  alter(kind, change) {
    this.#change(kind, change);
    this.showOnFace();
  }

  /** The playhead stays, since it may be marking the edge. */
  setEdge(edge, time) {
    this.store.endStep();
    this.#change("move", (span) => withEdge(span, edge, time));
  }

  weigh(wanted) {
    this.alter("weigh", (span) => ({ ...span, strengths: withLevel(span.strengths, wanted) }));
  }

  recolour() {
    const { doc } = this.store;
    const strengths = selection(doc).lane === "cues" ? { [doc.desk.cue]: 1 } : doc.desk.brush;
    if (level(strengths)) this.alter(null, (span) => ({ ...span, strengths }));
  }

  remove() {
    const { lane, span } = selection(this.store.doc);
    if (span) this.store.change(remove(lane, span.id));
  }

  /** Moves a resting playhead into the selected span, so that the face shows it. */
  showOnFace() {
    const [{ span }, { time, isPlaying }] = [selection(this.store.doc), this.player];
    if (!span || isPlaying) return;
    const middle = (span.start + span.end) / 2;
    const shows =
      time >= Math.min(span.start + EASE_SECONDS, middle) && time <= Math.max(span.end - EASE_SECONDS, middle);
    if (!shows) this.player.seek(middle);
  }

  zoomBy(steps) {
    this.view.zoomAbout(this.player.time, this.view.zoom + steps * ZOOM_STEP);
  }

  onKey(event) {
    const { target, shiftKey, code } = event;
    const [key, isCommand] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
    const digit = isCommand || event.altKey ? undefined : code.match(/^(?:Digit|Numpad)(\d)$/)?.[1];
    if (isForTarget(target, key, digit, isCommand)) return;
    const emotion = this.#emotions[(Number(digit) + 9) % 10];
    const chords = {
      z: () => this.store.travel(shiftKey ? 1 : -1),
      y: () => this.store.travel(1),
      s: () => {
        target.blur(); // A box applies what was typed in it when it is left.
        target.focus({ preventScroll: true });
        saveProject(this.store);
      },
    };
    const action = emotion ? () => this.choose(emotion, shiftKey) : (isCommand ? chords : this.#keys(event))[key];
    if (!action || (event.altKey && !(key.startsWith("arrow") && this.store.doc.selected))) return;
    event.preventDefault();
    const { selected } = this.store.doc;
    action();
    // The lanes are one stop for Tab and name their selection, so the two can't disagree.
    if (this.store.doc.selected !== selected) $("lanes").focus({ preventScroll: true });
  }

  #change(kind, change) {
    const { lane, span } = selection(this.store.doc);
    if (span) this.store.change(put(lane, change(span)), kind && `${kind} ${span.id}`);
  }

  get #emotions() {
    return this.server.modelOf(this.store.doc).emotions;
  }

  #keys({ shiftKey, altKey }) {
    const [{ doc }, { player }] = [this.store, this];
    const [{ span }, onward] = [selection(doc), shiftKey ? -1 : 1];
    const edge = altKey ? "start" : shiftKey ? "end" : null;
    const sideways = (direction) => () => {
      if (span) this.alter("move", () => moved(span, edge, direction * NUDGE_SECONDS, soundEnd(doc)));
      else player.seek(player.time + direction * (shiftKey ? 1 : 0.1));
    };
    const upward = (by) => () =>
      span ? this.weigh(level(span.strengths) + by) : this.weighBrush(level(doc.desk.brush) + by);
    return {
      " ": () => player.toggle(),
      l: () => player.toggleLoop(),
      home: () => player.seek(0),
      end: () => player.seek(Infinity),
      g: () => $("clock").focus(),
      w: () => this.#goToWord(onward),
      "+": () => this.zoomBy(1),
      "=": () => this.zoomBy(1),
      "-": () => this.zoomBy(-1),
      e: () => this.#chooseNext(onward),
      n: () => this.add("spans"),
      c: () => this.add("cues"),
      ",": () => this.#selectNext(-1),
      ".": () => this.#selectNext(1),
      i: () => this.setEdge("start", player.time),
      o: () => this.setEdge("end", player.time),
      enter: () => this.recolour(),
      delete: () => this.remove(),
      backspace: () => this.remove(),
      escape: () => (span ? this.store.change(select(null)) : dismissAll()),
      arrowleft: sideways(-1),
      arrowright: sideways(1),
      arrowup: upward(0.1),
      arrowdown: upward(-0.1),
      "?": () => $("keys").showModal(),
    };
  }

  #chooseNext(direction) {
    const [name = "neutral"] = Object.keys(this.store.doc.desk.brush);
    this.choose(this.#emotions.at((this.#emotions.indexOf(name) + direction) % this.#emotions.length));
  }

  /** Walks the spans and cues in the order of their starts, from the selected one or else the playhead. */
  #selectNext(direction) {
    const [{ doc }, { time }] = [this.store, this.player];
    const all = [...doc.spans, ...doc.cues].sort(byStart);
    const nearest = direction > 0 ? all.find(({ end }) => end > time) : all.findLast(({ start }) => start <= time);
    const next = doc.selected ? all[all.indexOf(selection(doc).span) + direction] : nearest;
    if (!next) return;
    this.store.change(select(next.id));
    this.showOnFace();
  }

  #goToWord(direction) {
    const edges = (this.store.doc.transcript?.words ?? []).flatMap(([, ...times]) => times);
    const beyond = edges.filter((edge) => direction * (edge - this.player.time) > 0.005);
    if (beyond.length) this.player.seek(beyond.at(direction > 0 ? 0 : -1));
  }
}

/** Tells whether the focused control has its own use for a key. A menu has none for digits or for Undo. */
function isForTarget(target, key, digit, isCommand) {
  if (isCommand && key === "s") return false;
  if (target.closest("dialog") || target.matches("textarea, input:not([type=range])")) return true;
  if (target.matches("select")) return digit === undefined && !isCommand;
  if (target.matches("input")) return /^(arrow|home$|end$)/.test(key);
  return target.matches("button, a") && (key === " " || key === "enter");
}
