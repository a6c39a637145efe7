// Bringing things into the document. The server reads each first, so a bad file changes nothing.

import { asset, json, withQuery } from "./api.js";
import { BLANK, inTurn, isSameWork, set, setDesk, setSound, setTimeline, transcriptFile } from "./document.js";
import { fromBase64, fromFile } from "./project.js";
import { newId } from "./spans.js";
import { takeOf, withTake } from "./takes.js";
import { act, cancel, settled } from "./tasks.js";

const EXAMPLE_WORDS =
  "Good morning, and welcome back! Wait, you bought me a puppy? He's wearing my blue boots! But now he has to move away.";
const EXAMPLE_SPANS = [
  [0, 2.4, "happy"],
  [2.4, 4.7, "surprised"],
  [4.7, 6.8, "laughing"],
  [6.8, 8.94, "sad"],
];
const EXAMPLE_FILE = "example.ogg";
const rigs = new WeakMap();

export const isExample = (doc) => doc.isTimelineBorrowed && doc.sound?.file.name === EXAMPLE_FILE;

/** Tells whether a document holds nothing of the user's: it is blank or the example, with nothing typed or changed. */
export function isUntouched(doc) {
  const { text, words, draft } = doc.desk;
  const bare = isExample(doc) ? { ...doc, sound: null, spans: [] } : doc;
  return isSameWork(bare, BLANK) && !text && draft === null && ["", EXAMPLE_WORDS].includes(words);
}

/** How the server says that an avatar should be driven. It is a file, or the name of a host. */
export async function rigOf(avatar, task) {
  if (typeof avatar === "string") return json(withQuery("studio/rig", { host: avatar }), {}, task);
  if (!rigs.has(avatar)) rigs.set(avatar, await json("studio/rig", { avatar }, task));
  return rigs.get(avatar);
}

export class Opener {
  constructor(store, server) {
    Object.assign(this, { store, server });
  }

