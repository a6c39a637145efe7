// Poses an avatar from frames. A rig is a function of a frame, and is wired in one of two ways: as the
// server measured the avatar, or by the names of its shapes and bones.
// This module uses only the classes of the objects that it is given, so any copy of three.js works.

import { controlsOf, dot } from "./controls.js";
import { facingOf } from "./facing.js";
import { CONSONANTS } from "./frames.js";
import { CONTROLS, chosen, moodOf } from "./names.js";
import { ROLES, bodyBones, rotation, skeleton, turner } from "./skeleton.js";

const FULL_LOOK_DEGREES = 35;
const NECK = [0, -0.08, -0.08]; // A head with no skeleton turns about this point, in metres from between its eyes.
const MOODS_SHARE = 0.75; // How far ARKit's expressive shapes give way to an avatar's own moods.
const necks = new WeakMap(); // Those that were added to avatars with no skeleton.

/**
 * Each of `binds` adds `gain` times one of a frame's controls to `holder[slot]`, which starts from `rest`.
 * Each of `turns` gets the frame and the controls, and turns some bones.
 */
function rig(rules, binds, turns) {
  return (frame) => {
    const values = controlsOf(frame, rules);
    for (const { holder, slot, rest = 0 } of binds) holder[slot] = rest;
    for (const { holder, slot, control, gain } of binds) holder[slot] += gain * values[control];
    for (const turn of turns) turn(frame, values);
  };
}

/** Wires a glTF scene as `/studio/rig` describes it, with the fit that an export has. */
export function measuredRig(file, measured) {
  const { scene, nodes } = file;
  const binds = measured.nodes.flatMap(({ index, rest, binds }) =>
    influencesOf(nodes, index).flatMap((holder) =>
      binds.map(([control, slot, gain]) => ({ holder, slot, control, gain, rest: rest[slot] })),
    ),
  );
  const bones = measured.bones.map(({ index, turns }) => {
    const turn = turner(nodes[index], {});
    return (_, values) =>
      turn(
        rotation(
          scene,
          turns.map((angles) => dot(angles, values)),
        ),
      );
  });
  const pivot = measured.pivot.map((value, axis) => measured.origin[axis] + measured.scale * value);
  const head = nodes[measured.head] ?? neckAt(scene, scene.worldToLocal(scene.position.clone().set(...pivot)));
  return rig(measured.rules, binds, [fileSkeleton(file, head), ...bones]);
}

/** Wires a three.js object, or a `VRM` of three-vrm, by the names of its shapes and bones. */
export function namedRig(avatar, { body = true } = {}) {
  if (avatar.humanoid) return vrmRig(avatar, body);
  const shapes = drivenShapes(morphTargets(avatar));
  const space = { root: avatar, facing: facingOf(avatar) };
  const neck = avatar.position
    .clone()
    .set(...NECK)
    .applyQuaternion(space.facing.clone().invert());
  const head = headBone(avatar) ?? (avatar.isGroup && neckAt(avatar, neck));
  return rigOfShapes(shapes, skeleton({ ...(body && head && bodyBones(head, space)), head }, space));
}

/** Wires a glTF scene by name. A VRM file names its own expressions and bones. */
export function fileRig(file) {
  const expressions = vrmExpressions(file);
  if (!expressions) return namedRig(file.scene);
  return rigOfShapes(drivenShapes([...expressions, ...morphTargets(file.scene)]), fileSkeleton(file, headOf(file)));
}

export const headOf = (file) => humanBone(file, "head") ?? headBone(file.scene);

// Shapes by name. A shape is a `name` and the `parts` that it moves, each with a holder, a slot and a gain.

function drivenShapes(offered) {
  const shapes = chosen(offered.filter(({ parts }) => parts.length));
  if (shapes.length) return shapes;
  const some = offered.slice(0, 5).map(({ name }) => name);
  const has = some.join(", ") || "none";
  throw new Error(`The avatar has no shape that is named as in ARKit, Oculus or VRM, such as jawOpen. It has ${has}.`);
}

