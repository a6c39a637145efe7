// A face that an emoanim server animates. client.d.ts describes it, and docs/live.md shows its use.

import { Face, emit, takeUntil } from "./face.js";
import { frameOf } from "./frames.js";
import { capture, decoded, heardTime, ignoreSilentSwitch, monoSamples, playAt, sleep } from "./sound.js";

const OWN_SERVER = import.meta.url.replace(/static\/web\/[^/]*$/, ""); // The one that this module came from.
const FPS = 60;
const LEAD_SECONDS = 0.05; // From a sound's arrival to its playing.
const OWN_SOUND_LEAD_SECONDS = 0.15; // The page's own sound waits for its later frames too.
const IDLE_LAG_SECONDS = 0.6; // The most that the idle face may fall behind its newest frame.
const CONNECT_SECONDS = 10; // How long a call waits for a connection.
const MOST_UNSENT_BYTES = 200_000; // On a link that slow, dropping sound beats falling behind.

export class DigitalHuman extends Face {
  state = "connecting";
  emotions = [];

  #server;
  #token;
  #query;
  #manner;
  #sentManner = "off"; // It differs while a reply's text is awaited.
  #emotion = null;
  #socket = null;
  #fault = null; // Why there is no connection.

  #utterances = []; // Those that haven't ended, in order.
  #turn = Promise.resolve(); // Settles once the last of them has been sent whole.
  #nextNumber = 0; // The server counts utterances, and so do we.
  #firstWanted = 0; // Messages about earlier ones were under way at an interruption.
  #soundEnds = 0; // On the sound's clock.
  #idleFrames = [];
  #idleTime = 0;
  #tickedAt = 0;

