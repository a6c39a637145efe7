// A frame of the face: ARKit's weights, and the VRM presets and Oculus visemes that follow from them.
// The formulas are those of face/presets.py and face/oculus.py, and a test holds them equal.

const words = (text) => text.trim().split(/\s+/);

export const SHAPES = words(`
  eyeBlinkLeft eyeLookDownLeft eyeLookInLeft eyeLookOutLeft eyeLookUpLeft eyeSquintLeft eyeWideLeft
  eyeBlinkRight eyeLookDownRight eyeLookInRight eyeLookOutRight eyeLookUpRight eyeSquintRight eyeWideRight
  jawForward jawLeft jawRight jawOpen mouthClose mouthFunnel mouthPucker mouthLeft mouthRight
  mouthSmileLeft mouthSmileRight mouthFrownLeft mouthFrownRight mouthDimpleLeft mouthDimpleRight
  mouthStretchLeft mouthStretchRight mouthRollLower mouthRollUpper mouthShrugLower mouthShrugUpper
  mouthPressLeft mouthPressRight mouthLowerDownLeft mouthLowerDownRight mouthUpperUpLeft mouthUpperUpRight
  browDownLeft browDownRight browInnerUp browOuterUpLeft browOuterUpRight
  cheekPuff cheekSquintLeft cheekSquintRight noseSneerLeft noseSneerRight tongueOut`);
export const CONSONANTS = words("PP FF TH DD kk CH SS nn RR");

// What each shape, at weight 1, adds to the gap between the reference head's lips.
// prettier-ignore
const LIP_GAP_MM = {
  jawForward: 1.38, jawOpen: 33.6, mouthClose: -33.76, mouthFunnel: 11.64, mouthPucker: -2.57, mouthLeft: -1.43,
  mouthRight: -1.43, mouthSmileLeft: -1.41, mouthSmileRight: -1.41, mouthFrownLeft: 0.12, mouthFrownRight: 0.12,
  mouthDimpleLeft: 0.15, mouthDimpleRight: 0.18, mouthStretchLeft: 0.29, mouthStretchRight: 0.29, mouthRollLower: -2.4,
  mouthRollUpper: -1.38, mouthShrugLower: -4.88, mouthShrugUpper: 3.53, mouthPressLeft: -1.13, mouthPressRight: -1.13,
  mouthLowerDownLeft: 1.99, mouthLowerDownRight: 1.99, mouthUpperUpLeft: 2.48, mouthUpperUpRight: 2.48,
  cheekPuff: -1.16, noseSneerLeft: 0.09, noseSneerRight: 0.09,
};
const [WIDE_MM, PARTED_MM] = [17, 3];
const MOOD_DEAD_ZONE = 0.2; // Neutral speech stirs the brows and lips a little, which is no mood.

export const clamp = (value) => Math.min(Math.max(value, 0), 1);
const mapped = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
export const bothSides = (weights, name) => (weights[`${name}Left`] + weights[`${name}Right`]) / 2;
export const lipGap = (weights) => Object.entries(LIP_GAP_MM).reduce((sum, [name, mm]) => sum + mm * weights[name], 0);

/** Rises smoothly from 0 at `start` to 1 at `end`. */
export function ramp(value, start, end) {
  const share = clamp((value - start) / (end - start));
  return share * share * (3 - 2 * share);
}

/** Makes a `Frame` of client.d.ts from a row of weights in the order of `SHAPES`. */
export function frameOf(row, head = [0, 0, 0], time = 0, isIdle = false) {
  const weights = Object.fromEntries(SHAPES.map((name, column) => [name, row[column]]));
  const gap = lipGap(weights);
  const presets = presetsOf(weights, Math.max(gap, 0));
  return { time, isIdle, weights, presets, visemes: visemesOf(weights, presets, gap), head };
}

function presetsOf(weights, gap) {
  const both = (name) => bothSides(weights, name);
  const mood = (value) => (value - MOOD_DEAD_ZONE) / (1 - MOOD_DEAD_ZONE);
  const wide = clamp(gap / WIDE_MM);
  const narrow = ramp(gap, 0, PARTED_MM) * (1 - wide);
  const rounded = clamp(weights.mouthPucker + weights.mouthFunnel);
  const spread = clamp(1.25 * (both("mouthStretch") + both("mouthDimple"))) * (1 - rounded);
  const [inner, frown] = [weights.browInnerUp, both("mouthFrown")];
  const presets = {
    aa: wide * (1 - rounded - spread),
    ih: 0.6 * narrow * spread,
    ou: narrow * rounded,
    ee: wide * spread,
    oh: wide * rounded,
    happy: mood(Math.max(both("mouthSmile"), both("cheekSquint") - frown - both("noseSneer"))),
    angry: mood(Math.max(both("browDown") * (1 - inner), 0.7 * both("noseSneer"))),
    sad: mood(Math.min(inner, 1.3 * frown)),
    surprised: mood(Math.min(Math.max(inner, both("browOuterUp")), 1.5 * both("eyeWide")) * (1 - frown)),
    blink: both("eyeBlink"),
    blinkLeft: weights.eyeBlinkLeft,
    blinkRight: weights.eyeBlinkRight,
    lookUp: both("eyeLookUp"),
    lookDown: both("eyeLookDown"),
    lookLeft: (weights.eyeLookOutLeft + weights.eyeLookInRight) / 2,
    lookRight: (weights.eyeLookInLeft + weights.eyeLookOutRight) / 2,
  };
  return mapped(presets, clamp);
}

function visemesOf(weights, presets, gap) {
  const both = (name) => bothSides(weights, name);
  const pucker = weights.mouthPucker;
  const [parted, unrounded] = [ramp(gap, 1.5, 3.5), ramp(pucker, 0.55, 0.35)];
  const teethMeet = parted * ramp(weights.jawOpen, 0.1, 0.04) * unrounded;
  const plain = parted * ramp(pucker + both("mouthDimple"), 0.35, 0.15);
  const wanted = {
    FF: ramp(weights.mouthRollLower - weights.mouthRollUpper, 0.15, 0.6),
    PP: (1 - parted) * ramp(both("mouthPress"), 0.03, 0.2),
    TH: ramp(weights.tongueOut, 0.05, 0.25),
    CH: teethMeet * ramp(weights.mouthFunnel, 0.12, 0.3),
    SS: teethMeet * ramp(both("mouthLowerDown"), 0.15, 0.4),
    RR: 0.7 * parted * unrounded * ramp(pucker, 0.1, 0.25) * ramp(gap, 10, 7),
    DD: 0.35 * plain * ramp(gap, 9, 6.5),
    nn: 0.5 * plain * ramp(gap, 9, 6.5),
    kk: 0.5 * plain * ramp(gap, 11, 8),
  };
  // Each consonant takes its share of what those before it have left. The vowels get the rest.
  const spoken = Object.fromEntries(CONSONANTS.map((name) => [name, 0]));
  let left = 1;
  for (const [name, strength] of Object.entries(wanted)) {
    spoken[name] = left * strength;
    left *= 1 - strength;
  }
  const vowels = { aa: "aa", E: "ee", I: "ih", O: "oh", U: "ou" };
  Object.assign(
    spoken,
    mapped(vowels, (name) => left * presets[name]),
  );
  return { sil: clamp(Object.values(spoken).reduce((rest, value) => rest - value, 1)), ...spoken };
}
