// Reads times and timelines of emotions, in the main text forms of timeline/text.py.

const TIME = String.raw`(?:\d+:){0,2}(?:\d+\.?\d*|\.\d+)(?: ?m?s\b)?`;
const MIX = String.raw`(?<mix>\p{L}.*?)`;
const FORMS = [`(?<start>${TIME}) ?- ?(?<end>${TIME}) ${MIX}`, `${MIX}(?<!:) (?<length>${TIME})`, MIX].map(
  (form) => new RegExp(`^${form}$`, "iu"),
);
const PART = /^(?<name>\p{L}[^:\d]*?)(?: ?: ?(?<strength>\d+\.?\d*|\.\d+) ?(?<percent>%)?)?$/u;
const MOST_ENTRY_CHARACTERS = 300;

const plain = (text) => text.normalize("NFKC").replace(/\p{Dash}/gu, "-");
const folded = (name) => name.toLowerCase().replace(/[\s_-]/g, "");

/** Returns the seconds of "62.5", "62,5", "62.5s", "500ms" or "1:02.5", or NaN for anything else. */
export function readTime(typed) {
  const text = plain(typed).trim().replace(",", ".");
  if (!new RegExp(`^${TIME}$`, "i").test(text)) return NaN;
  const seconds = text.split(":").reduce((sum, part) => 60 * sum + parseFloat(part), 0);
  return /ms$/i.test(text) ? seconds / 1000 : seconds;
}

/** A model's emotions, by their names and synonyms. */
export class Vocabulary {
  #meanings = new Map();

  constructor(emotions, synonyms) {
    this.emotions = ["neutral", ...emotions];
    for (const name of this.emotions) for (const word of synonyms[name] ?? []) this.#meanings.set(folded(word), name);
    for (const name of this.emotions) this.#meanings.set(folded(name), name);
  }

  /** Returns the strengths of text like "happy:0.6+surprised". Neutral has none. */
  readMix(text) {
    const strengths = {};
    for (const part of plain(text).split("+")) {
      const { name, strength = 1, percent } = part.trim().match(PART)?.groups ?? {};
      if (!name) throw unreadable(text);
      const [emotion, value] = [this.#meanings.get(folded(name)), strength / (percent ? 100 : 1)];
      if (!emotion) {
        const known = `The model knows ${this.emotions.join(", ")}.`;
        throw new Error(`"${name}" is no emotion, and cues such as nod need a server. ${known}`);
      }
      if (value > 1) throw new Error(`The strength in "${text}" must be from 0 to 1.`);
      if (emotion in strengths) throw new Error(`"${text}" names ${emotion} twice.`);
      if (emotion !== "neutral") strengths[emotion] = value;
    }
    return strengths;
  }
}

/** Returns the ordered spans of a `Timeline` of index.d.ts, for a sound of `seconds`. */
export function readTimeline(timeline, vocabulary, seconds) {
  const entries = typeof timeline === "string" ? entriesOf(timeline) : timeline.map(entryOfRow);
  const bare = entries.filter(({ start, length }) => start === undefined && length === undefined);
  if (bare.length && bare.length < entries.length)
    throw new Error(`"${bare[0].text}" needs a time, as the others have.`);
  if (bare.length > 1 && seconds === Infinity) throw new Error("Names with no times need the sound's length.");

  let last = 0;
  const spans = entries.map(({ text, mix, start = last, length = seconds / bare.length, end = start + length }) => {
    if (!(start >= 0 && end > start) && !bare.length) throw new Error(`"${text}" must end after it starts.`);
    last = end;
    return { text, start, end, strengths: vocabulary.readMix(mix) };
  });
  spans.sort((first, second) => first.start - second.start);
  spans.forEach(({ text, start }, row) => {
    if (start < spans[row - 1]?.end - 1e-6) throw new Error(`"${spans[row - 1].text}" and "${text}" overlap.`);
  });
  return spans.map(({ text, ...span }) => span);
}

function entriesOf(timeline) {
  const pieces = plain(timeline)
    .replace(/#.*/g, "")
    .split(/[,;、\r\n]/);
  const texts = pieces.map((piece) => piece.trim().replace(/\s+/g, " ")).filter(Boolean);
  return texts.map((text) => {
    const match = text.length <= MOST_ENTRY_CHARACTERS && FORMS.map((form) => text.match(form)).find(Boolean);
    if (!match) throw unreadable(text);
    const { mix, start, end, length } = match.groups;
    if (!start) return { text, mix, length: length && readTime(length) };
    const unit = /[s:]/i.test(start) ? "" : (end.match(/ms$/i) ?? ""); // As in "500-900ms".
    return { text, mix, start: readTime(start + unit), end: readTime(end) };
  });
}

function entryOfRow(row) {
  const { start, end, emotion, ...rest } = row;
  const text = JSON.stringify(row);
  if (typeof start !== "number" || typeof end !== "number" || typeof emotion !== "string" || Object.keys(rest).length) {
    throw new Error(`${text} must be like {"start": 0, "end": 1, "emotion": "happy:0.5"}.`);
  }
  return { text, mix: emotion, start, end };
}

const unreadable = (text) =>
  new Error(`Can't read "${text.slice(0, 60)}". Write it like "0-1.5 happy", "happy 1.5s" or "happy:0.6+sad".`);
