// The face that follows the microphone, through the same client that other pages use.

import { DigitalHuman } from "../web/client.js";
import { checkedToken } from "./api.js";
import { mixText } from "./spans.js";
import { $, report, tell } from "./feedback.js";
import { act, cancel } from "./tasks.js";

export class Microphone {
  #human = null;
  #media = null;

  constructor(store) {
    this.store = store;
    let shown = store.doc;
    store.addEventListener("change", () => {
      const [before, doc] = [shown, (shown = store.doc)];
      if (!this.isOn) return;
      // A stream's style is fixed, so a new style needs a new stream.
      if (doc.style !== before.style || doc.seed !== before.seed) this.start();
      else if (doc.desk.brush !== before.desk.brush) this.#human?.feel(mixText(doc.desk.brush));
    });
  }

  get isOn() {
    return $("microphone").ariaPressed === "true";
  }

  /** The newest frame, or null while the microphone is off. */
  get frame() {
    return this.#human?.frame ?? null;
  }

  cue(name) {
    this.#human?.cue(name);
  }

  start() {
    this.stop();
    $("microphone").ariaPressed = true;
    act("microphone", "Opening the microphone…", async (task) => {
      try {
        const media = await openMicrophone();
        if (task.signal.aborted) return release(media);
        this.#follow(media);
      } catch (error) {
        if (!task.signal.aborted) this.#fail(error.message);
      }
    });
  }

  stop() {
    const [human, media] = [this.#human, this.#media];
    this.#human = this.#media = null;
    human?.close();
    if (media) release(media);
    cancel("microphone");
    report("listening", null);
    $("microphone").ariaPressed = false;
  }

  /** Mirrors `media` on every connection that the client makes, so that it outlasts a restart of the server. */
  #follow(media) {
    const { style, seed, desk } = this.store.doc;
    const human = new DigitalHuman({ token: checkedToken, idle: "off", query: { ...style, seed } });
    [this.#human, this.#media] = [human, media];
    const ifCurrent = (action) => (value) => human === this.#human && action(value);
    const unplugged = ifCurrent(() => this.#fail("The microphone was unplugged, or the browser took it back."));
    const refused = ifCurrent((error) => human.state === "open" && this.#fail(error.message));
    const onState = ({ detail: state }) => {
      report("listening", state === "connecting" && "The microphone is waiting for the server…");
      if (state === "closed") this.stop();
      if (state !== "open") return;
      tell("microphone", null);
      human.mirror(media).then(unplugged, refused);
    };
    human.feel(mixText(desk.brush));
    human.addEventListener("state", ifCurrent(onState));
    human.addEventListener(
      "error",
      ifCurrent(({ detail }) => tell("microphone", detail.message)),
    );
    for (const track of media.getTracks()) track.onended = unplugged;
  }

  #fail(message) {
    this.stop();
    tell("microphone", message);
  }
}

async function openMicrophone() {
  if (!navigator.mediaDevices) throw new Error("A browser gives its microphone only to localhost or HTTPS.");
  await checkedToken(); // First, so that the microphone isn't opened for a server that is away.
  return navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(`Can't open the microphone: ${error.message}`);
  });
}

const release = (media) => media.getTracks().forEach((track) => track.stop());
