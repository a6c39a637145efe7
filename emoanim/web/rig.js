// Poses an avatar from frames. A rig is a function of a frame, and is wired in one of two ways: as the
// server measured the avatar, or by the names of its shapes and bones.
// This module uses only the classes of the objects that it is given, so any copy of three.js works.

import { controlsOf, dot } from "./controls.js";
import { CONSONANTS, SHAPES, frameOf } from "./frames.js";

const RADIANS = Math.PI / 180;
const FULL_LOOK_DEGREES = 35;
const NECK = [0, -0.08, -0.08]; // A head with no skeleton turns about this point, in metres from between its eyes.
const REST = frameOf(SHAPES.map(() => 0));
const VRM0_PRESETS = { a: "aa", i: "ih", u: "ou", e: "ee", o: "oh", joy: "happy", sorrow: "sad" };
const turners = new WeakMap(); // An avatar that is driven again keeps its first resting pose.

/**
 * Each of `binds` adds `gain` times one of a frame's `controls` to `holder[slot]`, which starts from `rest`.
 * Each of `turns` gets the frame and the controls, and turns a bone.
 */
function rig(controls, binds, turns) {
  return (frame) => {
    const values = controls(frame);
    for (const { holder, slot, rest = 0 } of binds) holder[slot] = rest;
    for (const { holder, slot, control, gain } of binds) holder[slot] += gain * values[control];
    for (const turn of turns) turn(frame, values);
  };
}

/** Wires a glTF scene as `/studio/rig` describes it, with the fit that an export has. */
export function measuredRig({ scene, nodes }, measured) {
  const controls = ({ weights, presets, visemes }) => {
    const consonants = CONSONANTS.map((name) => visemes[name]);
    return controlsOf([...Object.values(weights), ...Object.values(presets), ...consonants], measured.rules);
  };
  const binds = measured.nodes.flatMap(({ index, rest, binds }) =>
    influencesOf(nodes, index).flatMap((holder) =>
      binds.map(([control, slot, gain]) => ({ holder, slot, control, gain, rest: rest[slot] })),
    ),
  );
  const bones = measured.bones.map(({ index, turns }) => {
    const turn = turner(nodes[index]);
    return (_, values) => turn(turns.map((angles) => dot(angles, values)));
  });
  const pivot = measured.pivot.map((value, axis) => measured.origin[axis] + measured.scale * value);
  const turnHead = turner(
    nodes[measured.head] ?? neckAt(scene, scene.worldToLocal(scene.position.clone().set(...pivot))),
  );
  return rig(controls, binds, [({ head }) => turnHead(head), ...bones]);
}

/** Wires a three.js object, or a `VRM` of three-vrm, by the names of its shapes and bones. */
export function namedRig(avatar) {
  if (avatar.humanoid) return vrmRig(avatar);
  if (!turners.has(avatar)) {
    const head = headBone(avatar) ?? (avatar.isGroup && neckAt(avatar, avatar.position.clone().set(...NECK)));
    turners.set(avatar, head ? turner(head, avatar) : () => {});
  }
  return rigOfShapes(morphTargets(avatar), ({ head }) => turners.get(avatar)(head));
}

/** Wires a glTF scene by name. A VRM file names its own expressions and head bone. */
export function fileRig(file) {
  const expressions = vrmExpressions(file);
  if (!expressions) return namedRig(file.scene);
  const turn = turner(headOf(file));
  return rigOfShapes(expressions, ({ head }) => turn(head));
}

export function headOf({ scene, nodes, json: { extensions: { VRM, VRMC_vrm } = {} } }) {
  const stated = VRMC_vrm?.humanoid.humanBones.head ?? VRM?.humanoid.humanBones.find(({ bone }) => bone === "head");
  return nodes[stated?.node] ?? headBone(scene);
}

// Shapes by name. A shape is a `name` and the `parts` that it moves, each with a holder, a slot and a gain.

/** The letters alone, with a side written in full: "mouthSmile_L" is "mouthsmileleft". */
function folded(name) {
  const sided = name.replace(/[_.\- ]l$/i, "left").replace(/[_.\- ]r$/i, "right");
  return sided.toLowerCase().replace(/[^a-z]/g, "");
}

/** Uses ARKit's shapes. An avatar with no `jawOpen` also gets Oculus's visemes and VRM's presets. */
function rigOfShapes(offered, turn) {
  const shapes = offered.filter(({ parts }) => parts.length).map(({ name, parts }) => ({ name: folded(name), parts }));
  const ending = (key) => shapes.filter(({ name }) => name.endsWith(folded(key)));
  const preset = (key) => shapes.filter(({ name }) => (VRM0_PRESETS[name] ?? name) === folded(key));
  const found = SHAPES.map((key) => ["weights", key, ending(key)]);
  const hasJaw = ending("jawOpen").length > 0;
  if (!hasJaw && ending("mouthPucker").length) {
    // Only the jaw is lacking, so the open vowel stands in for it.
    found.push(["weights", "jawOpen", ending("viseme aa").length ? ending("viseme aa") : preset("aa")]);
  } else if (!hasJaw) {
    const unused = preset("blinkLeft").length && preset("blinkRight").length ? /^blink$/ : /^blink./;
    for (const key in REST.visemes) found.push(["visemes", key, ending(`viseme ${key}`)]);
    for (const key in REST.presets) if (!unused.test(key)) found.push(["presets", key, preset(key)]);
  }
  const binds = found.flatMap(([, , matches], control) =>
    matches.flatMap(({ parts }) => parts.map((part) => ({ ...part, control }))),
  );
  if (!binds.length) {
    const has = offered.length
      ? `It has ${offered
          .slice(0, 5)
          .map(({ name }) => name)
          .join(", ")}`
      : "It has none";
    throw new Error(`The avatar has no shape that is named as in ARKit, Oculus or VRM, such as jawOpen. ${has}.`);
  }
  return rig((frame) => found.map(([kind, key]) => frame[kind][key]), binds, [turn]);
}

