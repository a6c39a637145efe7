// What the stage and the studio use of three.js. `emoanim serve` puts a build of its own under this name.

export * as THREE from "three";
export { OrbitControls } from "three/addons/controls/OrbitControls.js";
export { MeshoptDecoder } from "three/addons/libs/meshopt_decoder.module.js";
export { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
