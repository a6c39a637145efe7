// Streams the microphone to the server, and keeps the latest frames that come back.

import { openSocket } from "./api.js";

const MOST_UNSENT_BYTES = 100_000; // On a link that slow, dropping sound beats falling behind.

export class Microphone {
  curves = null;

  /** `onEnd` gets an error when the server ends the stream. */
  static async open(options, onEnd) {
    if (!navigator.mediaDevices) throw new Error("A browser lends its microphone only to localhost or HTTPS.");
    const context = new AudioContext();
    const fail = (message) => {
      context.close();
      throw new Error(message);
    };
    // The microphone comes last, so that no other failure can leave it capturing.
    await context.audioWorklet.addModule("static/capture.js").catch(() => fail("Can't reach the server."));
    const media = await navigator.mediaDevices
      .getUserMedia({ audio: true })
      .catch((error) => fail(`Can't open the microphone: ${error.message}`));
    return new Microphone(media, context, options, onEnd);
  }

  constructor(media, context, options, onEnd) {
    const format = { sample_rate: context.sampleRate, encoding: "float32", fps: 50, presets: true, visemes: true };
    const socket = openSocket("v1/live", { ...options, ...format });
    Object.assign(this, { media, context, socket });
    let reason = "The connection to the server was lost.";
    socket.onopen = () => this.#sendEmotion();
    socket.onclose = () => onEnd(new Error(reason));
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.type === "frames") this.curves = message;
      if (message.type === "error") reason = message.message;
    };
    const capture = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit" });
    capture.port.onmessage = ({ data }) => socket.bufferedAmount < MOST_UNSENT_BYTES && this.#send(data);
    context.createMediaStreamSource(media).connect(capture).connect(context.destination);
  }

  feel(emotion) {
    if (emotion === this.emotion) return;
    this.emotion = emotion;
    this.#sendEmotion();
  }

  close() {
    this.socket.onclose = null;
    this.socket.close();
    this.context.close();
    for (const track of this.media.getTracks()) track.stop();
  }

  #sendEmotion() {
    this.#send(JSON.stringify({ type: "emotion", emotion: this.emotion }));
  }

  #send(data) {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(data);
  }
}
