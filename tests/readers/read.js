// Prints what the Khronos validator and three.js make of an animation at one moment.
//   node read.js SECONDS ANIMATION.glb
//   node read.js SECONDS ANIMATION.glb AVATAR.glb
//   node read.js SECONDS ANIMATION.vrma AVATAR.vrm
import { readFileSync } from "node:fs";
import { VRMLoaderPlugin, VRMUtils } from "@pixiv/three-vrm";
import { createVRMAnimationClip, VRMAnimationLoaderPlugin } from "@pixiv/three-vrm-animation";
import validator from "gltf-validator";
import * as THREE from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const [seconds, file, avatar] = process.argv.slice(2);
const loader = new GLTFLoader();
// Node decodes no images.
for (const name of ["blank", "EXT_texture_webp"]) {
  loader.register(() => ({ name, loadTexture: async () => new THREE.Texture() }));
}
if (file.endsWith(".vrma")) {
  loader.register((parser) => new VRMLoaderPlugin(parser));
  loader.register((parser) => new VRMAnimationLoaderPlugin(parser));
}
const bytes = (path) => new Uint8Array(readFileSync(path));
const load = (path) => loader.parseAsync(bytes(path).buffer, "");

const gltf = await load(file);
const {
  scene,
  userData: { vrm },
} = avatar ? await load(avatar) : gltf;
if (vrm) VRMUtils.rotateVRM0(vrm);
const clip = vrm ? createVRMAnimationClip(gltf.userData.vrmAnimations[0], vrm) : gltf.animations.at(-1);
const mixer = new THREE.AnimationMixer(scene);
mixer.clipAction(clip).play();
mixer.update(Number(seconds));
if (vrm) vrm.update(0);
scene.updateMatrixWorld(true);

const points = [];
scene.traverse((mesh) => {
  for (let index = 0; mesh.isMesh && index < mesh.geometry.attributes.position.count; index++) {
    points.push(mesh.localToWorld(mesh.getVertexPosition(index, new THREE.Vector3())).toArray());
  }
});
const { messages } = (await validator.validateBytes(bytes(file), { maxIssues: 0 })).issues;
const errors = messages.filter((issue) => issue.severity === 0).map((issue) => issue.code);
console.log(JSON.stringify({ errors, points }));
