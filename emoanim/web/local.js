// A face that the device animates, with no server. index.d.ts describes it.

import { Face, emit, takeUntil } from "./face.js";
import { SHAPES, frameOf, ramp } from "./frames.js";
import { capture, decoded, heardTime, ignoreSilentSwitch, playAt, resampled, sleep } from "./sound.js";

const PIECE_SECONDS = 0.1; // The model runs on this much at a time, and the page can draw in between.
const AHEAD_SECONDS = 1.5; // How far it works ahead of the sound. A hidden tab's timers fire once a second.
const START_SECONDS = 0.3; // A sound starts once this much of it has frames.
const LIVE_LAG_SECONDS = 0.12; // The most that a mirrored face may fall behind its newest frame.
const MOST_WAITING_PIECES = 12; // On a device that slow, dropping sound beats falling behind.
const FADE_SECONDS = 0.2;
const SETTLE_SECONDS = 1; // With idling off, the face still comes to rest for this long.

/**
 * The face does one thing at a time, which is called an act: playing, mirroring or idling. An act has the `frames`
 * that are still to show, and a `clock` that gives their time. It fades in `from` the frame that was showing.
 */
export class LocalHuman extends Face {
  #animator;
  #seed;
  #isIdling;
  #emotion = "neutral";
  #act = null;
  #isClosed = false;

  constructor(animator, { seed = 0, idle = true } = {}) {
    super(() => this.#tick());
    [this.#animator, this.#seed, this.#isIdling] = [animator, seed, idle];
    this.#idle();
  }

  play(sound, timeline = this.#emotion) {
    const played = this.#perform(async (act) => {
      const { sampleRate } = this.#animator;
      const [buffer, samples] = await Promise.all([decoded(sound, this.context), resampled(sound, sampleRate)]);
      const seconds = samples.length / sampleRate;
      const stream = this.#animator.stream(timeline, { seed: this.#seed, seconds });
      let source, startsAt;
      const start = () => (source ??= playAt(this.output, buffer, (startsAt = this.context.currentTime + 0.05)));
      const heard = (act.clock = () => (source ? heardTime(this.context) - startsAt : -Infinity));
      act.stop = () => source?.stop();

      const size = PIECE_SECONDS * sampleRate;
      for (let at = 0; at < samples.length && act.isWanted; at += size) {
        if (act.frames.at(-1)?.time >= START_SECONDS) start();
        act.frames.push(...(await stream.push(samples.subarray(at, at + size))));
        if (!document.hidden) await sleep(0);
        while (source && act.isWanted && at / sampleRate > heard() + AHEAD_SECONDS) await sleep(0.05);
      }
      if (act.isWanted) act.frames.push(...(await stream.finish()));
      if (act.isWanted) start();
      while (act.isWanted && heard() < seconds) await sleep(0.02);
    });
    ignoreSilentSwitch(played);
    return played;
  }

  mirror(media) {
    return this.#perform(async (act) => {
      const stream = this.#animator.stream(this.#emotion, { seed: this.#seed });
      await stream.push(new Float32Array()); // It warms up before any sound waits for it.
      const context = new AudioContext({ sampleRate: this.#animator.sampleRate }); // The browser resamples.
      let waiting = 0;
      let fault = null;
      const animate = async (samples) => {
        if (waiting > MOST_WAITING_PIECES) return;
        waiting++;
        act.frames.push(...(await stream.push(samples, this.#emotion).catch((error) => ((fault = error), []))));
        waiting--;
      };
      act.clock = pacedClock(act.frames, LIVE_LAG_SECONDS);
      await capture(media, context, animate, () => act.isWanted && !fault).finally(() => context.close());
      if (fault) throw fault;
    });
  }

  feel(emotion) {
    this.#animator.stream(emotion); // It throws for an unknown one.
    this.#emotion = emotion;
    if (!this.#act) this.#idle();
  }

  interrupt() {
    if (this.#act && !this.#act.isIdle) this.#idle();
  }

  close() {
    this.#isClosed = true;
    this.#end();
    super.close();
  }

  /** Runs `work` in place of the act under way, and then idles. */
  async #perform(work) {
    if (this.#isClosed) throw new Error("This LocalHuman has been closed.");
    const act = this.#begin(false);
    this.context.resume();
    try {
      await work(act);
      return { interrupted: !act.isWanted };
    } finally {
      if (act.isWanted) this.#idle();
    }
  }

  /** Animates silence, so that the face blinks and keeps its emotion. */
  async #idle() {
    if (this.#isClosed) return;
    const act = this.#begin(true);
    act.clock = pacedClock(act.frames, Infinity);
    try {
      const stream = this.#animator.stream(this.#emotion, { seed: this.#seed });
      const silence = new Float32Array(PIECE_SECONDS * this.#animator.sampleRate);
      let [felt, left] = [this.#emotion, SETTLE_SECONDS];
      while (act.isWanted && (this.#isIdling || left > 0 || act.frames.length)) {
        if (felt !== (felt = this.#emotion)) left = SETTLE_SECONDS;
        if (act.frames.length < 2 * PIECE_SECONDS * this.#animator.fps && (this.#isIdling || left > 0)) {
          act.frames.push(...(await stream.push(silence, felt)));
          left -= PIECE_SECONDS;
        }
        await sleep(PIECE_SECONDS / 4);
      }
    } catch (error) {
      emit(this, "error", error);
    }
    if (act.isWanted) this.#end();
  }

  #begin(isIdle) {
    this.#end();
    return (this.#act = { isIdle, isWanted: true, frames: [], clock: () => -Infinity, from: this.frame });
  }

  #end() {
    if (this.#act) this.#act.isWanted = false;
    this.#act?.stop?.();
    this.#act = null;
  }

  #tick() {
    if (!this.#act) return;
    const { frames, clock, from, isIdle } = this.#act;
    const due = takeUntil(frames, "time", clock() + 0.5 / this.#animator.fps).at(-1);
    if (!due) return;
    const frame = from && due.time < FADE_SECONDS ? faded(from, due, ramp(due.time, 0, FADE_SECONDS)) : due;
    emit(this, "frame", (this.frame = { ...frame, isIdle }));
  }
}

/** A clock for frames that have no sound. It waits for late ones, and is never more than `lag` behind the newest. */
function pacedClock(frames, lag) {
  let [time, readAt] = [0, performance.now()];
  return () => {
    const [now, newest] = [performance.now(), frames.at(-1)?.time ?? time];
    time = Math.max(Math.min(time + (now - readAt) / 1000, newest), newest - lag);
    readAt = now;
    return time;
  };
}

function faded(from, to, share) {
  const mix = (first, second) => first + share * (second - first);
  const weights = SHAPES.map((name) => mix(from.weights[name], to.weights[name]));
  return frameOf(
    weights,
    to.head.map((angle, axis) => mix(from.head[axis], angle)),
    to.time,
  );
}
