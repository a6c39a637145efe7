// What follows the document and the playhead: the face, the waveform, the curves and the clock.

import { frameOf } from "../web/frames.js";
import { Stage } from "../web/stage.js";
import { OrbitControls } from "../web/three.js";
import { blob, json } from "./api.js";
import { clockText, drawCurves, drawSound } from "./drawing.js";
import { $ } from "./feedback.js";
import { rigOf } from "./opening.js";
import { fromBase64 } from "./project.js";
import { withTake } from "./takes.js";
import { Chore } from "./tasks.js";
import { FPS, TILE_FRAMES, Tiles, frameAt, tileAt } from "./tiles.js";

const CURVES_DELAY_MS = 200;

export class Preview {
  #tiles = new Tiles();
  #stage = null;
  #orbit = null;
  #shown = {}; // The `frame` at the playhead, and the `row` of a tile that it was made from.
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
    const avatar = this.store.doc.avatar ?? this.store.doc.host;
    const run = async (signal) => {
      const source = typeof avatar === "string" ? blob(`v1/${avatar}.glb`, null, { signal }) : avatar;
      const [file, rig] = await Promise.all([source, rigOf(avatar, { signal })]);
      if (!this.#stage) this.#makeStage();
      // The page has no decoders, so the server sends a compressed avatar back as a plain one.
      await this.#stage.load(rig.file ? new Blob([fromBase64(rig.file)]) : file, rig);
      const distance = this.#stage.camera.position.distanceTo(this.#stage.target);
      Object.assign(this.#orbit, { minDistance: 0.4 * distance, maxDistance: 9 * distance }).update();
      this.#avatar = avatar;
    };
    return avatar !== this.#avatar && { key: avatar, subject: avatar, run, label: "Loading the avatar…" };
  }

  #makeStage() {
    const canvas = $("stage");
    const stage = (this.#stage = new Stage(canvas));
    this.#orbit = Object.assign(new OrbitControls(stage.camera, canvas), { target: stage.target });
    this.#orbit.addEventListener("change", () => (stage.isStale = true));
    new ResizeObserver(() => {
      const density = Math.min(devicePixelRatio, 2);
      [canvas.width, canvas.height] = [density * canvas.clientWidth, density * canvas.clientHeight];
      stage.isStale = true;
    }).observe(canvas);
  }

  #frameAt(time) {
    const { doc } = this.store;
    const [tile, index] = [this.#tiles.get(tileAt(doc, time)), frameAt(doc, time) % TILE_FRAMES];
    const row = tile?.frames[index];
    if (row && row !== this.#shown.row) {
      this.#shown = { row, frame: frameOf(row, tile.head?.[index], frameAt(doc, time) / FPS) };
    }
    return this.#shown.frame;
  }

  #tick() {
    requestAnimationFrame(() => this.#tick());
    const [{ doc }, { player, view }] = [this.store, this];
    player.keepInLoop();
    const { time, microphone } = player; // The sound is the clock, so the face can't drift from it.
    this.#stage?.show(microphone.frame ?? this.#frameAt(time));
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
