// Playing the document's sound, whose time is the playhead, or else listening to the microphone.

import { selection } from "./document.js";
import { peaksOf } from "./drawing.js";
import { $, tell } from "./feedback.js";
import { Microphone } from "./microphone.js";
import { clamp, mixText } from "./spans.js";
import { takeOf } from "./takes.js";
import { Chore, act, cancel } from "./tasks.js";

/** It fires "change" when it has loaded a sound. */
export class Player extends EventTarget {
  #audio = $("audio");
  #sound = null;
  #looped = null; // The id of the span to loop. The whole sound stands in for one that is gone.
  playsOnLoad = null; // A sound that should start as soon as it is in the document.
  isLooping = false;
  peaks = new Float32Array();
  microphone = null;

  constructor(store) {
    super();
    this.store = store;
    const loading = new Chore("playback", () => {
      const { sound } = store.doc;
      return (
        sound && sound !== this.#sound && { key: sound, label: "Loading the sound…", run: () => this.#load(sound) }
      );
    });
    let { style, seed } = store.doc;
    store.addEventListener("change", () => {
      loading.poke();
      if (this.isLooping) this.#looped = store.doc.selected ?? this.#looped;
      this.microphone?.feel(mixText(store.doc.desk.brush));
      // A stream's style is fixed, so a new style needs a new stream.
      if (this.microphone && (style !== store.doc.style || seed !== store.doc.seed)) this.#listen();
      ({ style, seed } = store.doc);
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
    if (this.isPlaying) this.#audio.pause();
    else this.#play();
  }

  /** Starts to play the selected span over and over, or all of the sound if none is selected. */
  toggleLoop() {
    $("loop").ariaPressed = this.isLooping = !this.isLooping;
    this.#looped = this.store.doc.selected;
    if (this.isLooping) this.#play();
  }

  keepInLoop() {
    if (this.isLooping && this.isPlaying) this.#enterRange();
  }

  toggleMicrophone() {
    if ($("microphone").ariaPressed === "true") this.#stopListening();
    else this.#listen();
  }

  #enterRange() {
    const [start, end] = this.range;
    if (this.time < start - 0.01 || this.time >= end || this.#audio.ended) this.seek(start);
  }

  #play() {
    this.#stopListening();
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

  #listen() {
    this.#stopListening();
    this.#audio.pause();
    $("microphone").ariaPressed = true;
    act("microphone", "Opening the microphone…", async (task) => {
      const onEnd = (error) => {
        this.#stopListening();
        tell("microphone", error.message);
      };
      const { style, seed } = this.store.doc;
      const opened = await Microphone.open({ ...style, seed }, onEnd).catch((error) => {
        if (!task.signal.aborted) onEnd(error);
      });
      if (task.signal.aborted) return opened?.close();
      this.microphone = opened;
      opened.feel(mixText(this.store.doc.desk.brush));
    });
  }

  #stopListening() {
    cancel("microphone");
    this.microphone?.close();
    this.microphone = null;
    $("microphone").ariaPressed = false;
  }
}
