// Loads a glTF or VRM avatar, lights it, frames its head and draws it on a canvas.

import { facingOf } from "./facing.js";
import { fileRig, headOf, measuredRig } from "./rig.js";
import * as library from "./three.js";

const { GLTFLoader, THREE } = library;
const IN_MOUTH = { teeth: 0.6, tongue: 0.3 }; // Nothing casts a shadow here, so these would glow.
// These match the portrait lights of render/shading.py.
const LIGHTS = [
  ["#fffaf4", 2.05, -0.42, 0.42, 0.85],
  ["#f2f6ff", 0.7, 0.65, -0.1, 0.75],
  ["#e4edff", 0.7, 0.7, 0.45, -0.7],
];
const LENS_DEGREES = 16;
const DISTANCE_IN_SPANS = 3.8;

/** It draws at the canvas's own `width` and `height`. `target` is the point that the `camera` faces. */
export class Stage {
  camera = new THREE.PerspectiveCamera(LENS_DEGREES);
  target = new THREE.Vector3();
  isStale = true; // Set it after moving the camera.

  #renderer;
  #scene = new THREE.Scene();
  #avatar = null;
  #frame = null;
  #size = "";
  #loads = 0;

  constructor(canvas) {
    this.#renderer = new THREE.WebGLRenderer({ canvas, antialias: !isDrawnInSoftware(), alpha: true });
    this.#scene.add(new THREE.HemisphereLight("#fff8f4", "#e0b8a8", 1.1));
    for (const [colour, power, ...place] of LIGHTS) {
      const light = new THREE.DirectionalLight(colour, power);
      light.position.set(...place);
      this.#scene.add(light);
    }
  }

