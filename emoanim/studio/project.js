// The document as plain data, and as a project file: that data in JSON, with its files in base64.

import { BLANK, HOSTS } from "./document.js";
import { byStart, newId, tidy } from "./spans.js";

const FORMAT = "emoanim studio";
const VERSION = 1;

// Each of these tells whether a value is of its kind.
const text = (value) => typeof value === "string";
const flag = (value) => typeof value === "boolean";
const upTo = (most) => (value) => typeof value === "number" && value >= 0 && value <= most;
const time = upTo(Number.MAX_VALUE);
const isObject = (value) => value?.constructor === Object;
const optional = (kind) => (value) => value === null || kind(value);
const absentOr = (kind) => (value) => value === undefined || kind(value);
const listOf = (kind) => (value) => Array.isArray(value) && value.every(kind);
const holding = (kinds) => (value) =>
  isObject(value) && Object.entries(kinds).every(([name, kind]) => kind(value[name]));
const mix = (value) => isObject(value) && Object.values(value).every(upTo(1));
const timed = (value) => Array.isArray(value) && value.length === 3 && text(value[0]) && value.slice(1).every(time);
const span = (value) => holding({ start: time, end: time, strengths: mix })(value) && value.start < value.end;

const FIELDS = {
  sound: optional(holding({ name: text, seconds: time })),
  transcript: optional(holding({ text, words: listOf(timed), phones: listOf(timed), typed: absentOr(text) })),
  avatar: optional(holding({ name: text })),
  host: (value) => text(value) && Object.hasOwn(HOSTS, value),
  model: text,
  seed: (value) => Number.isSafeInteger(value) && value >= 0,
  style: holding(Object.fromEntries(Object.keys(BLANK.style).map((name) => [name, upTo(2)]))),
  spans: (value) => listOf(span)(value) && value.every(({ start }, row) => start >= (value[row - 1]?.end ?? 0)),
  cues: listOf(span),
  isTimelineBorrowed: flag,
  desk: holding({ text, voice: text, words: text, draft: optional(text), brush: mix, cue: text, shapes: listOf(text) }),
};

export const filesOf = (doc) => ({ sound: doc.sound?.file ?? null, avatar: doc.avatar });

/** All of the document but its files' contents and its selection. */
export function toRecord({ selected, ...doc }) {
  const withoutId = ({ id, ...rest }) => rest;
  return {
    format: FORMAT,
    version: VERSION,
    ...doc,
    sound: doc.sound && { name: doc.sound.file.name, seconds: doc.sound.seconds },
    transcript: doc.transcript && withoutId(doc.transcript),
    avatar: doc.avatar && { name: doc.avatar.name },
    spans: doc.spans.map(withoutId),
    cues: doc.cues.map(withoutId),
  };
}

/** `contents` gives a blob or bytes for "sound" and for "avatar". Errors name `source`. */
export function fromRecord(record, contents, source) {
  if (record?.format !== FORMAT) throw new Error(`${source} is not a project of the studio.`);
  if (record.version > VERSION) {
    const versions = `has format version ${record.version}, and this release reads up to ${VERSION}`;
    throw new Error(`${source} ${versions}. Upgrade emoanim.`);
  }
  const damaged = (name) => new Error(`${source} is damaged: "${name}" can't be read.`);
  const doc = { ...BLANK };
  record = { host: "head", ...record }; // A project that names no host was made with the head.
  for (const [name, isOfKind] of Object.entries(FIELDS)) {
    if (!isOfKind((doc[name] = record[name]))) throw damaged(name);
  }
  const file = (name) => {
    const held = contents(name);
    if (!held) throw damaged(name);
    return new File([held], record[name].name);
  };
  const fresh = (span) => tidy({ ...span, id: newId() });
  return {
    ...doc,
    sound: doc.sound && { id: newId(), file: file("sound"), seconds: doc.sound.seconds },
    transcript: doc.transcript && { ...doc.transcript, id: newId() },
    avatar: doc.avatar && file("avatar"),
    spans: doc.spans.map(fresh),
    cues: doc.cues.map(fresh).sort(byStart),
  };
}

export async function toFile(doc) {
  const record = toRecord(doc);
  for (const [name, file] of Object.entries(filesOf(doc))) {
    if (file) record[name].base64 = toBase64(new Uint8Array(await file.arrayBuffer()));
  }
  return new Blob([JSON.stringify(record)], { type: "application/octet-stream" });
}

export async function fromFile(file) {
  const json = await file.text();
  const record = orNull(() => JSON.parse(json));
  if (record === null && json.startsWith(`{"format":"${FORMAT}"`))
    throw new Error(`${file.name} is cut short or damaged.`);
  const contents = (name) => text(record[name].base64) && orNull(() => fromBase64(record[name].base64));
  return fromRecord(record, contents, file.name);
}

export function fromBase64(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

function toBase64(bytes) {
  const [parts, size] = [[], 3 * 4096]; // Three bytes make four characters, so the parts join with no padding.
  for (let at = 0; at < bytes.length; at += size) {
    parts.push(btoa(String.fromCharCode.apply(null, bytes.subarray(at, at + size))));
  }
  return parts.join("");
}

function orNull(read) {
  try {
    return read();
  } catch {
    return null;
  }
}
