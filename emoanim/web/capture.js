// An audio worklet that posts its input's samples, 40 ms at a time.

registerProcessor(
  "emoanim-capture",
  class extends AudioWorkletProcessor {
    #held = [];

    process([[samples = []]]) {
      if (this.#held.push(...samples) >= sampleRate / 25) {
        this.port.postMessage(Float32Array.from(this.#held.splice(0)));
      }
      return true;
    }
  },
);
