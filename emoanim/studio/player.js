// Playing the document's sound, whose time is the playhead, or else listening to the microphone.

import { selection } from "./document.js";
import { peaksOf } from "./drawing.js";
import { $, tell } from "./feedback.js";
import { Microphone } from "./microphone.js";
import { clamp } from "./spans.js";
import { takeOf } from "./takes.js";
import { Chore } from "./tasks.js";

/** It fires "change" when it has loaded a sound. */
export class Player extends EventTarget {
  #audio = $("audio");
  #sound = null;
  #looped = null; // The id of the span to loop. The whole sound stands in for one that is gone.
  playsOnLoad = null; // A sound that should start as soon as it is in the document.
  isLooping = false;
  peaks = new Float32Array();

  constructor(store) {
    super();
    this.store = store;
    this.microphone = new Microphone(store);
    const loading = new Chore("playback", () => {
      const { sound } = store.doc;
      return (
        sound && sound !== this.#sound && { key: sound, label: "Loading the sound…", run: () => this.#load(sound) }
      );
    });
    store.addEventListener("change", () => {
      loading.poke();
      if (this.isLooping) this.#looped = store.doc.selected ?? this.#looped;
    });
    this.#audio.onplay =
      this.#audio.onpause =
      this.#audio.onemptied =
        () => {
          $("play").textContent = this.isPlaying ? "Pause" : "Play";
        };
    this.#audio.ontimeupdate = () => this.keepInLoop(); // A hidden tab draws no frames.
    this.#audio.onended = () => this.isLooping && this.#play();
  }

  get time() {
    return this.#audio.currentTime;
  }

  get isPlaying() {
    return !this.#audio.paused;
  }

  /** The stretch that is played, as a start and an end. */
  get range() {
    const { doc } = this.store;
    const [{ span }, seconds] = [selection({ ...doc, selected: this.#looped }), doc.sound?.seconds ?? 0];
    return this.isLooping && span?.start < seconds ? [span.start, Math.min(span.end, seconds)] : [0, seconds];
  }

  seek(time) {
    this.#audio.currentTime = clamp(time, 0, this.store.doc.sound?.seconds ?? 0);
  }

  toggle() {
    this.store.endStep(); // What is changed after a listen is another try.
    if (this.isPlaying) this.#audio.pause();
    else this.#play();
  }

  /** Starts to play the selected span over and over, or all of the sound if none is selected. */
  toggleLoop() {
    this.store.endStep();
    $("loop").ariaPressed = this.isLooping = !this.isLooping;
    this.#looped = this.store.doc.selected;
    if (this.isLooping) this.#play();
  }

  keepInLoop() {
    if (this.isLooping && this.isPlaying) this.#enterRange();
  }

  toggleMicrophone() {
    if (this.microphone.isOn) return this.microphone.stop();
    this.#audio.pause();
    this.microphone.start();
  }

  #enterRange() {
    const [start, end] = this.range;
    if (this.time < start - 0.01 || this.time >= end || this.#audio.ended) this.seek(start);
  }

  #play() {
    this.microphone.stop();
    this.#enterRange();
    this.#audio.play().catch((error) => error.name === "AbortError" || tell("playing", error.message));
  }

  async #load(sound) {
    const { wav } = await takeOf(sound.file);
    this.peaks = await peaksOf(wav);
    this.#sound = sound;
    URL.revokeObjectURL(this.#audio.src);
    this.#audio.src = URL.createObjectURL(wav);
    if (this.playsOnLoad === sound) this.#play();
    this.playsOnLoad = null;
    this.dispatchEvent(new Event("change"));
  }
}
