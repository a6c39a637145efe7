// The sound's outline under a ruler. Only the part in view is drawn, so any zoom costs the same.

const RULER_PIXELS = 18;
const TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 300, 1800];

export const clockText = (seconds, digits) => {
  const shown = Number(seconds.toFixed(digits));
  return `${Math.floor(shown / 60)}:${(shown % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0")}`;
};

export class Waveform {
  #samples = new Float32Array();
  #peak = 1;
  seconds = 1;

  constructor(canvas, scroller) {
    Object.assign(this, { canvas, scroller });
    scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(canvas.parentElement);
  }

  async load(wav) {
    const sound = await new OfflineAudioContext(1, 1, 8000).decodeAudioData(await wav.arrayBuffer());
    this.#samples = sound.getChannelData(0);
    this.#peak = this.#samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 1e-3);
    this.seconds = sound.duration;
    this.draw();
  }

  draw() {
    const { canvas } = this;
    const { clientWidth: width, scrollWidth: whole, scrollLeft: left } = this.scroller;
    canvas.style.width = `${width}px`;
    canvas.width = width * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);

    const half = (canvas.clientHeight - RULER_PIXELS) / 2;
    const sampleAt = (x) => Math.floor(((left + x) / whole) * this.#samples.length);
    pen.fillStyle = "#7f93b0";
    for (let x = 0; x < width; x += 2) {
      let peak = 0;
      for (const sample of this.#samples.subarray(sampleAt(x), sampleAt(x + 2))) {
        peak = Math.max(peak, Math.abs(sample));
      }
      const height = Math.max((peak / this.#peak) * (half - 3), 0.5);
      pen.fillRect(x, RULER_PIXELS + half - height, 1.4, 2 * height);
    }

    const perSecond = whole / this.seconds;
    const tick = TICKS.find((seconds) => seconds * perSecond > 70) ?? TICKS.at(-1);
    pen.font = "11px system-ui, sans-serif";
    for (let n = Math.floor(left / perSecond / tick); n * tick * perSecond < left + width; n++) {
      const x = n * tick * perSecond - left;
      pen.fillRect(x, 0, 1, 7);
      pen.fillText(clockText(n * tick, tick < 1 ? 1 : 0), x + 5, 13);
    }
  }
}