  /** Shows the avatar in a `Blob` or at a URL, and returns its scene. `measured` is from `/studio/rig`. */
  async load(source, measured) {
    const load = ++this.#loads;
    const file = await readAvatar(source);
    const { scene } = file;
    const { VRM, VRMC_vrm } = file.json.extensions ?? {}; // A VRM says which way it faces: -Z in version 0.
    if (measured) scene.applyMatrix4(new THREE.Matrix4().fromArray(measured.top));
    else if (VRM) scene.rotation.y = Math.PI;
    else if (!VRMC_vrm) scene.quaternion.copy(facingOf(scene));
    scene.updateMatrixWorld(true);
    const { centre, span } = measured ? measuredFraming(measured) : framing(file);
    const pose = measured ? measuredRig(file, measured) : fileRig(file);
    if (load !== this.#loads) return scene; // A later choice wins.

    const morphers = [];
    scene.traverse((part) => {
      part.frustumCulled = false; // A skinned mesh's bounds don't follow its bones.
      part.material?.color?.multiplyScalar(IN_MOUTH[part.material.name] ?? 1);
      if (part.morphTargetInfluences) morphers.push(morpher(part));
    });
    if (this.#avatar) dispose(this.#avatar.scene);
    this.#avatar = { scene, pose, morphers };
    this.#scene.add(scene);
    this.target.set(...centre);
    this.camera.position.copy(this.target).z += DISTANCE_IN_SPANS * span;
    this.camera.lookAt(this.target);
    Object.assign(this.camera, { near: span / 5, far: 80 * span });
    this.isStale = true;
    return scene;
  }

  /** Draws the avatar in `frame`, or as it is if that is null. Nothing is drawn unless something has changed. */
  show(frame) {
    const { width, height } = this.#renderer.domElement;
    const size = `${width} ${height}`;
    if (!this.#avatar || (frame === this.#frame && size === this.#size && !this.isStale)) return;
    [this.#frame, this.#size, this.isStale] = [frame, size, false];
    if (frame) this.#avatar.pose(frame);
    for (const morph of this.#avatar.morphers) morph();
    this.camera.aspect = width / height;
    this.camera.updateProjectionMatrix();
    this.#renderer.setViewport(0, 0, width, height);
    this.#renderer.render(this.#scene, this.camera);
  }
}

/** Returns a glTF file's `scene`, its `nodes` in the file's order, and its `json`. */
async function readAvatar(source) {
  const isBlob = source instanceof Blob;
  // KTX2 needs a decoder, so a stand-in loader leaves those textures out.
  const loader = new GLTFLoader().setKTX2Loader({ load: (url, done, progress, fail) => fail() });
  loader.setMeshoptDecoder(library.MeshoptDecoder); // The server's build of three.js has none.
  loader.register(({ json }) => ({ name: "emoanim_target_names", beforeRoot: () => nameTargets(json) }));
  try {
    const { scene, parser } = await (isBlob
      ? loader.parseAsync(await source.arrayBuffer(), "")
      : loader.loadAsync(`${source}`));
    return { scene, nodes: await parser.getDependencies("node"), json: parser.json };
  } catch (cause) {
    let reason = cause instanceof SyntaxError ? "it isn't a glTF, GLB or VRM file" : cause.message;
    if (/MeshoptDecoder|DRACOLoader/.test(reason))
      reason = "its meshes are compressed. Load it yourself, and use drive()";
    throw new Error(`Can't show ${isBlob ? (source.name ?? "the avatar") : source}: ${reason}.`, { cause });
  }
}

/** three.js reads the names of morph targets from a mesh's extras, and some exporters put them elsewhere. */
function nameTargets({ meshes = [], accessors }) {
  for (const mesh of meshes) {
    const [{ extras, targets }] = mesh.primitives;
    const names = targets?.map(({ POSITION }, slot) => accessors[POSITION]?.name || `#${slot}`);
    if (names) mesh.extras = { targetNames: extras?.targetNames ?? names, ...mesh.extras };
  }
}

/** The `centre` of the picture, and the height that it should `span`, in the scene's units. */
function measuredFraming({ origin: [x, y, z], scale, centre, span }) {
  return { centre: [x, y + scale * centre, z], span: scale * span };
}

/** The same, from the head bone and the top of the model. A model with no such bone is taken for a bust. */
function framing(file) {
  const box = new THREE.Box3().setFromObject(file.scene, true);
  const bone = headOf(file)?.getWorldPosition(new THREE.Vector3());
  const span = bone ? 1.75 * (box.max.y - bone.y) : 0.72 * (box.max.y - box.min.y);
  const { x, z } = bone ?? box.getCenter(new THREE.Vector3());
  return { centre: [x, box.max.y - 0.45 * span, z], span };
}

/** With no GPU, antialiasing would double the time that a frame takes. */
function isDrawnInSoftware() {
  const gl = document.createElement("canvas").getContext("webgl2");
  const name = gl?.getParameter(gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
  gl?.getExtension("WEBGL_lose_context")?.loseContext();
  return /swiftshader|llvmpipe|basic render/i.test(name);
}

/**
 * Returns a function that shapes `mesh` by its `morphTargetInfluences`. It visits only the numbers
 * that a target changes, where three.js's shader visits every vertex for each, which is slow with no GPU.
 */
function morpher(mesh) {
  const { attributes, morphAttributes } = mesh.geometry;
  const geometry = (mesh.geometry = mesh.geometry.clone()); // Nodes may share one.
  const floats = (attribute) =>
    new Float32Array(3 * attribute.count).map((_, at) => attribute.getComponent(Math.floor(at / 3), at % 3));
  const parts = ["position", "normal"].flatMap((name) => {
    if (!morphAttributes[name] || !attributes[name]) return [];
    const targets = morphAttributes[name].map(floats).map((offsets) => {
      const places = new Uint32Array(offsets.length).map((_, at) => at).filter((at) => offsets[at] !== 0);
      return { places, offsets: offsets.filter((offset) => offset !== 0) };
    });
    const rest = floats(attributes[name]);
    delete geometry.morphAttributes[name];
    geometry.setAttribute(name, new THREE.BufferAttribute(rest.slice(), 3).setUsage(THREE.DynamicDrawUsage));
    return { rest, targets, shaped: geometry.attributes[name] };
  });
  return () => {
    for (const { rest, targets, shaped } of parts) {
      const { array } = shaped;
      array.set(rest);
      targets.forEach(({ places, offsets }, target) => {
        const weight = mesh.morphTargetInfluences[target];
        if (weight) for (let at = 0; at < places.length; at++) array[places[at]] += weight * offsets[at];
      });
      shaped.needsUpdate = true;
    }
  };
}

function dispose(scene) {
  scene.removeFromParent();
  scene.traverse(({ geometry, material }) => {
    const textures = Object.values(material ?? {}).filter((value) => value?.isTexture);
    for (const held of [geometry, material, ...textures]) held?.dispose();
  });
}
