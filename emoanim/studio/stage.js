// The avatar in 3D. The server says where its face is and which morph targets follow what.

import { controlsOf, dot } from "./rig.js";
import { GLTFLoader, OrbitControls, THREE } from "./three.js";

// Nothing casts a shadow here, so these would glow inside the mouth.
const IN_MOUTH = { teeth: 0.6, tongue: 0.3 };
const CONSONANTS = [1, 10]; // Where they are among Oculus's visemes.

export class Stage {
  #scene = new THREE.Scene();
  #camera = new THREE.PerspectiveCamera(16, 1, 0.05, 20);
  #avatar = null;
  #frame = null;
  #isStale = true;

  constructor(canvas) {
    this.renderer = new THREE.WebGLRenderer({ canvas, antialias: !isDrawnInSoftware(), alpha: true });
    this.renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
    this.#scene.add(new THREE.HemisphereLight("#fff4ec", "#40302c", 0.8));
    for (const [colour, power, ...place] of [
      ["#fff5ea", 2.3, -0.45, 0.5, 0.8],
      ["#dfe8ff", 0.5, 0.7, 0, 0.7],
      ["#9cc4ff", 1.6, 0.8, 0.35, -0.7],
    ]) {
      const light = new THREE.DirectionalLight(colour, power);
      light.position.set(...place);
      this.#scene.add(light);
    }
    this.controls = new OrbitControls(this.#camera, canvas);
    Object.assign(this.controls, { minDistance: 0.4, maxDistance: 9 });
    this.controls.addEventListener("change", () => (this.#isStale = true));
    new ResizeObserver(() => {
      this.renderer.setSize(canvas.clientWidth, canvas.clientHeight, false);
      this.#camera.aspect = canvas.clientWidth / canvas.clientHeight;
      this.#camera.updateProjectionMatrix();
      this.#isStale = true;
    }).observe(canvas);
  }

  async load(file, rig) {
    const avatar = await Avatar.read(file, rig);
    this.#avatar?.dispose();
    this.#avatar = avatar;
    this.#scene.add(avatar.root);
    this.controls.target.set(0, rig.centre, 0);
    this.#camera.position.set(0, rig.centre, 3.8 * rig.span);
    this.controls.update();
    this.#isStale = true;
  }

  /** Shows frame `index` of the server's curves. Nothing is drawn unless something has changed. */
  show(curves, index) {
    const frame = curves?.frames[index];
    if (frame === this.#frame && !this.#isStale) return;
    if (frame) {
      const values = [...frame, ...curves.presets[index], ...curves.visemes[index].slice(...CONSONANTS)];
      this.#avatar?.pose(values, curves.head?.[index] ?? [0, 0, 0]);
    }
    this.#frame = frame;
    this.#isStale = false;
    this.renderer.render(this.#scene, this.#camera);
  }
}

/** With no GPU, antialiasing would double the time that a frame takes. */
function isDrawnInSoftware() {
  const gl = document.createElement("canvas").getContext("webgl2");
  const name = gl?.getParameter(gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
  gl?.getExtension("WEBGL_lose_context")?.loseContext();
  return /swiftshader|llvmpipe|basic render/i.test(name);
}

/**
 * Returns a function that shapes `mesh` by the weights of its morph targets. It visits only the numbers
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
  return (weights) => {
    for (const { rest, targets, shaped } of parts) {
      const { array } = shaped;
      array.set(rest);
      targets.forEach(({ places, offsets }, target) => {
        const weight = weights[target];
        if (weight) for (let at = 0; at < places.length; at++) array[places[at]] += weight * offsets[at];
      });
      shaped.needsUpdate = true;
    }
  };
}

/** Returns a function that turns `node` by a yaw, pitch and roll about the resting world's axes. */
function turner(node) {
  const rest = node.quaternion.clone();
  const axes = node.parent?.getWorldQuaternion(new THREE.Quaternion()) ?? new THREE.Quaternion();
  return (degrees) => {
    const [yaw, pitch, roll] = degrees.map(THREE.MathUtils.degToRad);
    const turn = new THREE.Quaternion().setFromEuler(new THREE.Euler(pitch, yaw, roll, "YXZ"));
    node.quaternion.copy(axes).invert().multiply(turn).multiply(axes).multiply(rest);
  };
}

class Avatar {
  root = new THREE.Group();
  #morphs = [];

  static async read(file, rig) {
    const plain = rig.file ? await fetch(`data:model/gltf-binary;base64,${rig.file}`) : file;
    // KTX2 needs a decoder, so a stand-in loader leaves those textures out.
    const loader = new GLTFLoader().setKTX2Loader({ load: (url, done, progress, fail) => fail() });
    const { scene, parser } = await loader.parseAsync(await plain.arrayBuffer(), "");
    return new Avatar(scene, await parser.getDependencies("node"), rig);
  }

  constructor(scene, nodes, rig) {
    scene.rotation.y = rig.isTurned ? Math.PI : 0;
    scene.scale.setScalar(1 / rig.scale);
    scene.position.set(...rig.origin.map((value, axis) => -value / rig.scale - rig.pivot[axis]));
    this.root.position.set(...rig.pivot);
    this.root.add(scene).updateMatrixWorld(true);
    scene.traverse((part) => {
      part.frustumCulled = false; // A skinned mesh's bounds don't follow its bones.
      part.material?.color?.multiplyScalar(IN_MOUTH[part.material.name] ?? 1);
    });
    for (const { index, rest, binds } of rig.nodes) {
      // A node with several primitives is a group of meshes.
      const parts = nodes[index].isMesh ? [nodes[index]] : nodes[index].children;
      const own = parts.filter((part) => part === nodes[index] || !nodes.includes(part));
      for (const mesh of own.filter((part) => part.morphTargetInfluences)) {
        this.#morphs.push({ weights: mesh.morphTargetInfluences, shape: morpher(mesh), rest, binds });
      }
    }
    this.rules = rig.rules;
    this.turnHead = turner(nodes[rig.head] ?? this.root);
    this.bones = rig.bones.map(({ index, turns }) => ({ turn: turner(nodes[index]), turns }));
  }

  pose(values, degrees) {
    const controls = controlsOf(values, this.rules);
    for (const { weights, shape, rest, binds } of this.#morphs) {
      Object.assign(weights, rest);
      for (const [control, target, gain] of binds) weights[target] += gain * controls[control];
      shape(weights);
    }
    this.turnHead(degrees);
    for (const { turn, turns } of this.bones) turn(turns.map((angles) => dot(angles, controls)));
  }

  dispose() {
    this.root.removeFromParent();
    this.root.traverse(({ geometry, material }) => {
      const textures = Object.values(material ?? {}).filter((value) => value?.isTexture);
      for (const held of [geometry, material, ...textures]) held?.dispose();
    });
  }
}
