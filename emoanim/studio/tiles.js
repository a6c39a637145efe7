// The animation in tiles of a few seconds. Each is filed under all that decides it, so an edit
// outdates only the tiles that it touches, and Undo finds the earlier ones again.

import { asText } from "./spans.js";

export const FPS = 50;
export const TILE_FRAMES = 200;
const MOST_TILES = 400; // Ten minutes take 150.

export const frameCount = (doc) => Math.ceil((doc.sound?.seconds ?? 0) * FPS - 1e-6);
export const frameAt = (doc, time) => Math.max(Math.min(Math.round(time * FPS), frameCount(doc) - 1), 0);
export const tileAt = (doc, time) => Math.floor(frameAt(doc, time) / TILE_FRAMES);

export class Tiles {
  #byKey = new Map();
  #shown = new Map(); // By place: the last frames that were right, to stand in until new ones come.
  #keys = [];

  /** `reach` is how many seconds before its start and after its end a span can change a frame. */
  follow(doc, reach) {
    if (doc.sound !== this.doc?.sound) this.#shown.clear();
    Object.assign(this, { doc, reach });
    this.#keys = [];
  }

  key(index) {
    const { sound, transcript } = this.doc;
    return (this.#keys[index] ??= JSON.stringify([sound?.id, transcript?.id, this.#direction(index)]));
  }

  /** What to ask the server for. */
  request(index) {
    return {
      ...this.#direction(index),
      phones: this.#near(index, this.doc.transcript?.phones ?? [], (phone) => phone.slice(1)),
    };
  }

  has(index) {
    return this.#byKey.has(this.key(index));
  }

  /** The tile's frames, or outdated ones if it has none yet. */
  get(index) {
    if (this.has(index)) this.#shown.set(index, this.#byKey.get(this.key(index)));
    return this.#shown.get(index);
  }

  /** Files the frames that were asked for under `key`. The document may have changed since. */
  add(key, index, curves, sound) {
    this.#byKey.set(key, curves);
    if (sound === this.doc.sound) this.#shown.set(index, curves);
    const most = Math.max(MOST_TILES, (2 * frameCount(this.doc)) / TILE_FRAMES);
    for (const [old] of this.#byKey) {
      if (this.#byKey.size <= most) break;
      if (!this.#keys.includes(old)) this.#byKey.delete(old);
    }
  }

  #bounds(index) {
    const [before, after] = this.reach;
    const start = (index * TILE_FRAMES) / FPS;
    return [Math.floor(start - after), Math.ceil(start + TILE_FRAMES / FPS + before)];
  }

  #near(index, items, timesOf = ({ start, end }) => [start, end]) {
    const [from, to] = this.#bounds(index);
    return items.filter((item) => {
      const [start, end] = timesOf(item);
      return end > from && start < to;
    });
  }

  #direction(index) {
    const { model, seed, style, spans, cues } = this.doc;
    const [from, to] = this.#bounds(index);
    // Cut to the bounds, so that moving one edge of a long span leaves its middle alone.
    const felt = this.#near(index, spans).map((span) => ({
      ...span,
      start: Math.max(span.start, from),
      end: Math.min(span.end, to),
    }));
    // With the head turned off, one nod or shake anywhere in the sound lets every look turn it.
    const movesHead = ({ start, strengths }) =>
      start < this.doc.sound.seconds && ("nod" in strengths || "shake" in strengths);
    const cued = new Set([...this.#near(index, cues), ...(style.head ? [] : cues.filter(movesHead).slice(0, 1))]);
    return {
      first: index * TILE_FRAMES,
      count: TILE_FRAMES,
      model,
      seed,
      style,
      timeline: asText([...felt, ...cued], "\n"),
    };
  }
}
