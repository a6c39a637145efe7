// Prints where the browser's rigs put an avatar's nodes and morph targets, after some frames.
// It reads `{ rows, heads, fps, avatars }`. An avatar is a `path`, and a `rig` with its argument.
import { readFileSync } from "node:fs";
import { VRMLoaderPlugin, VRMUtils } from "@pixiv/three-vrm";
import * as THREE from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
import { MeshoptDecoder } from "three/addons/libs/meshopt_decoder.module.js";
import { facingOf } from "../../emoanim/web/facing.js";
import { frameOf } from "../../emoanim/web/frames.js";
import * as rigs from "../../emoanim/web/rig.js";

const { rows, heads, fps, avatars } = JSON.parse(readFileSync(0));
const results = [];
for (const { path, rig, argument } of avatars) {
  const loader = new GLTFLoader().setMeshoptDecoder(MeshoptDecoder);
  // Node decodes no images.
  for (const name of ["blank", "EXT_texture_webp"]) {
    loader.register(() => ({ name, loadTexture: async () => new THREE.Texture() }));
  }
  if (rig === "namedRig" && path.endsWith(".vrm")) loader.register((parser) => new VRMLoaderPlugin(parser));
  const { scene, parser, userData } = await loader.parseAsync(new Uint8Array(readFileSync(path)).buffer, "");
  const file = { scene, json: parser.json, nodes: await parser.getDependencies("node") };
  if (userData.vrm) VRMUtils.rotateVRM0(userData.vrm);
  else if (rig === "measuredRig") scene.applyMatrix4(new THREE.Matrix4().fromArray(argument.top));
  else if (file.json.extensions?.VRM) scene.rotation.y = Math.PI;
  else scene.quaternion.copy(facingOf(scene));
  const wire = () => rigs[rig](rig === "namedRig" ? (userData.vrm ?? scene) : file, argument);
  wire()(frameOf(rows[0], [9, 9, 9])); // An avatar that was driven before must pose the same.
  const pose = wire();
  rows.forEach((row, index) => pose(frameOf(row, heads[index], index / fps)));
  userData.vrm?.update(0);
  // A node's primitives are a mesh each, and a target is left at 0 in those that it doesn't move.
  const targetsOf = (node) => {
    const all = [node, ...node.children].map((mesh) => mesh.morphTargetInfluences).filter(Boolean);
    return all[0]?.map((_, slot) => Math.max(...all.map((weights) => weights[slot])));
  };
  results.push({
    places: file.nodes.map((node) => node.getWorldPosition(new THREE.Vector3()).toArray()),
    targets: file.nodes.map(targetsOf),
  });
}
console.log(JSON.stringify(results));
