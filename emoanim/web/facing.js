// Which way a face looks, for avatars that don't follow glTF's +Y up and +Z forward. It follows avatar/facing.py.

import { meaning } from "./names.js";

const [MOUTH, EYES] = [/^(jawOpen|aa)$/, /^(eyeBlink|blink)/];
const CLEARLY = 1.5; // Another axis must fit this many times better than the usual one.
const facings = new WeakMap();

/** Returns the quaternion of quarter turns that puts the eyes above the mouth, and the face toward +Z. */
export function facingOf(root) {
  if (facings.has(root)) return facings.get(root);
  root.updateMatrixWorld(true);
  const [mouth, eyes] = [MOUTH, EYES].map((pattern) => partMovedBy(pattern, root));
  const up = nearestAxis(eyes.middle.sub(mouth.middle).multiplyScalar(mouth.weight && eyes.weight), 1);
  const forward = nearestAxis(mouth.normal.add(eyes.normal).projectOnPlane(up), up.z ? 1 : 2);
  const axes = root.matrix.clone().makeBasis(up.clone().cross(forward), up, forward);
  facings.set(root, root.quaternion.clone().setFromRotationMatrix(axes).invert());
  return facings.get(root);
}

/** The `middle` and the mean `normal` of the triangles that some controls move, weighted by how far they move. */
function partMovedBy(pattern, root) {
  const zero = () => root.position.clone().set(0, 0, 0);
  const [middle, normal] = [zero(), zero()];
  let weight = 0;
  root.traverse((mesh) => {
    for (const [name, slot] of Object.entries(mesh.morphTargetDictionary ?? {})) {
      const { index, morphAttributes } = mesh.geometry;
      const offsets = morphAttributes.position?.[slot];
      if (!offsets || !pattern.test(meaning(name).controls[0])) continue;
      const toRoot = root.matrixWorld.clone().invert().multiply(mesh.matrixWorld);
      const winding = Math.sign(toRoot.determinant());
      for (let first = 0; first + 2 < (index ?? offsets).count; first += 3) {
        const corners = [first, first + 1, first + 2].map((corner) => index?.getX(corner) ?? corner);
        const moves = corners.map((vertex) =>
          Math.hypot(offsets.getX(vertex), offsets.getY(vertex), offsets.getZ(vertex)),
        );
        const move = moves[0] + moves[1] + moves[2];
        if (!move) continue;
        const [a, b, c] = corners.map((vertex) => mesh.getVertexPosition(vertex, zero()).applyMatrix4(toRoot));
        [a, b, c].forEach((place, corner) => middle.addScaledVector(place, moves[corner]));
        normal.addScaledVector(b.sub(a).cross(c.sub(a)), winding * move);
        weight += move;
      }
    }
  });
  return { weight, middle: middle.divideScalar(weight || 1), normal: normal.divideScalar(weight || 1) };
}

function nearestAxis(vector, usual) {
  const sizes = vector.toArray().map(Math.abs);
  const axis = Math.max(...sizes) > CLEARLY * sizes[usual] ? sizes.indexOf(Math.max(...sizes)) : usual;
  return vector
    .clone()
    .set(0, 0, 0)
    .setComponent(axis, vector.getComponent(axis) < 0 ? -1 : 1);
}
