// From a frame to an avatar's controls. It follows Rig.controls in avatar/rig.py, and avatar/moods.py,
// so that a page shows what an export would.

import { CONSONANTS, bothSides, clamp, ramp } from "./frames.js";

// prettier-ignore
export const MOOD_PARTS = {
  relaxed: "happy", beaming: "happy", angryEyes: "angry", sadEyes: "sad", surprisedEyes: "surprised",
};
const LEAST_BEAM = 0.25;

export const dot = (first, second) => first.reduce((sum, value, row) => sum + value * second[row], 0);

/** Returns the value of each of `CONTROLS` in names.js, by the rules of a `rig`. */
export function controlsOf(frame, rules) {
  const rig = { binary: [], shared: [], room: [], isMood: [], ...rules };
  const { weights, presets, visemes } = frame;
  const values = [...Object.values(weights), ...Object.values(presets), ...CONSONANTS.map((name) => visemes[name])];
  let controls = [...values, ...moodParts(frame)].map((value, row) => value * (rig.gains?.[row] ?? 1));
  if (rig.lips) controls = withFittedLips(controls, rig.lips);
  const snap = () => rig.binary.forEach((row) => (controls[row] = Number(controls[row] > 0.5)));
  snap();
  for (const { yielding, by, blocking = [], share = 1 } of rig.overrides) {
    const taken = by.reduce((sum, row) => sum + controls[row], 0) + blocking.some((row) => controls[row] > 0);
    for (const row of yielding) controls[row] *= 1 - share * clamp(taken);
  }
  const room = [...rig.room];
  for (const isMood of [true, false]) {
    const own = () => controls.map((value, row) => (rig.isMood[row] === isMood ? value : 0));
    const fits = rig.shared.map((binds, target) => clamp(room[target] / Math.max(dot(own(), binds), 1e-9)));
    const fitOf = (row) => Math.min(1, ...fits.filter((_, target) => rig.shared[target][row] > 0));
    controls = controls.map((value, row) => (rig.isMood[row] === isMood ? value * fitOf(row) : value));
    rig.shared.forEach((binds, target) => (room[target] -= dot(own(), binds)));
  }
  snap();
  return controls;
}

function moodParts({ weights, presets }) {
  const shut = Math.min(presets.blink + ramp(bothSides(weights, "eyeSquint"), 0.15, 0.5), 1);
  const beam = shut + (1 - shut) * LEAST_BEAM * Math.max(1 - 2 * bothSides(weights, "eyeWide"), 0);
  const eyes = ["angry", "sad", "surprised"].map((mood) => presets[mood] * (1 - presets.blink));
  return [presets.happy * (1 - beam), presets.happy * beam, ...eyes];
}

function withFittedLips(controls, lips) {
  const usual = dot(controls, lips.usual);
  const wanted = Math.max(Math.min(usual, 2 * (usual - lips.shut)), lips.pressed);
  const changes = [
    controls.map((value, row) => -value * lips.openers[row]),
    controls.map((value, row) => Math.max(lips.closers[row] - value, 0)),
    controls.map((value, row) => -value * lips.smiles[row]),
    controls.map((value, row) => Math.max(lips.jaw[row] - value, 0)),
  ];
  for (const change of changes) {
    const effect = dot(change, lips.gaps);
    const step = Math.abs(effect) > 1e-6 ? clamp((wanted - lips.rest - dot(controls, lips.gaps)) / effect) : 0;
    controls = controls.map((value, row) => value + step * change[row]);
  }
  return controls;
}
