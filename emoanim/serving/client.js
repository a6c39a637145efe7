// emoanim's browser client. client.d.ts describes it, and docs/live.md shows its use.

const FPS = 60;
const LEAD_SECONDS = 0.05; // From a sound's arrival to its playing.
const OWN_SOUND_LEAD_SECONDS = 0.15; // The page's own sound waits for its later frames too.
const IDLE_LAG_SECONDS = 0.6; // The most that the idle face may fall behind its newest frame.
const CONNECT_SECONDS = 10; // How long a call waits for a connection.
const MOST_UNSENT_BYTES = 200_000; // On a link that slow, dropping sound beats falling behind.
const CAPTURE = `registerProcessor("emoanim", class extends AudioWorkletProcessor {
  held = [];
  process([[samples = []]]) {
    if (this.held.push(...samples) >= sampleRate / 25) this.port.postMessage(this.held.splice(0));
    return true;
  }
})`;

export class DigitalHuman extends EventTarget {
  state = "connecting";
  emotions = [];
  frame = null;
  context = new AudioContext();
  output = new GainNode(this.context);

  #server;
  #token;
  #query;
  #manner;
  #sentManner = "off"; // It differs while a reply's text is awaited.
  #worklet = null;
  #emotion = null;
  #socket = null;
  #names = null; // Of each column, from the server's first message.
  #stops = new Set(); // What `close` must end.
  #fault = null; // Why there is no connection.

  #utterances = []; // Those that haven't ended, in order.
  #turn = Promise.resolve(); // Settles once the last of them has been sent whole.
  #nextNumber = 0; // The server counts utterances, and so do we.
  #firstWanted = 0; // Messages about earlier ones were under way at an interruption.
  #soundEnds = 0; // On the sound's clock.
  #idleFrames = [];
  #idleTime = 0;
  #tickedAt = 0;

