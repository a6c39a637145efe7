// The document, which is all of a user's work, and the edits that can be made to it.
// An edit is a function from one document to the next. Neither is ever changed in place.

import { asText, byStart, level, painted, tidy } from "./spans.js";

export const HOSTS = { woman: "The woman", man: "The man", head: "The bare head" };

export const BLANK = {
  sound: null, // { id, file, seconds }
  transcript: null, // { id, typed, text, words, phones }. `text` has no tags, and a word or phone is [name, start, end].
  avatar: null, // A file, or null for the host.
  host: "woman", // One of HOSTS.
  model: "", // The server's own.
  seed: 0,
  style: { lips: 1, expression: 1, acting: 1, head: 1, brows: 1, gaze: 1, blinks: 1 },
  spans: [], // Of emotions: in order, and apart.
  cues: [], // In order. These may overlap.
  isTimelineBorrowed: false, // It came with the sound, and has not been edited since.
  selected: null, // The id of a span or a cue.
  // What is typed or chosen, and changes no frame. Undo leaves it alone, unless it brings back another sound.
  desk: {
    text: "",
    voice: "",
    words: "",
    draft: null, // A typed timeline that has not been applied.
    brush: { happy: 1 },
    cue: "nod",
    shapes: ["jawOpen", "mouthSmileLeft", "browInnerUp"],
  },
};

export const timelineText = (doc, between) => asText([...doc.spans, ...doc.cues], between);

/** The sound's end, rounded up so that a span which ends there still holds its emotion. */
export const soundEnd = (doc) => Math.ceil((doc.sound?.seconds ?? 1) * 100 - 1e-6) / 100;

/** Writes a transcript as Whisper's JSON, so that the server keeps its times. */
export function transcriptFile({ text, words, phones }, withPhones = true) {
  const timed = words.map(([word, start, end]) => ({ word, start, end }));
  return new File([JSON.stringify({ text, words: timed, phones: withPhones ? phones : [] })], "transcript.json");
}

/** Tells whether the transcript's box holds other words than those that the face uses. */
export const hasUnusedWords = (doc) =>
  doc.desk.words.trim() !== (doc.transcript?.typed ?? doc.transcript?.text ?? "").trim();

/** The selected span and its lane, "spans" or "cues", or else an empty object. */
export function selection(doc) {
  for (const lane of ["spans", "cues"]) {
    const span = doc[lane].find(({ id }) => id === doc.selected);
    if (span) return { lane, span };
  }
  return {};
}

/** Tells whether two documents differ in nothing that Undo should bring back. */
export function isSameWork(first, second) {
  const isSame = (name) => first[name] === second[name];
  const isSameLane = (lane) => isSame(lane) || asText(first[lane]) === asText(second[lane]);
  return (
    ["sound", "transcript", "avatar", "host", "model", "seed"].every(isSame) &&
    Object.keys(first.style).every((name) => first.style[name] === second.style[name]) &&
    ["spans", "cues"].every(isSameLane)
  );
}

// Edits

export const set = (fields) => (doc) => ({ ...doc, ...fields });
export const setDesk = (fields) => (doc) => ({ ...doc, desk: { ...doc.desk, ...fields } });
export const setStyle = (fields) => (doc) => ({ ...doc, style: { ...doc.style, ...fields } });
export const select = (id) => (doc) => ({ ...doc, selected: selection({ ...doc, selected: id }).span ? id : null });
export const inTurn =
  (...edits) =>
  (doc) =>
    edits.reduce((next, edit) => edit(next), doc);

/** Lays a span in a lane, in place of any with its id, and selects it. */
export function put(lane, rough) {
  const span = tidy(rough);
  const edit = (doc) => {
    const others = doc[lane].filter(({ id }) => id !== span.id);
    const laid = lane === "cues" ? [...others, span].sort(byStart) : painted(others, span);
    return withLanes(doc, { [lane]: laid }, span.id);
  };
  return Object.assign(span.end > span.start ? edit : (doc) => doc, { painted: span.id });
}

export const remove = (lane, id) => (doc) => withLanes(doc, { [lane]: doc[lane].filter((span) => span.id !== id) });

/** Replaces the `spans`, the `cues` or both. None is cut to fit the sound. */
export const setTimeline =
  ({ spans, cues }) =>
  (doc) => {
    const lasting = (list) =>
      list
        .map(tidy)
        .filter(({ start, end }) => end > start)
        .sort(byStart);
    const lanes = {
      spans: spans ? lasting(spans).filter(({ strengths }) => level(strengths)) : doc.spans,
      cues: cues ? lasting(cues) : doc.cues,
    };
    return withLanes(doc, lanes);
  };

export const clear = setTimeline({ spans: [], cues: [] });

/** A sound that brings no `timeline` keeps the user's own, but not one that came with the last sound. */
export const setSound =
  (sound, timeline = null, transcript = null) =>
  (doc) => {
    const isReplaced = timeline !== null || doc.isTimelineBorrowed;
    const next = isReplaced ? inTurn(clear, setTimeline(timeline ?? {}))(doc) : doc;
    return { ...next, sound, transcript, isTimelineBorrowed: isReplaced };
  };

function withLanes(doc, lanes, selected = doc.selected) {
  return select(selected)({ ...doc, ...lanes, isTimelineBorrowed: false });
}