  constructor({ server = OWN_SERVER, token, idle = "listening", avatar = "woman", query = {} } = {}) {
    super(() => this.#tick());
    this.#server = new URL(`${server}`.replace(/^ws/, "http").replace(/\/?$/, "/"), location.href);
    [this.#token, this.#query, this.#manner] = [token, { avatar, ...query }, idle];
    this.#stayConnected();
  }

  say(text) {
    const isStream = typeof text !== "string";
    const played = this.#utter(async (utterance) => {
      if (isStream && this.#manner !== "off") this.#send({ type: "idle", manner: "thinking" });
      for await (const piece of isStream ? piecesOf(text) : [text]) {
        if (!utterance.isWanted) break;
        if (typeof piece !== "string") throw new TypeError("say() takes strings. Use a TextDecoderStream for bytes.");
        // Half an emoji is not valid text, and no emoji is spoken anyway.
        this.#send({ type: "text", text: piece.replace(/\p{Surrogate}/gu, "") });
      }
    });
    ignoreSilentSwitch(played);
    return played;
  }

  play(sound) {
    const played = this.#utter(async (utterance) => {
      const [buffer, rate] = [await decoded(sound, this.context), this.context.sampleRate];
      const samples = await monoSamples(buffer, rate);
      if (!utterance.isWanted) return;
      utterance.ownSound = buffer;
      for (let at = 0; at < samples.length; at += rate) this.#sendSound(samples.subarray(at, at + rate));
    });
    ignoreSilentSwitch(played);
    return played;
  }

  mirror(media) {
    return this.#utter((utterance) => {
      utterance.isLive = true;
      const send = (samples) => this.#socket.bufferedAmount < MOST_UNSENT_BYTES && this.#sendSound(samples);
      return capture(media, this.context, send, () => utterance.isWanted);
    });
  }

  interrupt() {
    this.#tick();
    this.idle(this.#manner);
    const first = this.#utterances.find(({ number }) => number >= 0);
    if (first) {
      this.#send({ type: "interrupt", utterance: first.number, at: first.nextTime });
      this.#firstWanted = ++this.#nextNumber;
    }
    for (const utterance of [...this.#utterances]) this.#end(utterance, true);
    if (heardTime(this.context) < this.#soundEnds) this.#idleFrames = []; // They follow an end that is never shown.
    this.#soundEnds = 0;
  }

  feel(emotion) {
    this.#send({ type: "emotion", emotion: (this.#emotion = emotion) });
  }

  cue(cue) {
    this.#send({ type: "cue", cue });
  }

  idle(manner) {
    this.#send({ type: "idle", manner: (this.#manner = manner) });
  }

  show(canvas, source = this.#query.avatar) {
    const isShipped = ["woman", "man", "head"].includes(source);
    return super.show(canvas, isShipped ? new URL(`v1/${source}.glb`, this.#server) : source);
  }

  close() {
    if (this.state === "closed") return;
    this.interrupt();
    this.#fault ??= new Error("This DigitalHuman has been closed.");
    this.#setState("closed");
    this.#socket?.close();
    super.close();
  }

  // The connection.

  async #stayConnected() {
    for (let wait = 0.25; this.state !== "closed"; wait = Math.min(2 * wait, 4)) {
      const told = this.#fault?.message;
      const fault = await this.#connect().catch((error) => error);
      if (this.state === "closed") return;
      this.#fault = fault;
      const wasOpen = this.state === "open";
      if (wasOpen) wait = 0.25;
      this.#socket = null;
      for (const utterance of this.#utterances) {
        if (utterance.number === undefined) continue;
        if (!utterance.isWhole) Object.assign(utterance, { isWhole: true, error: fault, isWanted: false });
        utterance.number = -1; // What has arrived still plays.
      }
      this.#setState("connecting");
      // A lost connection is no error while it comes straight back.
      if (!wasOpen && (fault.message !== told || fault.isFinal)) emit(this, "error", fault);
      if (wasOpen) this.#fault = null;
      if (fault.isFinal) return this.close();
      await sleep(wait * (0.5 + Math.random()));
    }
  }

  /** Resolves with the reason once the connection has ended. */
  async #connect() {
    const isRenewable = typeof this.#token === "function";
    const token = (isRenewable ? await this.#token() : this.#token) || "";
    // A page can't read why a socket was refused, but it can read why a request was.
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const answer = await fetch(new URL("v1/info", this.#server), { headers }).catch(() => {
      const needs = "It must be running, and this page must be served from localhost or named by --allow-origin.";
      throw new Error(`Can't reach ${this.#server}. ${needs}`);
    });
    if (!answer.ok) {
      if (answer.status !== 401) return new Error(`The server answered ${answer.status}.`);
      return Object.assign(new Error("The server's token is missing or wrong."), { isFinal: !isRenewable });
    }
    const { limits } = await answer.json();
    if (this.state === "closed") return;

    const format = { fps: FPS, sample_rate: this.context.sampleRate, encoding: "int16" };
    const url = new URL(`v1/live?${new URLSearchParams({ ...this.#query, ...format, token })}`, this.#server);
    const socket = (this.#socket = new WebSocket(url.href.replace(/^http/, "ws")));
    let refusal;
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      refusal = message.type === "error" ? message.message : undefined;
      if (this.state === "open") this.#receive(message);
      else if (this.state === "connecting" && message.type === "ready") this.#open(message);
    };
    // The server closes a stream that sends nothing.
    const timer = setInterval(() => this.#send({ type: "idle", manner: this.#sentManner }), 400 * limits.idle_seconds);
    const { code } = await new Promise((done) => (socket.onclose = done));
    clearInterval(timer);
    const isFinal = code === 1008 && this.state !== "open"; // The query was refused.
    return Object.assign(new Error(refusal ?? "The connection to the server was lost."), { isFinal });
  }

  #open(ready) {
    [this.emotions, this.#fault] = [ready.emotions, null];
    this.#nextNumber = this.#firstWanted = 0;
    this.state = "open";
    if (this.#emotion) this.feel(this.#emotion);
    this.idle(this.#manner);
    emit(this, "state", this.state);
  }

  #send(command) {
    if (command.type === "idle") this.#sentManner = command.manner;
    if (this.state === "open") this.#socket.send(JSON.stringify(command));
  }

  #sendSound(samples) {
    const scaled = Int16Array.from(samples, (value) => 32767 * Math.max(-1, Math.min(1, value)));
    if (this.state === "open") this.#socket.send(scaled);
  }

  #receive(message) {
    if (message.utterance < this.#firstWanted) return;
    const utterance = this.#utterances.find(({ number }) => number !== undefined && number === message.utterance);
    if (message.type === "idle") {
      if (message.times[0] === 0) [this.#idleFrames, this.#idleTime] = [[], 0];
      this.#idleFrames.push(...framesOf(message));
    } else if (message.type === "warning") {
      emit(this, "warning", message.message);
    } else if (message.type === "error") {
      if (utterance) utterance.error ??= new Error(message.message);
      else emit(this, "error", new Error(message.message));
    } else if (utterance) {
      this.#receivePart(utterance, message);
    }
  }

  #receivePart(utterance, message) {
    if (message.type === "words") utterance.words.push(...message.words);
    if (message.type === "finished") utterance.isWhole = true;
    if (message.type === "sound") {
      const bytes = Uint8Array.from(atob(message.samples), (letter) => letter.charCodeAt(0));
      const samples = Float32Array.from(new Int16Array(bytes.buffer), (value) => value / 32768);
      const buffer = new AudioBuffer({ length: samples.length, sampleRate: this.context.sampleRate });
      buffer.copyToChannel(samples, 0);
      this.#schedule(utterance, buffer, message.start, LEAD_SECONDS);
    }
    if (message.type === "frames") {
      utterance.frames.push(...framesOf(message));
      this.#idleFrames = [];
      if (utterance.ownSound) this.#schedule(utterance, utterance.ownSound, 0, OWN_SOUND_LEAD_SECONDS);
      utterance.ownSound = null;
    }
  }

  // Utterances, and the clock.

  /** Runs `send` once the utterances before it have been sent, and resolves when it has played. */
  #utter(send) {
    const utterance = { frames: [], words: [], sounds: [], heard: [], nextTime: 0, isWanted: true };
    const played = new Promise((resolve, reject) => Object.assign(utterance, { resolve, reject }));
    const ended = played.catch(() => {});
    this.#utterances.push(utterance);
    if (this.state !== "closed") this.context.resume();
    const run = async () => {
      const deadline = performance.now() + 1000 * CONNECT_SECONDS;
      while (this.state === "connecting" && utterance.isWanted && performance.now() < deadline) await sleep(0.02);
      if (!utterance.isWanted) return;
      if (this.state !== "open") {
        utterance.error = this.#fault ?? new Error("There is no connection to the server.");
        return this.#end(utterance, false);
      }
      utterance.number = this.#nextNumber;
      await send(utterance).catch((error) => (utterance.error ??= error));
      if (!utterance.isWanted) return;
      this.#send({ type: "finish" });
      this.#nextNumber++;
      this.idle(this.#manner);
    };
    // A source that never yields again mustn't hold up what is said after an interruption.
    this.#turn = this.#turn.then(() => Promise.race([run(), ended]));
    return played;
  }

  /** Plays `buffer` after what is already playing. It starts `start` seconds into its utterance. */
  #schedule(utterance, buffer, start, lead) {
    const { currentTime, sampleRate } = this.context;
    const follows = this.#soundEnds > currentTime + 0.01;
    const at = follows ? this.#soundEnds : Math.ceil((currentTime + lead) * sampleRate) / sampleRate;
    this.#soundEnds = at + buffer.duration;
    utterance.sounds.push({ at, start, seconds: buffer.duration, source: playAt(this.output, buffer, at) });
  }

  #tick() {
    const elapsed = (performance.now() - this.#tickedAt) / 1000;
    this.#tickedAt = performance.now();
    const now = heardTime(this.context);
    for (const utterance of [...this.#utterances]) {
      const last = utterance.sounds.at(-1);
      const sound = utterance.sounds.findLast(({ at }) => at <= now);
      if (utterance.isLive) this.#advance(utterance, Infinity);
      else if (sound) this.#advance(utterance, sound.start + Math.min(now - sound.at, sound.seconds));
      if (!utterance.isWhole || (last && now < last.at + last.seconds)) break;
      this.#end(utterance, false);
    }
    if (this.context.state === "running" && now < this.#soundEnds) return;
    const newest = this.#idleFrames.at(-1)?.time ?? 0;
    this.#idleTime = Math.max(Math.min(this.#idleTime + elapsed, newest), newest - IDLE_LAG_SECONDS);
    this.#showLast(takeUntil(this.#idleFrames, "time", this.#idleTime), true);
  }

  #advance(utterance, time) {
    const due = takeUntil(utterance.frames, "time", time + 0.5 / FPS);
    if (due.length) utterance.nextTime = due.at(-1).time + 1 / FPS;
    const words = takeUntil(utterance.words, "start", time);
    utterance.heard.push(...words);
    this.#showLast(due, false);
    for (const word of words) emit(this, "word", word);
  }

  #showLast(frames, isIdle) {
    if (!frames.length) return;
    const { time, message, row } = frames.at(-1);
    this.frame = frameOf(message.frames[row], message.head?.[row], time, isIdle);
    emit(this, "frame", this.frame);
  }

  #end(utterance, interrupted) {
    utterance.isWanted = false;
    this.#utterances = this.#utterances.filter((other) => other !== utterance);
    for (const { source } of utterance.sounds) source.stop();
    const error = utterance.error ?? (this.#fault?.isFinal && this.#fault);
    if (error) utterance.reject(error);
    else utterance.resolve({ heard: caption(utterance.heard), interrupted });
  }

  #setState(state) {
    if (state !== this.state) emit(this, "state", (this.state = state));
  }
}

/** Joins words as they were written: with spaces, except beside Chinese. */
export function caption(words) {
  const chinese = "[\\p{Script=Han}\\u3000-\\u303f\\uff00-\\uffef]";
  return words
    .map(({ word }) => word)
    .join(" ")
    .replace(new RegExp(`(?<=${chinese}) | (?=${chinese})`, "gu"), "");
}

const framesOf = (message) => message.times.map((time, row) => ({ time, message, row }));

/** Safari 26 and earlier can't iterate over a `ReadableStream`, so a stream is read with a reader. */
async function* piecesOf(source) {
  if (!source.getReader) return yield* source;
  const reader = source.getReader();
  try {
    for (let read; !(read = await reader.read()).done;) yield read.value;
  } finally {
    reader.cancel().catch(() => {}); // A stream that failed has already thrown its error.
  }
}