function rigOfShapes(shapes, ...turns) {
  const binds = shapes.flatMap(({ controls, parts, weight }) =>
    controls.flatMap((name) =>
      parts.map((part) => ({ ...part, control: CONTROLS.indexOf(name), gain: (part.gain * weight) / controls.length })),
    ),
  );
  const rows = (isWanted) => CONTROLS.flatMap((name, row) => (isWanted(name) ? [row] : []));
  const used = shapes.flatMap(({ controls }) => controls);
  if (!used.includes("mouthClose")) {
    // With no fit to shut the lips, the jaw opens that much less.
    const jaws = binds.filter(({ control }) => CONTROLS[control] === "jawOpen");
    binds.push(...jaws.map((bind) => ({ ...bind, control: CONTROLS.indexOf("mouthClose"), gain: -bind.gain })));
  }
  const shutsEyes = shapes.some(({ controls, part }) => part && controls[0] === "beaming");
  const moods = shapes.map(moodOf);
  const overrides = [
    { yielding: /^(aa|ih|ou|ee|oh)$/, by: CONSONANTS.filter((name) => used.includes(name)) },
    { yielding: /^(blink|eye(?!Look))/, by: shutsEyes ? ["beaming"] : [] },
    { yielding: /^(cheek|nose|mouth(Smile|Frown|Dimple))/, by: moods, share: MOODS_SHARE },
    { yielding: /^(brow|eye(Squint|Wide))/, by: moods.filter((mood) => mood !== "angry"), share: MOODS_SHARE },
  ].map(({ yielding, by, share }) => ({
    yielding: rows((name) => yielding.test(name)),
    by: rows((name) => by.includes(name)),
    share,
  }));
  return rig({ overrides }, binds, turns);
}

function morphTargets(root) {
  const shapes = [];
  root.traverse(({ geometry, morphTargetDictionary = {}, morphTargetInfluences: holder }) => {
    for (const [name, slot] of Object.entries(morphTargetDictionary)) {
      // Some exporters write an empty target for every name that they know.
      if (!isEmpty(geometry.morphAttributes.position?.[slot]))
        shapes.push({ name, mesh: holder, parts: [{ holder, slot, gain: 1 }] });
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
function vrmRig({ expressionManager, humanoid, lookAt, meta, scene }, hasBody) {
  const expressions = Object.entries(expressionManager?.expressionMap ?? {})
    .filter(([name, { binds }]) => binds.length && !name.startsWith("look"))
    .map(([name, holder]) => ({ name, parts: [{ holder, slot: "weight", gain: 1 }] }));
  const shapes = drivenShapes([...expressions, ...morphTargets(scene)]);
  for (const { mesh, parts } of shapes) if (!mesh) parts[0].holder.overrideMouth = "none"; // The lips always move.
  const hasEyeShapes = shapes.some(({ controls }) => controls[0].startsWith("eyeLook"));
  const roles = [...(hasBody ? ROLES : []), "head"];
  const bones = Object.fromEntries(roles.map((role) => [role, humanoid.getNormalizedBoneNode(role)]));
  const space = { root: scene, facing: rotation(scene, [meta.metaVersion === "0" ? 180 : 0, 0, 0]) }; // VRM 0 faces -Z.
  return rigOfShapes(shapes, skeleton(bones, space, true), ({ presets }) => {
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

const headBone = (root) =>
  root.getObjectsByProperty("isBone", true).find(({ name }) => /(?<![a-z])(head|HEAD)|Head|頭/.test(name));

function humanBone({ nodes, json: { extensions: { VRM, VRMC_vrm } = {} } }, role) {
  const stated = VRMC_vrm?.humanoid?.humanBones[role] ?? VRM?.humanoid?.humanBones.find(({ bone }) => bone === role);
  return nodes[stated?.node];
}

function fileSkeleton(file, head) {
  const isVrm = Boolean(humanBone(file, "spine"));
  const bones = isVrm
    ? Object.fromEntries(ROLES.map((role) => [role, humanBone(file, role)]))
    : head && bodyBones(head, {});
  return skeleton({ ...bones, head }, {}, isVrm);
}

/** Moves the children of `root` into a new group at `position`, and returns that. Nothing moves in the world. */
function neckAt(root, position) {
  if (necks.has(root)) return necks.get(root);
  const neck = new root.constructor();
  necks.set(root, neck);
  const parts = [...root.children];
  neck.position.copy(position);
  for (const part of parts) part.position.sub(position);
  root.add(neck.add(...parts));
  return neck;
}