  constructor({ server = new URL("..", import.meta.url), token, idle = "listening", query = {} } = {}) {
    super();
    this.#server = new URL(`${server}`.replace(/^ws/, "http").replace(/\/?$/, "/"), location.href);
    [this.#token, this.#query, this.#manner] = [token, query, idle];
    this.output.connect(this.context.destination);

    const wake = () => this.context.resume(); // A page may play sound only once it has been touched.
    for (const type of ["pointerup", "keydown"]) {
      addEventListener(type, wake, true);
      this.#stops.add(() => removeEventListener(type, wake, true));
    }
    this.#everyFrame(() => this.#tick());
    const timer = setInterval(() => this.#tick(), 100); // A hidden tab has no animation frames.
    this.#stops.add(() => clearInterval(timer));
    this.#stayConnected();
  }

  say(text) {
    const isStream = typeof text !== "string";
    return this.#utter(async (utterance) => {
      if (isStream && this.#manner !== "off") this.#send({ type: "idle", manner: "thinking" });
      for await (const piece of isStream ? text : [text]) {
        if (!utterance.isWanted) break;
        if (typeof piece !== "string") throw new TypeError("say() takes strings. Use a TextDecoderStream for bytes.");
        // Half an emoji is not valid text, and no emoji is spoken anyway.
        this.#send({ type: "text", text: piece.replace(/\p{Surrogate}/gu, "") });
      }
    });
  }

  play(sound) {
    return this.#utter(async (utterance) => {
      const buffer = sound instanceof Blob ? await this.context.decodeAudioData(await sound.arrayBuffer()) : sound;
      const rate = this.context.sampleRate;
      const mixer = new OfflineAudioContext(1, Math.ceil(buffer.duration * rate), rate);
      playAt(mixer.destination, buffer, 0);
      const samples = (await mixer.startRendering()).getChannelData(0);
      if (!utterance.isWanted) return;
      utterance.ownSound = buffer;
      for (let at = 0; at < samples.length; at += rate) this.#sendSound(samples.subarray(at, at + rate));
    });
  }

  mirror(media) {
    return this.#utter(async (utterance) => {
      this.#worklet ??= addWorklet(this.context, CAPTURE);
      await this.#worklet;
      const source = this.context.createMediaStreamSource(media);
      const capture = new AudioWorkletNode(this.context, "emoanim", { channelCount: 1, channelCountMode: "explicit" });
      utterance.isLive = true;
      capture.port.onmessage = ({ data }) => {
        if (utterance.isWanted && this.#socket.bufferedAmount < MOST_UNSENT_BYTES) this.#sendSound(data);
      };
      source.connect(capture).connect(this.context.destination);
      while (media.active && utterance.isWanted) await sleep(0.05); // stop() fires no event.
      capture.port.onmessage = null;
      for (const node of [source, capture]) node.disconnect();
    });
  }

  interrupt() {
    this.#tick();
    this.idle(this.#manner);
    const first = this.#utterances.find(({ number }) => number >= 0);
    if (first) {
      this.#send({ type: "interrupt", utterance: first.number, at: first.nextTime });
      this.#firstWanted = ++this.#nextNumber;
    }
    for (const utterance of [...this.#utterances]) this.#end(utterance, true);
    if (this.#now < this.#soundEnds) this.#idleFrames = []; // They follow an end that is never shown.
    this.#soundEnds = 0;
  }

  feel(emotion) {
    this.#send({ type: "emotion", emotion: (this.#emotion = emotion) });
  }

  cue(cue) {
    this.#send({ type: "cue", cue });
  }

  idle(manner) {
    this.#send({ type: "idle", manner: (this.#manner = manner) });
  }

  drive(avatar) {
    const pose = avatar.expressionManager || avatar.humanoid ? vrmPoser(avatar) : meshPoser(avatar);
    const listener = ({ detail }) => pose(detail);
    this.addEventListener("frame", listener);
    if (this.frame) pose(this.frame);
    return () => this.removeEventListener("frame", listener);
  }

  async show(canvas, url = new URL("v1/head.glb", this.#server)) {
    const { THREE, GLTFLoader } = await import(new URL("static/three.js", this.#server).href);
    const { scene: avatar } = await new GLTFLoader().loadAsync(`${url}`);
    const draw = portrait(THREE, canvas, avatar);
    this.drive(avatar);
    let drawn;
    this.#everyFrame(() => {
      if (this.frame !== drawn) draw();
      drawn = this.frame;
    });
    return avatar;
  }

  close() {
    if (this.state === "closed") return;
    this.interrupt();
    this.#fault ??= new Error("This DigitalHuman has been closed.");
    this.#setState("closed");
    for (const stop of this.#stops) stop();
    this.#socket?.close();
    this.context.close();
  }

  // The connection.

  async #stayConnected() {
    for (let wait = 0.25; this.state !== "closed"; wait = Math.min(2 * wait, 4)) {
      const told = this.#fault?.message;
      const fault = await this.#connect().catch((error) => error);
      if (this.state === "closed") return;
      this.#fault = fault;
      const wasOpen = this.state === "open";
      if (wasOpen) wait = 0.25;
      this.#socket = null;
      for (const utterance of this.#utterances) {
        if (utterance.number === undefined) continue;
        if (!utterance.isWhole) Object.assign(utterance, { isWhole: true, error: fault, isWanted: false });
        utterance.number = -1; // What has arrived still plays.
      }
      this.#setState("connecting");
      // A lost connection is no error while it comes straight back.
      if (!wasOpen && (fault.message !== told || fault.isFinal)) this.#emit("error", fault);
      if (wasOpen) this.#fault = null;
      if (fault.isFinal) return this.close();
      await sleep(wait * (0.5 + Math.random()));
    }
  }

  /** Resolves with the reason once the connection has ended. */
  async #connect() {
    const isRenewable = typeof this.#token === "function";
    const token = (isRenewable ? await this.#token() : this.#token) || "";
    // A page can't read why a socket was refused, but it can read why a request was.
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const answer = await fetch(new URL("v1/info", this.#server), { headers }).catch(() => {
      throw new Error(`Can't reach ${this.#server}. It must be running, with --allow-origin ${location.origin}.`);
    });
    if (!answer.ok) {
      if (answer.status !== 401) return new Error(`The server answered ${answer.status}.`);
      return Object.assign(new Error("The server's token is missing or wrong."), { isFinal: !isRenewable });
    }
    const { limits } = await answer.json();
    if (this.state === "closed") return;

    const format = { fps: FPS, sample_rate: this.context.sampleRate, encoding: "int16", presets: true, visemes: true };
    const url = new URL(`v1/live?${new URLSearchParams({ ...this.#query, ...format, token })}`, this.#server);
    const socket = (this.#socket = new WebSocket(url.href.replace(/^http/, "ws")));
    let refusal;
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      refusal = message.type === "error" ? message.message : undefined;
      if (this.state === "open") this.#receive(message);
      else if (this.state === "connecting" && message.type === "ready") this.#open(message);
    };
    // The server closes a stream that sends nothing.
    const timer = setInterval(() => this.#send({ type: "idle", manner: this.#sentManner }), 400 * limits.idle_seconds);
    const { code } = await new Promise((done) => (socket.onclose = done));
    clearInterval(timer);
    const isFinal = code === 1008 && this.state !== "open"; // The query was refused.
    return Object.assign(new Error(refusal ?? "The connection to the server was lost."), { isFinal });
  }

  #open(ready) {
    [this.#names, this.emotions, this.#fault] = [ready, ready.emotions, null];
    this.#nextNumber = this.#firstWanted = 0;
    this.state = "open";
    if (this.#emotion) this.feel(this.#emotion);
    this.idle(this.#manner);
    this.#emit("state", this.state);
  }

  #send(command) {
    if (command.type === "idle") this.#sentManner = command.manner;
    if (this.state === "open") this.#socket.send(JSON.stringify(command));
  }

  #sendSound(samples) {
    const scaled = Int16Array.from(samples, (value) => 32767 * Math.max(-1, Math.min(1, value)));
    if (this.state === "open") this.#socket.send(scaled);
  }

  #receive(message) {
    if (message.utterance < this.#firstWanted) return;
    const utterance = this.#utterances.find(({ number }) => number !== undefined && number === message.utterance);
    if (message.type === "idle") {
      if (message.times[0] === 0) [this.#idleFrames, this.#idleTime] = [[], 0];
      this.#idleFrames.push(...framesOf(message));
    } else if (message.type === "warning") {
      this.#emit("warning", message.message);
    } else if (message.type === "error") {
      if (utterance) utterance.error ??= new Error(message.message);
      else this.#emit("error", new Error(message.message));
    } else if (utterance) {
      this.#receivePart(utterance, message);
    }
  }

  #receivePart(utterance, message) {
    if (message.type === "words") utterance.words.push(...message.words);
    if (message.type === "finished") utterance.isWhole = true;
    if (message.type === "sound") {
      const bytes = Uint8Array.from(atob(message.samples), (letter) => letter.charCodeAt(0));
      const samples = Float32Array.from(new Int16Array(bytes.buffer), (value) => value / 32768);
      const buffer = new AudioBuffer({ length: samples.length, sampleRate: this.context.sampleRate });
      buffer.copyToChannel(samples, 0);
      this.#schedule(utterance, buffer, message.start, LEAD_SECONDS);
    }
    if (message.type === "frames") {
      utterance.frames.push(...framesOf(message));
      this.#idleFrames = [];
      if (utterance.ownSound) this.#schedule(utterance, utterance.ownSound, 0, OWN_SOUND_LEAD_SECONDS);
      utterance.ownSound = null;
    }
  }

  // Utterances, and the clock.

  /** Runs `send` once the utterances before it have been sent, and resolves when it has played. */
  #utter(send) {
    const utterance = { frames: [], words: [], sounds: [], heard: [], nextTime: 0, isWanted: true };
    const played = new Promise((resolve, reject) => Object.assign(utterance, { resolve, reject }));
    const ended = played.catch(() => {});
    this.#utterances.push(utterance);
    if (this.state !== "closed") this.context.resume();
    const run = async () => {
      const deadline = performance.now() + 1000 * CONNECT_SECONDS;
      while (this.state === "connecting" && utterance.isWanted && performance.now() < deadline) await sleep(0.02);
      if (!utterance.isWanted) return;
      if (this.state !== "open") {
        utterance.error = this.#fault ?? new Error("There is no connection to the server.");
        return this.#end(utterance, false);
      }
      utterance.number = this.#nextNumber;
      await send(utterance).catch((error) => (utterance.error ??= error));
      if (!utterance.isWanted) return;
      this.#send({ type: "finish" });
      this.#nextNumber++;
      this.idle(this.#manner);
    };
    // A source that never yields again mustn't hold up what is said after an interruption.
    this.#turn = this.#turn.then(() => Promise.race([run(), ended]));
    return played;
  }

  /** Plays `buffer` after what is already playing. It starts `start` seconds into its utterance. */
  #schedule(utterance, buffer, start, lead) {
    const { currentTime, sampleRate } = this.context;
    const follows = this.#soundEnds > currentTime + 0.01;
    const at = follows ? this.#soundEnds : Math.ceil((currentTime + lead) * sampleRate) / sampleRate;
    this.#soundEnds = at + buffer.duration;
    utterance.sounds.push({ at, start, seconds: buffer.duration, source: playAt(this.output, buffer, at) });
  }

  /** The time on the sound's clock of what is leaving the speakers. */
  get #now() {
    if (this.context.state !== "running") return -Infinity;
    const { contextTime, performanceTime } = this.context.getOutputTimestamp();
    const since = performanceTime ? (performance.now() - performanceTime) / 1000 : 0;
    return Math.min(contextTime + since, this.context.currentTime);
  }

  #tick() {
    const elapsed = (performance.now() - this.#tickedAt) / 1000;
    this.#tickedAt = performance.now();
    const now = this.#now;
    for (const utterance of [...this.#utterances]) {
      const last = utterance.sounds.at(-1);
      const sound = utterance.sounds.findLast(({ at }) => at <= now);
      if (utterance.isLive) this.#advance(utterance, Infinity);
      else if (sound) this.#advance(utterance, sound.start + Math.min(now - sound.at, sound.seconds));
      if (!utterance.isWhole || (last && now < last.at + last.seconds)) break;
      this.#end(utterance, false);
    }
    if (this.context.state === "running" && now < this.#soundEnds) return;
    const newest = this.#idleFrames.at(-1)?.time ?? 0;
    this.#idleTime = Math.max(Math.min(this.#idleTime + elapsed, newest), newest - IDLE_LAG_SECONDS);
    this.#showLast(takeUntil(this.#idleFrames, "time", this.#idleTime), true);
  }

  #advance(utterance, time) {
    const due = takeUntil(utterance.frames, "time", time + 0.5 / FPS);
    if (due.length) utterance.nextTime = due.at(-1).time + 1 / FPS;
    const words = takeUntil(utterance.words, "start", time);
    utterance.heard.push(...words);
    this.#showLast(due, false);
    for (const word of words) this.#emit("word", word);
  }

  #showLast(frames, isIdle) {
    if (!frames.length) return;
    const { time, message, row } = frames.at(-1);
    const named = (names, rows) => Object.fromEntries(names.map((name, column) => [name, rows[row][column]]));
    this.frame = {
      time,
      isIdle,
      weights: named(this.#names.names, message.frames),
      presets: named(this.#names.presets, message.presets),
      visemes: named(this.#names.visemes, message.visemes),
      head: message.head?.[row] ?? [0, 0, 0],
    };
    this.#emit("frame", this.frame);
  }

  #end(utterance, interrupted) {
    utterance.isWanted = false;
    this.#utterances = this.#utterances.filter((other) => other !== utterance);
    for (const { source } of utterance.sounds) source.stop();
    const error = utterance.error ?? (this.#fault?.isFinal && this.#fault);
    if (error) utterance.reject(error);
    else utterance.resolve({ heard: caption(utterance.heard), interrupted });
  }

  #everyFrame(work) {
    const step = () => {
      if (this.state === "closed") return;
      requestAnimationFrame(step);
      work();
    };
    requestAnimationFrame(step);
  }

  #setState(state) {
    if (state !== this.state) this.#emit("state", (this.state = state));
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

/** Joins words as they were written: with spaces, except beside Chinese. */
export function caption(words) {
  const chinese = "[\\p{Script=Han}\\u3000-\\u303f\\uff00-\\uffef]";
  return words.map(({ word }) => word).join(" ").replace(new RegExp(`(?<=${chinese}) | (?=${chinese})`, "gu"), "");
}

const sleep = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));
const framesOf = (message) => message.times.map((time, row) => ({ time, message, row }));

function takeUntil(items, key, time) {
  const later = items.findIndex((item) => item[key] > time);
  return items.splice(0, later < 0 ? items.length : later);
}

function playAt(destination, buffer, at) {
  const source = new AudioBufferSourceNode(destination.context, { buffer });
  source.connect(destination);
  source.start(at);
  return source;
}

async function addWorklet(context, code) {
  const url = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
  await context.audioWorklet.addModule(url).finally(() => URL.revokeObjectURL(url));
}

// Avatars. These use the classes of the objects that they are given, so any copy of three.js works.

const RADIANS = Math.PI / 180;
const FULL_LOOK_DEGREES = 35;
const NECK = [0, -0.08, -0.08]; // A head with no skeleton turns about this, from between its eyes.
const TURNERS = new WeakMap(); // So that an avatar that is driven again keeps its resting pose.

/** Letters alone, with a side written in full: "mouthSmile_L" is "mouthsmileleft". */
function folded(name) {
  const sided = name.replace(/[_.\- ]l$/i, "left").replace(/[_.\- ]r$/i, "right");
  return sided.toLowerCase().replace(/[^a-z]/g, "");
}

const headBone = (root) => root.getObjectsByProperty("isBone", true).find(({ name }) => folded(name).endsWith("head"));

/** Returns a function that turns `node` by a yaw, pitch and roll about the resting axes of `root`. */
function turner(node, root) {
  const rest = node.quaternion.clone();
  const axes = rest.clone().identity();
  for (let part = node; part !== root; part = part.parent) axes.premultiply(part.quaternion);
  const [angles, turn] = [node.rotation.clone(), rest.clone()];
  return ([yaw, pitch, roll]) => {
    turn.setFromEuler(angles.set(pitch * RADIANS, yaw * RADIANS, roll * RADIANS, "YXZ"));
    node.quaternion.copy(rest).multiply(axes.clone().invert()).multiply(turn).multiply(axes);
  };
}

/** Returns a function that turns the children of `root`, which stays where the page put it. */
function wholeTurner(root) {
  const neck = new root.constructor();
  const parts = [...root.children];
  neck.position.set(...NECK);
  for (const part of parts) part.position.sub(neck.position);
  root.add(neck.add(...parts));
  return turner(neck, neck);
}

function meshPoser(root) {
  const targets = [];
  root.traverse(({ morphTargetDictionary: indices = {}, morphTargetInfluences: values }) => {
    for (const [name, index] of Object.entries(indices)) targets.push({ name: folded(name), values, index });
  });
  if (!targets.length) throw new Error("The avatar has no morph targets.");
  const bone = headBone(root);
  if (!TURNERS.has(root)) TURNERS.set(root, bone ? turner(bone, root) : root.isGroup ? wholeTurner(root) : null);
  const turn = TURNERS.get(root);
  let binds;
  return (frame) => {
    binds ??= meshBinds(targets, frame);
    for (const { values, index, kind, key } of binds) values[index] = frame[kind][key];
    turn?.(frame.head);
  };
}

/** ARKit's shapes where the avatar has them, and Oculus's visemes if it has no jaw. */
function meshBinds(targets, frame) {
  const known = Object.keys(frame.weights).map((key) => ({ ending: folded(key), kind: "weights", key }));
  if (!targets.some(({ name }) => name.endsWith("jawopen"))) {
    known.push(...Object.keys(frame.visemes).map((key) => ({ ending: folded(`viseme${key}`), kind: "visemes", key })));
  }
  return targets.flatMap((target) => {
    const found = known.find(({ ending }) => target.name.endsWith(ending));
    return found ? [{ ...target, ...found }] : [];
  });
}

function vrmPoser(vrm) {
  const expressions = vrm.expressionManager;
  const own = new Map(Object.keys(expressions?.expressionMap ?? {}).map((name) => [folded(name), name]));
  const has = (name) => expressions?.getExpression(own.get(folded(name)))?.binds.length > 0;
  const set = (name, value) => expressions?.setValue(own.get(folded(name)), value);
  const isPerfectSync = has("jawOpen");
  const winks = has("blinkLeft") && has("blinkRight");
  const head = vrm.humanoid.getNormalizedBoneNode("head");
  const facing = vrm.meta.metaVersion === "0" ? -1 : 1; // Version 0 faces -Z.
  return ({ weights, presets, head: [yaw, pitch, roll] }) => {
    const skipped = winks ? /^(blink|look.*)$/ : /^(blink.+|look.*)$/;
    for (const [name, value] of Object.entries(isPerfectSync ? weights : presets)) {
      if (!skipped.test(name)) set(name, value);
    }
    head.rotation.set(facing * pitch * RADIANS, yaw * RADIANS, facing * roll * RADIANS, "YXZ");
    if (vrm.lookAt && !vrm.lookAt.target && !(isPerfectSync && has("eyeLookUpLeft"))) {
      vrm.lookAt.yaw = FULL_LOOK_DEGREES * (presets.lookLeft - presets.lookRight);
      vrm.lookAt.pitch = FULL_LOOK_DEGREES * (presets.lookDown - presets.lookUp);
    }
  };
}

/** Lights and frames the avatar's head, and returns a function that draws it. */
function portrait(THREE, canvas, avatar) {
  const light = new THREE.DirectionalLight("#fff5ea", 2.3);
  light.position.set(-0.45, 0.5, 0.8);
  const scene = new THREE.Scene().add(avatar, light, new THREE.HemisphereLight("#fff4ec", "#40302c", 1));
  avatar.updateMatrixWorld(true);
  avatar.traverse((part) => {
    part.frustumCulled = false; // A skinned mesh's bounds don't follow its bones.
    // Nothing casts a shadow here, so these would glow inside the mouth.
    part.material?.color?.multiplyScalar({ teeth: 0.6, tongue: 0.3 }[part.material.name] ?? 1);
  });
  const box = new THREE.Box3().setFromObject(avatar);
  const bone = headBone(avatar)?.getWorldPosition(new THREE.Vector3());
  const height = bone ? 1.6 * (box.max.y - bone.y) : 0.65 * (box.max.y - box.min.y); // No shoulders.
  const { x, z } = bone ?? box.getCenter(new THREE.Vector3());
  const camera = new THREE.PerspectiveCamera(16, 1, height / 10, 100 * height);
  camera.position.set(x, box.max.y - 0.47 * height, z + 4.2 * height);
  const renderer = new THREE.WebGLRenderer({ canvas, antialias: true, alpha: true });
  return () => {
    camera.aspect = canvas.width / canvas.height;
    camera.updateProjectionMatrix();
    renderer.setViewport(0, 0, canvas.width, canvas.height);
    renderer.render(scene, camera);
  };
}
