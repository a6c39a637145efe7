// Runs the ONNX file of `emoanim export` on the device. index.d.ts describes it.
// The file is one step of the whole face, and docs/other-programs.md gives its inputs and outputs.

import { InferenceSession, Tensor } from "onnxruntime-web/wasm";

import { frameOf } from "./frames.js";
import { readMetadata } from "./metadata.js";
import { resampled } from "./sound.js";
import { Vocabulary, readTimeline } from "./timeline.js";

const FORMAT_VERSION = 2;
const MOST_SEED = 2 ** 24 - 1; // It travels as a float32.

let lastRun = Promise.resolve(); // ONNX Runtime takes one run at a time.

export class Animator {
  #session;
  #facts;
  #vocabulary;

  static async load(source, options) {
    const name = source.name ?? (typeof source === "string" || source instanceof URL ? source : "The model");
    const bytes = await bytesOf(source);
    const facts = readMetadata(bytes);
    if (facts.version > FORMAT_VERSION) throw new Error(`${name} is from a later emoanim. Upgrade this package.`);
    if (facts.version !== FORMAT_VERSION) {
      throw new Error(`${name} is not a whole face. Make one with: emoanim export default -o face.onnx`);
    }
    return new Animator(await InferenceSession.create(bytes, options), facts);
  }

  constructor(session, facts) {
    [this.#session, this.#facts] = [session, facts];
    this.#vocabulary = new Vocabulary(facts.emotions, facts.synonyms);
    this.emotions = ["neutral", ...facts.emotions];
    this.sampleRate = facts.sample_rate;
    this.fps = facts.fps;
  }

  async animate(sound, timeline, { seed } = {}) {
    const samples = sound instanceof Float32Array ? sound : await resampled(sound, this.sampleRate);
    const stream = this.stream(timeline, { seed, seconds: samples.length / this.sampleRate });
    return [...(await stream.push(samples)), ...(await stream.finish())];
  }

  stream(timeline = "neutral", { seed = 0, seconds = Infinity } = {}) {
    if (!Number.isInteger(seed) || seed < 0 || seed > MOST_SEED) {
      throw new RangeError(`The seed must be a whole number from 0 to ${MOST_SEED}.`);
    }
    const spans = readTimeline(timeline, this.#vocabulary, seconds);
    return new Stream(this.#session, this.#facts, this.#vocabulary, spans, seed);
  }

  release() {
    return inTurn(() => this.#session.release());
  }
}

class Stream {
  #session;
  #facts;
  #vocabulary;
  #spans;
  #state;
  #held; // Samples that wait for a whole step. At first they are the silence that warms the state up.
  #nextFrame; // The number of the frame that `#held` starts with, which is negative in the warm-up.
  #sampleCount = 0;
  #isFinished = false;

  constructor(session, facts, vocabulary, spans, seed) {
    [this.#session, this.#facts, this.#vocabulary] = [session, facts, vocabulary];
    // The warm-up takes the emotions of time 0, so that the face doesn't start from neutral.
    this.#spans = spans.map((span) => (span.start > 0 ? span : { ...span, start: -Infinity }));
    this.#state = new Tensor(new Float32Array(facts.state_size).fill(seed, 0, 1));
    this.#held = new Float32Array(facts.warm_up_frames * this.#frameSize);
    this.#nextFrame = -facts.warm_up_frames;
  }

  async push(samples, emotion) {
    this.#checkOpen();
    if (!(samples instanceof Float32Array) || !samples.every(Number.isFinite)) {
      throw new TypeError("The samples must be a Float32Array of finite numbers.");
    }
    if (emotion !== undefined) {
      const start = this.#sampleCount ? this.#seconds : -Infinity;
      const span = { start, end: Infinity, strengths: this.#vocabulary.readMix(emotion) };
      const earlier = this.#spans.map((old) => ({ ...old, end: Math.min(old.end, start) }));
      this.#spans = [...earlier.filter(({ start, end }) => start < end), span];
    }
    this.#sampleCount += samples.length;
    return this.#feed(samples);
  }

  async finish() {
    this.#checkOpen();
    this.#isFinished = true;
    const [{ delay_frames, frames, fps }, seconds] = [this.#facts, this.#seconds];
    // Silence flushes the look-ahead. An emotion that lasts to the sound's end holds through it.
    const begun = this.#spans.filter(({ start }) => start < seconds);
    this.#spans = begun.map((span) => (span.end < seconds - 1e-6 ? span : { ...span, end: Infinity }));
    const flushed = await this.#feed(new Float32Array((delay_frames + frames + 1) * this.#frameSize));
    return flushed.filter(({ time }) => Math.round(time * fps) * this.#frameSize < this.#sampleCount);
  }

  get #frameSize() {
    return this.#facts.sample_rate / this.#facts.fps;
  }

  get #seconds() {
    return this.#sampleCount / this.#facts.sample_rate;
  }

  #checkOpen() {
    if (this.#isFinished) throw new Error("This stream has finished. Start another with stream().");
  }

  /** Queues a step for each whole piece of sound, and resolves with their frames. */
  async #feed(samples) {
    const { frames } = this.#facts;
    const [sound, size] = [new Float32Array(this.#held.length + samples.length), frames * this.#frameSize];
    sound.set(this.#held);
    sound.set(samples, this.#held.length);
    const steps = [];
    for (let at = 0; at + size <= sound.length; at += size) {
      const [first, emotions] = [this.#nextFrame, this.#strengths(this.#nextFrame)];
      steps.push(inTurn(() => this.#step(sound.slice(at, at + size), emotions, first)));
      this.#nextFrame += frames;
    }
    this.#held = sound.slice(steps.length * size);
    return (await Promise.all(steps)).flat();
  }

  /** Each emotion's strength in the frames of a step. A span counts by the share of a frame that it covers. */
  #strengths(first) {
    const { frames, emotions, fps } = this.#facts;
    const strengths = new Float32Array(frames * emotions.length);
    this.#spans = this.#spans.filter(({ end }) => end * fps > first);
    for (const { start, end, strengths: mix } of this.#spans) {
      for (let row = 0; row < frames && start * fps < first + frames; row++) {
        const share = Math.max(Math.min(end * fps, first + row + 1) - Math.max(start * fps, first + row), 0);
        for (const name in mix) strengths[row * emotions.length + emotions.indexOf(name)] += share * mix[name];
      }
    }
    return new Tensor(strengths, [frames, emotions.length]);
  }

  async #step(samples, emotions, first) {
    const { frames, delay_frames, fps } = this.#facts;
    const outputs = await this.#session.run({ samples: new Tensor(samples), emotions, state: this.#state });
    this.#state = outputs.next_state;
    const rowOf = ({ data, dims }, row) => [...data.subarray(row * dims[1], (row + 1) * dims[1])];
    return Array.from({ length: frames }, (_, row) => [row, (first + row - delay_frames) / fps])
      .filter(([, time]) => time >= 0)
      .map(([row, time]) => frameOf(rowOf(outputs.weights, row), rowOf(outputs.head, row), time));
  }
}

function inTurn(run) {
  const result = lastRun.then(run);
  lastRun = result.catch(() => {});
  return result;
}

async function bytesOf(source) {
  if (source instanceof Blob) return new Uint8Array(await source.arrayBuffer());
  if (typeof source !== "string" && !(source instanceof URL)) return new Uint8Array(source);
  const response = await fetch(source).catch((error) => ({ statusText: error.message }));
  if (!response.ok) throw new Error(`Can't load ${source}: ${response.statusText || response.status}.`);
  return new Uint8Array(await response.arrayBuffer());
}
