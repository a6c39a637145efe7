// Playing and capturing sound with Web Audio.

let playing = 0; // How many sounds are holding the audio session.

export const sleep = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));

export function playAt(destination, buffer, at) {
  const source = new AudioBufferSourceNode(destination.context, { buffer });
  source.connect(destination);
  source.start(at);
  return source;
}

/** The time, on the context's clock, of the sound that is leaving the speakers. */
export function heardTime(context) {
  if (context.state !== "running") return -Infinity;
  const { contextTime, performanceTime } = context.getOutputTimestamp();
  const since = performanceTime ? (performance.now() - performanceTime) / 1000 : 0;
  return Math.min(contextTime + since, context.currentTime);
}

/** Decodes a `Blob` at the context's sample rate. An `AudioBuffer` is returned as it is. */
export async function decoded(sound, context) {
  if (!(sound instanceof Blob)) return sound;
  return context.decodeAudioData(await sound.arrayBuffer()).catch(() => {
    throw new Error(`This browser can't decode ${sound.name ?? "that file"} as sound.`);
  });
}

/** Mixes a buffer's channels into one, at `sampleRate`. */
export async function monoSamples(buffer, sampleRate) {
  const mixer = new OfflineAudioContext(1, Math.ceil((buffer.length * sampleRate) / buffer.sampleRate), sampleRate);
  playAt(mixer.destination, buffer, 0);
  return (await mixer.startRendering()).getChannelData(0);
}

/** Returns a `Blob` or an `AudioBuffer` as mono samples at `sampleRate`, without the aliasing of playing it so. */
export async function resampled(sound, sampleRate) {
  // Browsers resample properly only as they decode, so a buffer is made into a file first.
  const file = sound instanceof Blob ? sound : floatWav(await monoSamples(sound, sound.sampleRate), sound.sampleRate);
  return monoSamples(await decoded(file, new OfflineAudioContext(1, 1, sampleRate)), sampleRate);
}

function floatWav(samples, rate) {
  const size = samples.byteLength;
  const [floatFormat, channels, bytesPerSample] = [3, 1, 4];
  const format = [
    Uint16Array.of(floatFormat, channels),
    Uint32Array.of(rate, bytesPerSample * rate),
    Uint16Array.of(bytesPerSample, 8 * bytesPerSample),
  ];
  const count = (bytes) => Uint32Array.of(bytes);
  return new Blob(["RIFF", count(36 + size), "WAVEfmt ", count(16), ...format, "data", count(size), samples]);
}

/** Passes a `MediaStream`'s samples to `onSamples`, until its tracks stop or `isWanted` returns false. */
export async function capture(media, context, onSamples, isWanted) {
  await context.audioWorklet.addModule(new URL("./capture.js", import.meta.url));
  const source = context.createMediaStreamSource(media);
  const node = new AudioWorkletNode(context, "emoanim-capture", { channelCount: 1, channelCountMode: "explicit" });
  node.port.onmessage = ({ data }) => isWanted() && onSamples(data);
  source.connect(node).connect(context.destination);
  while (media.active && isWanted()) await sleep(0.05); // A track's stop() fires no event.
  node.port.onmessage = null;
  for (const part of [source, node]) part.disconnect();
}

/**
 * Keeps an iPhone's silent switch from muting Web Audio until `played` settles. A "playback" session
 * ends any recording, so a page that may use the microphone, or has chosen its session, is left alone.
 */
export async function ignoreSilentSwitch(played) {
  const session = navigator.audioSession;
  const ended = played.catch(() => {});
  if (!session || (await navigator.permissions.query({ name: "microphone" })).state === "granted") return;
  if (session.type !== "auto" && !playing) return;
  playing++;
  session.type = "playback";
  await ended;
  if (--playing === 0) session.type = "auto";
}
