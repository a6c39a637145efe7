// An audio worklet that posts the microphone's samples, 20 ms at a time.

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    #held = [];

    process([[samples = []]]) {
      if (this.#held.push(...samples) >= sampleRate / 50) {
        this.port.postMessage(Float32Array.from(this.#held.splice(0)));
      }
      return true;
    }
  },
);
