// Which control a shape's name means, and which of an avatar's shapes are driven.
// It follows avatar/names.py, recipes.py and rig.py, which explain it, and a test holds them equal.

import { MOOD_PARTS } from "./controls.js";
import { CONSONANTS, SHAPES, frameOf } from "./frames.js";

const PRESETS = Object.keys(frameOf(SHAPES.map(() => 0)).presets);
export const CONTROLS = [...SHAPES, ...PRESETS, ...CONSONANTS, ...Object.keys(MOOD_PARTS)];
const SIDES = { l: "Left", r: "Right" };
const PAIRS = SHAPES.filter((name) => /[A-Z].*Left/.test(name)).map((name) => name.slice(0, -4));
const folded = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
const bothSides = (name) => (CONTROLS.includes(name) ? [name] : [`${name}Left`, `${name}Right`]);
const table = (text) =>
  new Map(
    text
      .trim()
      .split(/\s+/)
      .map((entry) => entry.split("=")),
  );

const PRESET_WORDS = table(`
  a=aa i=ih u=ou e=ee o=oh joy=happy sorrow=sad eyeclose=blink eyesclosed=blink mouthopen=aa vopen=aa vwide=ee
  vtighto=ou vexplosive=PP vdentallip=FF vaffricate=CH fun=relaxed あ=aa い=ih う=ou え=ee お=oh まばたき=blink
  ウィンク=blinkLeft ウィンク右=blinkRight`);
const CREATOR_WORDS = table(`
  browdrop=browDown browraiseinner=browInnerUp browraiseouter=browOuterUp cheekraise=cheekSquint
  mouthdownlower=mouthLowerDown mouthupupper=mouthUpperUp mouthrollinlower=mouthRollLower
  mouthrollinupper=mouthRollUpper mouthpuckerup=mouthPucker mouthpuckerdown=mouthPucker
  mouthfunnelup=mouthFunnel mouthfunneldown=mouthFunnel`);
const FACESHIFT_WORDS = table(`
  eyeopen=eyeWide eyedown=eyeLookDown eyeup=eyeLookUp eyein=eyeLookIn eyeout=eyeLookOut browsd=browDown
  browsuc=browInnerUp browsu=browOuterUp jawfwd=jawForward lipstogether=mouthClose lipspucker=mouthPucker
  lipsfunnel=mouthFunnel lipsstretch=mouthStretch lipsupperclose=mouthRollUpper lipslowerclose=mouthRollLower
  lipsupperup=mouthUpperUp sneer=noseSneer lipslowerdown=mouthLowerDown chinlowerraise=mouthShrugLower
  puff=cheekPuff chinupperraise=mouthShrugUpper`);
const RECIPES = {
  jawOpen: { MouthOpen_h: 1.7 },
  jawForward: { JawFront_h: 1 },
  "jaw*": { "*jaw_h": 1 },
  mouthPucker: { Kiss_h: 1 },
  mouthFunnel: { SH_CH_h: 1 },
  "mouthSmile*": { "*smileClose_h": 0.7, "*smileOpen_h": 0.5 },
  "mouthFrown*": { "*mouthSad_h": 1 },
  "mouthDimple*": { "*lipCorner_h": 1 },
  mouthStretch: { TD_I_h: 0.4 },
  mouthRollLower: { MPB_Down_h: 0.8 },
  mouthRollUpper: { MPB_Up_h: 0.6 },
  mouthShrugLower: { Chin_h: 0.7 },
  "mouthLowerDown*": { "*lipDown_h": 0.6 },
  "mouthUpperUp*": { "*lipUp_h": 0.3 },
  tongueOut: { OutMiddle_tg_h: 1 },
  "noseSneer*": { "*disgust_h": 0.6, "*nostril_h": 1 },
  cheekPuff: { "*blow_h": 0.7 },
  "cheekSquint*": { "*squint_h": 0.15 },
  "eyeBlink*": { "*eyeClose_h": 1 },
  "eyeSquint*": { "*lowLid_h": 1 },
  "eyeWide*": { "*eyeOpen_h": 1 },
  browInnerUp: { "*sad_h": 1, "*pityful_h": 0.4, "*browUp_h": 0.3 },
  "browOuterUp*": { "**browUp_h": 1.2 },
  "browDown*": { "*browDown_h": 1.2, "**browDown_h": 0.8 },
  happy: { Fcl_BRW_Joy: 1, Fcl_MTH_Fun: 1, にこり: 1, にやり: 1 },
  relaxed: { Fcl_EYE_Fun: 1 },
  beaming: { Fcl_EYE_Joy: 1, 笑い: 1 },
  angry: { Fcl_BRW_Angry: 1.2, Fcl_MTH_Angry: 1.5, 怒り: 1 },
  angryEyes: { Fcl_EYE_Angry: 1, キリッ: 1 },
  sad: { Fcl_BRW_Sorrow: 1, Fcl_MTH_Angry: 1.5, 困る: 1 },
  sadEyes: { Fcl_EYE_Sorrow: 1.4 },
  surprised: { Fcl_BRW_Surprised: 1, 上: 1 },
  surprisedEyes: { Fcl_EYE_Surprised: 1, びっくり: 1 },
};
const RECIPE_SHAPES = new Map();
for (const [control, mix] of Object.entries(RECIPES)) {
  for (const [shape, weight] of Object.entries(mix)) {
    for (const side of Object.values(SIDES)) {
      const name = folded(shape.replaceAll("*", side[0]));
      const controls = [...(RECIPE_SHAPES.get(name)?.controls ?? []), ...bothSides(control.replace("*", side))];
      RECIPE_SHAPES.set(name, { controls: [...new Set(controls)], weight });
    }
  }
}

