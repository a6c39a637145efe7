// What follows the document and the playhead: the face, the waveform, the curves and the clock.

import { asset, json } from "./api.js";
import { clockText, drawCurves, drawSound } from "./drawing.js";
import { $ } from "./feedback.js";
import { rigOf } from "./opening.js";
import { Stage } from "./stage.js";
import { withTake } from "./takes.js";
import { Chore } from "./tasks.js";
import { FPS, TILE_FRAMES, Tiles, frameAt, tileAt } from "./tiles.js";

const CURVES_DELAY_MS = 200;

export class Preview {
  #tiles = new Tiles();
  #stage = null;
  #avatar; // Undefined until one is shown.
  #time = null;
  #stale = new Set(); // The canvases to draw again.
  #curvesTimer = null;
  #animating = new Chore("frames", () => this.#nextTile());

  constructor(store, server, player, view) {
    Object.assign(this, { store, server, player, view });
    const staging = new Chore("stage", () => this.#nextAvatar());
    const follow = () => {
      if (store.doc.transcript !== this.#tiles.doc?.transcript) this.#stale.add("waveform");
      this.#tiles.follow(store.doc, server.modelOf(store.doc).reach);
      this.#outdateCurves();
      $("length").textContent = `/ ${clockText(store.doc.sound?.seconds ?? 0, 2)}`;
      this.#animating.poke();
      staging.poke();
    };
    const redraw = () => {
      this.#stale.add("waveform").add("curves");
      this.#animating.poke();
    };
    follow();
    store.addEventListener("change", follow);
    view.addEventListener("change", redraw);
    player.addEventListener("change", redraw);
    this.#tick();
  }

  /** The playhead's tile comes first, then those that it will reach soon, and then the curves in view. */
  #nextTile() {
    const [{ doc }, { time, range }, tiles] = [this.store, this.player, this.#tiles];
    if (!doc.sound) return null;
    const wanted = [time, time + TILE_FRAMES / FPS, range[0]].map((seconds) => tileAt(doc, seconds));
    const [first, last] = [tileAt(doc, this.view.start), tileAt(doc, this.view.end)];
    for (let index = first; index <= last && doc.desk.shapes.length; index++) wanted.push(index);
    const index = wanted.find((place) => !tiles.has(place));
    if (index === undefined) return null;
    const key = tiles.key(index);
    const run = async (signal) => {
      const request = tiles.request(index);
      const ask = (take) => json("studio/frames", JSON.stringify({ take, ...request }), { signal });
      tiles.add(key, index, await withTake(doc.sound, ask), doc.sound);
      this.#outdateCurves();
    };
    return { key, run, subject: `${doc.sound.id} ${doc.model}`, label: index === wanted[0] ? "Animating…" : null };
  }

  /** Minutes of curves are slow to draw, so they wait, and the face shows an edit first. */
  #outdateCurves() {
    this.#curvesTimer ??= setTimeout(() => {
      this.#curvesTimer = null;
      this.#stale.add("curves");
    }, CURVES_DELAY_MS);
  }

  #nextAvatar() {
    const { avatar } = this.store.doc;
    const run = async (signal) => {
      const [file, rig] = await Promise.all([avatar ?? asset("default.glb", { signal }), rigOf(avatar, { signal })]);
      this.#stage ??= new Stage($("stage"));
      await this.#stage.load(file, rig);
      this.#avatar = avatar;
    };
    return avatar !== this.#avatar && { key: avatar, subject: avatar, run, label: "Loading the avatar…" };
  }

  #tick() {
    requestAnimationFrame(() => this.#tick());
    const [{ doc }, { player, view }] = [this.store, this];
    player.keepInLoop();
    const { time, microphone } = player; // The sound is the clock, so the face can't drift from it.
    if (microphone?.curves) this.#stage?.show(microphone.curves, microphone.curves.frames.length - 1);
    else this.#stage?.show(this.#tiles.get(tileAt(doc, time)), frameAt(doc, time) % TILE_FRAMES);
    this.#showTime(time);
    if (this.#stale.delete("waveform")) drawSound($("waveform"), view, player.peaks, doc.transcript?.words ?? []);
    if (this.#stale.delete("curves")) {
      const shapes = doc.desk.shapes.map((name) => [name, this.server.names.indexOf(name)]);
      $("curves").hidden = !shapes.length;
      if (doc.sound) drawCurves($("curves"), view, this.#tiles, shapes);
    }
  }

  #showTime(time) {
    const [clock, text] = [$("clock"), clockText(time, 2)];
    if (document.activeElement !== clock && clock.value !== text) clock.value = text;
    if (time === this.#time) return;
    this.#time = time;
    this.view.reveal(time);
    $("playhead").style.setProperty("--start", time);
    this.#animating.poke();
  }
}
