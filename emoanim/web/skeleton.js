// The bones of the head, spine and arms: finding them, lowering the arms, and posing them.
// It follows avatar/skeleton.py, and a test holds the two equal. A bone's role is its name in VRM.
// A `space` is a `root` whose axes count in place of the world's, and a `facing` that turns those to glTF's.

import { Body, anglesOf } from "./body.js";

const RADIANS = Math.PI / 180;
const SIDES = { left: 1, right: -1 };
const ARM = ["Shoulder", "UpperArm", "LowerArm"];
export const ROLES = ["spine", "chest", "neck", ...Object.keys(SIDES).flatMap((side) => ARM.map((p) => side + p))];
const [NECK, UPPER_ARM, LOWER_ARM] = [/neck|首/i, /arm(?!ature)|shldr|腕/i, /(fore|lower).?arm|elbow|ひじ/i];
const ABOVE_ELBOW = new RegExp(`${UPPER_ARM.source}|shoulder`, "i");
const HANGING = { upper: [0.2, -1, -0.03], lower: [0.12, -1, 0.2] };
const [VRM_SPLAY, SHOULDER_DROP_DEGREES, LEAST_SIDEWAYS, LEAST_STRAIGHT] = [1.9, 10, 0.45, 0.5];
const rests = new WeakMap(); // An avatar that is driven again keeps its first resting pose.

/** Lowers the arms among `bones`, which are by role, and returns a function that poses them all for a frame. */
export function skeleton(bones, space, isVrm = false) {
  const roles = Object.keys(bones).filter((role) => bones[role]);
  for (const role of roles) bones[role].quaternion.copy(restOf(bones[role]));
  const stance = Object.assign({}, ...Object.keys(SIDES).map((side) => loweredArm(bones, side, space, isVrm)));
  const parts = roles.map((role) => {
    const parent = above(bones[role]).find((node) => Object.values(bones).includes(node));
    return { role, parent: roles.find((other) => bones[other] === parent), turn: turner(bones[role], space) };
  });
  const pose = (angles) => {
    const world = Object.fromEntries(roles.map((role) => [role, rotation(bones[role], angles[role])]));
    for (const role in stance) world[role].multiply(stance[role]);
    for (const { role, parent, turn } of parts) {
      turn(parent ? world[parent].clone().invert().multiply(world[role]) : world[role]);
    }
  };
  pose(anglesOf([0, 0, 0], [0, 0, 0], 0, 0));
  const body = new Body();
  return (frame) => pose(body.follow(frame));
}

/** Returns the body's bones by role, from their names and their places around the `head`. */
export function bodyBones(head, space) {
  const isNamed = (pattern, node) => node?.isBone && pattern.test(node.name);
  const runAbove = (node, pattern) => leading(above(node), (part) => isNamed(pattern, part));
  const [found, trunk] = [{}, above(head)];
  (space.root ?? trunk.at(-1) ?? head).traverse((elbow) => {
    if (!isNamed(LOWER_ARM, elbow) || !isNamed(ABOVE_ELBOW, elbow.parent)) return;
    const side = placed(elbow, space).place.x > placed(head, space).place.x ? "left" : "right";
    if (found[`${side}LowerArm`]) return;
    const arm = runAbove(elbow, UPPER_ARM).at(-1) ?? elbow.parent;
    const collar = above(arm).findLast((node) => !trunk.includes(node));
    Object.assign(found, { [`${side}LowerArm`]: elbow, [`${side}UpperArm`]: arm, [`${side}Shoulder`]: collar });
  });
  const necks = runAbove(head, NECK);
  if (necks.length) found.neck = necks.at(-1);
  if (!Object.keys(found).length) return found;
  const [chest, ...back] = trunk
    .slice(necks.length)
    .filter(({ isBone }) => isBone)
    .slice(0, -1);
  return { ...found, chest, spine: leading(back, ({ children }) => children.length === 1).at(-1) };
}

function loweredArm(bones, side, space, isVrm) {
  const [shoulder, upper, lower] = ARM.map((part) => side + part);
  if (!bones[upper] || !bones[lower]) return {};
  const [sign, place] = [SIDES[side], (node) => placed(node, space).place];
  const arm = place(bones[lower]).sub(place(bones[upper])).normalize();
  const ends = bones[lower].children.map((node) => place(node).sub(place(bones[lower])));
  const forearm = (ends.sort((a, b) => b.length() - a.length())[0] ?? arm.clone()).normalize();
  if (!(sign * arm.x > LEAST_SIDEWAYS && arm.dot(forearm) > LEAST_STRAIGHT)) return {};
  const hanging = ([x, y, z]) => arm.clone().set(x * sign * (isVrm ? VRM_SPLAY : 1), y, z);
  const arc = (start, end) => bones[upper].quaternion.clone().setFromUnitVectors(start, hanging(end).normalize());
  const found = { [upper]: arc(arm, HANGING.upper) };
  found[lower] = arc(forearm.applyQuaternion(found[upper]), HANGING.lower).multiply(found[upper]);
  const drop = SHOULDER_DROP_DEGREES * Math.min(1 + arm.y, 1);
  if (bones[shoulder]) found[shoulder] = rotation(bones[shoulder], [0, 0, -sign * drop]);
  return found;
}

/** Returns a function that turns `node` from its rest by a quaternion about the axes of `space`. */
export function turner(node, space) {
  const [rest, { axes }] = [restOf(node), placed(node, space)];
  return (turn) => node.quaternion.copy(axes).invert().multiply(turn).multiply(axes).multiply(rest);
}

/** A yaw, pitch and roll as a quaternion, of the class that `node` uses. */
export function rotation(node, [yaw, pitch, roll]) {
  const angles = node.rotation.clone().set(pitch * RADIANS, yaw * RADIANS, roll * RADIANS, "YXZ");
  return node.quaternion.clone().setFromEuler(angles);
}

/** A node's `place`, and its parent's `axes`, with every bone above it at rest. */
function placed(node, { root = null, facing }) {
  const [place, axes] = [node.position.clone(), node.quaternion.clone().identity()];
  for (const part of leading(above(node), (part) => part !== root)) {
    const turn = rests.get(part) ?? part.quaternion;
    place.multiply(part.scale).applyQuaternion(turn).add(part.position);
    axes.premultiply(turn);
  }
  return facing ? { place: place.applyQuaternion(facing), axes: axes.premultiply(facing) } : { place, axes };
}

function restOf(node) {
  if (!rests.has(node)) rests.set(node, node.quaternion.clone());
  return rests.get(node);
}

const above = (node) => (node.parent ? [node.parent, ...above(node.parent)] : []);

function leading(items, isWanted) {
  const end = items.findIndex((item) => !isWanted(item));
  return end < 0 ? items : items.slice(0, end);
}