/** The `controls` whose mean a shape follows, which `part` of them it is if it is only a part, and its `weight`. */
export function meaning(name) {
  const plain = name.slice(-100).normalize("NFKC");
  const bare = (text) => folded(text.replace(/^(.*(?=Fcl_)|.{4,}[.:|])?(t_)?/, ""));
  const recipe = RECIPE_SHAPES.get(bare(plain));
  if (recipe) return { controls: recipe.controls, part: folded(plain), weight: recipe.weight };
  const sided = plain
    .replace(/^([LR]|[Ll]eft|[Rr]ight)(?:_|(?=[A-Z].))(.*)/, "$2_$1")
    .replace(/(?:[_.\- ]([LRlr])|(?<=[a-z])([LR]))$/, (_, one, other) => SIDES[(one ?? other).toLowerCase()]);
  const word = bare(sided).replace(/^(viseme|vrcv|vrc|fcl(mth(?=.$)|all)?)/, "");
  const preset = PRESET_WORDS.get(word) ?? CONTROLS.slice(SHAPES.length).find((one) => folded(one) === word);
  const [controls, part = ""] = inArkit(sided) ?? [preset ? [preset] : []];
  return { controls, part, weight: 1 };
}

function inArkit(name) {
  const side = Object.values(SIDES).find((one) => folded(name).endsWith(folded(one))) ?? "";
  const renamed = FACESHIFT_WORDS.get(folded(name.split(".").at(-1)).replace(/(left|right)$/, ""));
  const whole = folded(renamed ? renamed + side : name);
  const ends = (word) => whole.endsWith(folded(word));
  const [, eye, way] = whole.match(/eye([lr])look(up|down|left|right)$/) ?? [];
  if (eye) return [[`eyeLook${{ up: "Up", down: "Down" }[way] ?? (side === SIDES[eye] ? "Out" : "In")}${SIDES[eye]}`]];
  for (const [words, shape] of CREATOR_WORDS) {
    if (side && ends(words + side)) return SHAPES.includes(shape) ? [[shape], words + side] : [[shape + side]];
  }
  for (const shape of SHAPES) {
    if (ends(shape)) return [[shape]];
    if (side && ends(shape + side)) return [[shape], side];
  }
  const pair = PAIRS.find(ends);
  return pair && [bothSides(pair)];
}

/** The mood that a shape shows, wholly or in part. */
export const moodOf = ({ controls: [first] }) =>
  Object.values(MOOD_PARTS).includes(first) ? first : MOOD_PARTS[first];

/** Returns the shapes to drive, with their meanings. Each has a `name`, and a `mesh` unless it is a VRM expression. */
export function chosen(offered) {
  const meant = offered
    .map((shape) => ({ ...shape, ...meaning(shape.name) }))
    .filter(({ controls }) => controls.length);
  meant.sort((a, b) => !b.mesh - !a.mesh || a.controls.length - b.controls.length);
  let found = [];
  for (const shape of meant) {
    const serves = (other) =>
      other.controls.some((control) => shape.controls.includes(control)) &&
      (!other.mesh || other.mesh === shape.mesh) &&
      (other.part === shape.part || !(other.part || moodOf(shape)));
    if (!found.some(serves)) found.push(shape);
  }
  const has = (pattern) => found.some(({ controls }) => controls.some((control) => pattern.test(control)));
  const wholes = (control) => found.filter(({ controls, part }) => !part && controls[0] === control);
  const rename = (control, to) => wholes(control).forEach((shape) => (shape.controls = [to]));
  const drop = (isUnused) => (found = found.filter((shape) => !isUnused(shape.controls[0], shape)));
  if (!has(/^jawOpen/) && has(/^mouthPucker/)) rename("aa", "jawOpen");
  if (!wholes("happy").length) rename("relaxed", "happy");
  else if (wholes("relaxed").length) rename("happy", "beaming");
  if (has(/^jawOpen/)) drop((control) => /^(aa|ih|ou|ee|oh)$/.test(control) || CONSONANTS.includes(control));
  if (has(/^(mouthSmile|brow)/))
    drop((_, shape) => moodOf(shape) && shape.mesh && !shape.part && !/Fcl_/.test(shape.name));
  if (has(/^eyeBlink/)) drop((control) => control === "blink");
  if (has(/^eyeBlink|^blink$/)) drop((control) => /^blink./.test(control));
  if (has(/^eyeLook/)) drop((control) => /^look/.test(control));
  const parted = found.filter(({ part }) => part).map(moodOf);
  return drop((_, shape) => !shape.part && moodOf(shape) && parted.includes(moodOf(shape)));
}
