// The ruler, the waveform with its words, and the curves. Only the part in view is drawn.

import { FPS, TILE_FRAMES, tileAt } from "./tiles.js";

export const CURVE_COLOURS = ["#e7ebf1", "#ffc24b", "#5fd6c4", "#e98ad8"];
const [RULER_PIXELS, WORD_PIXELS] = [16, 18];
const TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 300, 1800];
const [DECODING_RATE, PEAKS_A_SECOND] = [8000, 500];

export const clockText = (seconds, digits) => {
  const shown = Number(seconds.toFixed(digits));
  return `${Math.floor(shown / 60)}:${(shown % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0")}`;
};

/** The sound's outline, scaled so that its highest peak is 1. */
export async function peaksOf(wav) {
  const sound = await new OfflineAudioContext(1, 1, DECODING_RATE).decodeAudioData(await wav.arrayBuffer());
  const [samples, size] = [sound.getChannelData(0), DECODING_RATE / PEAKS_A_SECOND];
  const peaks = new Float32Array(samples.length / size).map((_, at) => peakOf(samples, at * size, (at + 1) * size));
  const highest = Math.max(peakOf(peaks, 0, peaks.length), 1e-3);
  return peaks.map((peak) => peak / highest);
}

export function drawSound(canvas, view, peaks, words) {
  const [pen, { start, scale, width }] = [view.pen(canvas), view];
  const half = (canvas.clientHeight - RULER_PIXELS) / 2;
  pen.fillStyle = "#7f93b0";
  const tick = TICKS.find((seconds) => seconds * scale > 70) ?? TICKS.at(-1);
  for (let count = Math.floor(start / tick); count * tick < view.end; count++) {
    const x = (count * tick - start) * scale;
    pen.fillRect(x, 0, 1, 7);
    pen.fillText(clockText(count * tick, tick < 1 ? 1 : 0), x + 5, 12);
  }

  const peakAt = (x) => Math.floor((start + x / scale) * PEAKS_A_SECOND);
  for (let x = 0; x < width && peakAt(x) < peaks.length; x += 2) {
    const height = Math.max(peakOf(peaks, peakAt(x), peakAt(x + 2) + 1) * (half - 2), 0.5);
    pen.fillRect(x, RULER_PIXELS + half - height, 1.4, 2 * height);
  }

  const top = canvas.clientHeight - WORD_PIXELS;
  pen.textAlign = "center";
  for (const [word, from, to] of words) {
    const [x, room] = [(from - start) * scale, (to - from) * scale];
    if (x + room < 0 || x > width || room < 2) continue;
    pen.fillStyle = "#263248e6";
    pen.fillRect(x + 0.5, top, room - 1, WORD_PIXELS - 1);
    pen.fillStyle = "#e7ebf1";
    if (pen.measureText(word).width < 1.5 * (room - 2)) pen.fillText(word, x + room / 2, top + 13, room - 2);
  }
}

/** `shapes` are pairs of a name and its column. Tiles that are out of date are faint. */
export function drawCurves(canvas, view, tiles, shapes) {
  const [pen, { start, scale }, height] = [view.pen(canvas), view, canvas.clientHeight - 4];
  const stride = Math.ceil(FPS / scale); // Frames to a pixel.
  shapes.forEach(([, column], number) => {
    pen.strokeStyle = CURVE_COLOURS[number];
    let last = null;
    for (let index = tileAt(tiles.doc, start); index <= tileAt(tiles.doc, view.end); index++) {
      const frames = tiles.get(index)?.frames ?? [];
      pen.globalAlpha = tiles.has(index) ? 0.9 : 0.25;
      pen.beginPath();
      if (last) pen.moveTo(...last);
      last = null;
      for (let row = 0; row < frames.length; row += stride) {
        last = [((index * TILE_FRAMES + row) / FPS - start) * scale, 2 + height * (1 - frames[row][column])];
        pen.lineTo(...last);
      }
      pen.stroke();
    }
  });

  let left = 6;
  Object.assign(pen, { globalAlpha: 1, lineWidth: 4, lineJoin: "round", strokeStyle: "#0d1117" });
  shapes.forEach(([name], number) => {
    pen.fillStyle = CURVE_COLOURS[number];
    pen.strokeText(name, left, 12);
    pen.fillText(name, left, 12);
    left += pen.measureText(name).width + 10;
  });
}

function peakOf(values, from, to) {
  let peak = 0;
  for (let at = from; at < Math.min(to, values.length); at++) peak = Math.max(peak, Math.abs(values[at]));
  return peak;
}