function morphTargets(root) {
  const shapes = [];
  root.traverse(({ geometry, morphTargetDictionary = {}, morphTargetInfluences: holder }) => {
    for (const [name, slot] of Object.entries(morphTargetDictionary)) {
      // Some exporters write an empty target for every name that they know.
      if (!isEmpty(geometry.morphAttributes.position?.[slot]))
        shapes.push({ name, parts: [{ holder, slot, gain: 1 }] });
    }
  });
  return shapes;
}

function isEmpty(offsets) {
  if (!offsets) return false; // The stage takes the targets out of the geometry.
  for (let at = 0; at < offsets.count; at++) if (offsets.getX(at) || offsets.getY(at) || offsets.getZ(at)) return false;
  return true;
}

function vrmExpressions({ nodes, json }) {
  const { VRM, VRMC_vrm } = json.extensions ?? {};
  const parts = (node, slot, gain) => influencesOf(nodes, node).map((holder) => ({ holder, slot, gain }));
  if (VRMC_vrm) {
    const { preset, custom } = VRMC_vrm.expressions ?? {};
    return Object.entries({ ...preset, ...custom }).map(([name, { morphTargetBinds = [] }]) => ({
      name,
      parts: morphTargetBinds.flatMap(({ node, index, weight }) => parts(node, index, weight)),
    }));
  }
  const nodeOf = (mesh) => json.nodes.findIndex((node) => node.mesh === mesh);
  return VRM?.blendShapeMaster.blendShapeGroups.map(({ name, presetName, binds = [] }) => ({
    name: presetName && presetName !== "unknown" ? presetName : name,
    parts: binds.flatMap(({ mesh, index, weight }) => parts(nodeOf(mesh), index, weight / 100)),
  }));
}

/** three-vrm applies the expressions and the gaze itself, in `vrm.update`. */
function vrmRig({ expressionManager, humanoid, lookAt, meta }) {
  const shapes = Object.entries(expressionManager?.expressionMap ?? {})
    .filter(([name, { binds }]) => binds.length && !name.startsWith("look"))
    .map(([name, holder]) => ({ name, parts: [{ holder, slot: "weight", gain: 1 }] }));
  const hasEyeShapes = shapes.some(({ name }) => folded(name) === "eyelookupleft");
  const bone = humanoid.getNormalizedBoneNode("head");
  const facing = meta.metaVersion === "0" ? -1 : 1; // Version 0 faces -Z.
  return rigOfShapes(shapes, ({ presets, head: [yaw, pitch, roll] }) => {
    bone.rotation.set(facing * pitch * RADIANS, yaw * RADIANS, facing * roll * RADIANS, "YXZ");
    if (!lookAt || lookAt.target || hasEyeShapes) return;
    lookAt.yaw = FULL_LOOK_DEGREES * (presets.lookLeft - presets.lookRight);
    lookAt.pitch = FULL_LOOK_DEGREES * (presets.lookDown - presets.lookUp);
  });
}

/** The morph weights of a glTF node's meshes. A node with several primitives is a group of meshes. */
function influencesOf(nodes, index) {
  const node = nodes[index];
  const meshes = node?.isMesh ? [node] : (node?.children.filter((part) => !nodes.includes(part)) ?? []);
  return meshes.map((mesh) => mesh.morphTargetInfluences).filter(Boolean);
}

// Bones

const headBone = (root) => root.getObjectsByProperty("isBone", true).find(({ name }) => folded(name).endsWith("head"));

/** Returns a function that turns `node` by a yaw, pitch and roll about the resting axes of `root`, or of the world. */
function turner(node, root = null) {
  const rest = node.quaternion.clone();
  const axes = rest.clone().identity();
  for (let part = node.parent; part !== root; part = part.parent) axes.premultiply(part.quaternion);
  const [angles, turn] = [node.rotation.clone(), rest.clone()];
  return ([yaw, pitch, roll]) => {
    turn.setFromEuler(angles.set(pitch * RADIANS, yaw * RADIANS, roll * RADIANS, "YXZ"));
    node.quaternion.copy(axes).invert().multiply(turn).multiply(axes).multiply(rest);
  };
}

/** Moves the children of `root` into a new group at `position`, and returns that. Nothing moves in the world. */
function neckAt(root, position) {
  const neck = new root.constructor();
  const parts = [...root.children];
  neck.position.copy(position);
  for (const part of parts) part.position.sub(position);
  root.add(neck.add(...parts));
  return neck;
}