  example() {
    return this.#replaceSound("Opening the example…", async (task) => {
      const { emotions } = this.server.modelOf(this.store.doc);
      const known = EXAMPLE_SPANS.filter(([, , name]) => emotions.includes(name));
      const spans = known.map(([start, end, name]) => ({ start, end, strengths: { [name]: 1 } }));
      const sound = await soundOf(await asset(EXAMPLE_FILE, task), task);
      return inTurn(setSound(sound, { spans }), setDesk({ words: EXAMPLE_WORDS }));
    });
  }

  sound(file) {
    return this.#replaceSound(`Opening ${file.name}…`, async (task) => {
      const sound = await soundOf(await this.#copy(file), task);
      const isStale = this.store.doc.desk.words === EXAMPLE_WORDS;
      return inTurn(setSound(sound), setDesk(isStale ? { words: "" } : {}));
    });
  }

  /** `onSpoken` gets the new sound. */
  speech(text, speed, onSpoken) {
    return this.#replaceSound("Speaking…", async (task) => {
      const { model, desk, avatar, host } = this.store.doc;
      const path = withQuery("studio/sound", { model, voice: desk.voice });
      const fields = { text, speed, avatar: avatar ? null : host };
      const { wav, transcript: timed, ...timeline } = await json(path, fields, task);
      const name =
        text
          .replace(/\[.*?\]/g, " ")
          .match(/[\p{L}\p{M}\p{N}']+/gu)
          ?.join(" ")
          .slice(0, 40)
          .trim() || "speech";
      const sound = await soundOf(new File([fromBase64(wav)], `${name}.wav`), task);
      const transcript = timed && { ...timed, id: newId() };
      onSpoken(sound);
      return inTurn(setSound(sound, timeline, transcript), setDesk({ words: transcript?.text ?? "" }));
    });
  }

  project(file) {
    return this.kept(file.name, () => {
      this.#checkSize(file, 3); // It holds a sound and an avatar, which base64 makes a third larger.
      return fromFile(file);
    });
  }

  /** Replaces the whole document with the one that `read` resolves to. */
  kept(name, read) {
    for (const slot of ["timeline", "transcript", "avatar"]) cancel(slot);
    return act("sound", `Opening ${name}…`, async (task) => {
      const doc = await read();
      if (doc.sound) await takeOf(doc.sound.file, task);
      if (doc.avatar) await rigOf(doc.avatar, task);
      task.check();
      this.store.change(() => doc);
    });
  }

  host(host) {
    cancel("avatar");
    this.store.change(set({ avatar: null, host }));
  }

  avatar(file) {
    return act("avatar", `Opening ${file.name}…`, async (task) => {
      const avatar = await this.#copy(file);
      (await rigOf(avatar, task)).notes.forEach(task.warn);
      task.check();
      this.store.change(set({ avatar }));
    });
  }

  /** Reads a file, or the draft that was begun at `mark`. A draft stays in its box until it is applied. */
  timeline(timeline, mark = this.store.mark) {
    return act("timeline", "Reading the timeline…", async (task) => {
      const read = timeline.trim?.() === "" ? { spans: [], cues: [] } : await this.#lanes(timeline, task);
      const isTypedOn = typeof timeline === "string" && this.store.doc.desk.draft !== timeline;
      this.store.change(inTurn(this.store.beneath(mark, setTimeline(read)), setDesk(isTypedOn ? {} : { draft: null })));
    });
  }

  proposal() {
    const { mark } = this.store;
    return act("timeline", "Listening…", async (task) => {
      const { spans } = await this.#lanes("auto", task);
      if (spans.length) this.store.change(this.store.beneath(mark, setTimeline({ spans })));
      else task.warn("No emotion was clear in the words or the voice, so the timeline is as it was.");
    });
  }

  /** `words` are text or a file. Tags among them replace the emotions, the cues or both. */
  transcript(words) {
    const { mark } = this.store;
    return act("transcript", "Finding the words…", async (task) => {
      if (words.trim?.() === "") return this.store.change(set({ transcript: null }));
      const { transcript, spans, cues } = await this.#ofTheSound(task, (sound) => this.#aligned(sound, words, task));
      const tagged = { spans: spans.length ? spans : null, cues: cues.length ? cues : null };
      const edits =
        words instanceof File
          ? [set({ transcript }), setDesk({ words: transcript.text })]
          : [set({ transcript: { ...transcript, typed: words } })];
      if (tagged.spans || tagged.cues) edits.push(this.store.beneath(mark, setTimeline(tagged)));
      this.store.change(inTurn(...edits));
    });
  }

  #replaceSound(label, makeEdit) {
    const { mark } = this.store;
    return act("sound", label, async (task) => {
      const edit = await makeEdit(task);
      task.check();
      this.store.change(this.store.beneath(mark, edit));
    });
  }

  /** Asks about the sound that is on its way, if there is one, and again if it is replaced meanwhile. */
  async #ofTheSound(task, ask) {
    for (;;) {
      await settled("sound");
      const { sound } = this.store.doc;
      if (!sound) throw new Error("Open a sound first.");
      const answer = await ask(sound);
      task.check();
      if (sound === this.store.doc.sound) return answer;
    }
  }

  #lanes(timeline, task) {
    return this.#ofTheSound(task, (sound) => {
      const { transcript } = this.store.doc;
      const words = timeline === "auto" && transcript ? transcriptFile(transcript) : null;
      return this.#ask("studio/timeline", sound, { timeline, words }, task);
    });
  }

  async #aligned(sound, words, task) {
    const { transcript, ...lanes } = await this.#ask("studio/transcript", sound, { words }, task);
    return { ...lanes, transcript: { ...transcript, id: newId() } };
  }

  #ask(path, sound, fields, task) {
    Object.values(fields).forEach((value) => value instanceof File && this.#checkSize(value));
    return withTake(sound, (take) => json(withQuery(path, { model: this.store.doc.model }), { take, ...fields }, task));
  }

  /** A file on disk can't be read again once it has been saved over. */
  async #copy(file) {
    this.#checkSize(file);
    return new File([await file.arrayBuffer()], file.name);
  }

  #checkSize(file, uploads = 1) {
    const most = uploads * this.server.limits.upload_mb;
    if (file.size > most * 1e6) throw new Error(`${file.name} is larger than the limit of ${most} MB.`);
  }
}

async function soundOf(file, task) {
  return { id: newId(), file, seconds: (await takeOf(file, task)).seconds };
}
