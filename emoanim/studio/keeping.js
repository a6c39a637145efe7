// Keeps work in the browser's IndexedDB. Each sound has a slot of its own, with its timeline and settings,
// so opening another sound overwrites nothing. A tab locks the slots that it uses against other tabs.

import { BLANK, isSameWork } from "./document.js";
import { tell } from "./feedback.js";
import { isUntouched } from "./opening.js";
import { filesOf, fromRecord, toRecord } from "./project.js";

const RELOAD_MS = 1500; // The page before a reload may hold its slot for a moment more.
const TYPED = ["text", "words", "draft"]; // The parts of the desk that count as work.

const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error ?? new Error("the write was abandoned"));
  });

/** A place is a `slot`, the `time` of its last edit, and the document that was last `written` to it. */
export class Keeper {
  #database;
  #places = new WeakMap(); // By sound.
  #place = null; // Of the document that is open.
  #locked = new Set();
  #unwritten = new Map(); // The newest document for each place.
  #writing = null;

  /** Returns this tab's last document, or else the last edited that no other tab has open, or else null. */
  async restore() {
    try {
      const opening = indexedDB.open("emoanim", 1);
      opening.onupgradeneeded = () => ["documents", "files"].forEach((name) => opening.result.createObjectStore(name));
      this.#database = await result(opening);
      const own = sessionStorage.getItem("slot");
      const entries = (await this.#entries()).sort((a, b) => (b.slot === own) - (a.slot === own));
      for (const entry of entries) {
        if (!(await this.#lock(entry.slot, entry.slot === own))) continue;
        // A slot that can't be read is left as it is, since a later release may have written it.
        const doc = await this.#read(entry).catch((error) => void tell("restoring", error.message));
        if (doc) return doc;
      }
    } catch (error) {
      warn(error);
    }
    return null;
  }

  /** Writes each change at once. Leaving the page asks first only while something is unwritten. */
  follow(store) {
    store.addEventListener("change", () => {
      this.#unwritten.set(this.#moveTo(store.doc), store.doc);
      this.#writing ??= this.#writeAll().finally(() => (this.#writing = null));
    });
    addEventListener("beforeunload", (event) => this.#unwritten.size && event.preventDefault());
  }

  /** The kept work, last edited first. Each entry has a `slot`, a `time`, a `record` and whether it `isOpen` here. */
  async list() {
    if (!this.#database) throw new Error("This browser isn't keeping your work.");
    await this.#writing;
    const entries = (await this.#entries()).map((entry) => ({ ...entry, isOpen: entry.slot === this.#place?.slot }));
    return entries.filter(({ time, isOpen }) => time || isOpen); // An untouched example has no time.
  }

  /** Returns the document of an entry of `list`. Its edits then go to that entry. */
  async open(entry) {
    await this.#take(entry);
    return this.#read(entry);
  }

  async remove(entry) {
    await this.#take(entry);
    await this.#erase(entry.slot);
  }

  async #take({ slot }) {
    if (!(await this.#lock(slot))) throw new Error("That work is open in another tab. Close or reload that tab first.");
  }

  async #entries() {
    const entries = await result(this.#reading("documents").getAll());
    return entries.sort((a, b) => b.time - a.time);
  }

  #reading(name) {
    return this.#database.transaction(name).objectStore(name);
  }

  async #read({ slot, time, record }) {
    const [sound, avatar] = await Promise.all(
      ["sound", "avatar"].map((name) => result(this.#reading("files").get([slot, name]))),
    );
    const doc = fromRecord(record, (name) => ({ sound, avatar })[name], "The work kept in this browser");
    this.#places.set(doc.sound ?? BLANK, { slot, time, written: doc });
    return doc;
  }

  /** Makes the place of the document's sound the open one, and returns it. */
  #moveTo(doc) {
    const [left, sound] = [this.#place, doc.sound ?? BLANK];
    if (!this.#places.has(sound)) this.#places.set(sound, { slot: `${Date.now()}-${Math.random()}`, time: 0 });
    const place = (this.#place = this.#places.get(sound));
    if (place === left) return place;
    place.hasFiles = false; // The slot may have been erased since this tab last had it open.
    this.#lock(place.slot);
    if (this.#database) sessionStorage.setItem("slot", place.slot);
    if (left && isUntouched(this.#unwritten.get(left) ?? left.written)) this.#unwritten.set(left, null);
    return place;
  }

  async #writeAll() {
    if (!this.#database) return;
    try {
      while (this.#unwritten.size) {
        const [[place, doc]] = this.#unwritten;
        await (doc ? this.#write(place, doc) : this.#erase(place.slot));
        if (this.#unwritten.get(place) === doc) this.#unwritten.delete(place);
      }
      tell("keeping", null);
    } catch (error) {
      warn(error);
    }
  }

  async #write(place, doc) {
    const { slot, written, hasFiles } = place;
    // Only an edit makes work the latest. Opening it doesn't, and nor does a tab that only shows the example.
    const isEdited = !written || !isSameWork(doc, written) || TYPED.some((id) => doc.desk[id] !== written.desk[id]);
    const time = isUntouched(doc) ? 0 : isEdited ? Date.now() : place.time;
    const writing = this.#database.transaction(["documents", "files"], "readwrite");
    writing.objectStore("documents").put({ slot, time, record: toRecord(doc) }, slot);
    for (const [name, file] of Object.entries(filesOf(doc))) {
      if (!hasFiles || file !== filesOf(written)[name]) writing.objectStore("files").put(file, [slot, name]);
    }
    writing.commit();
    await result(writing);
    Object.assign(place, { time, written: doc, hasFiles: true });
  }

  #erase(slot) {
    const writing = this.#database.transaction(["documents", "files"], "readwrite");
    writing.objectStore("documents").delete(slot);
    for (const name of ["sound", "avatar"]) writing.objectStore("files").delete([slot, name]);
    return result(writing);
  }

  /** Holds a slot until the page closes, if it is free. Only localhost and HTTPS have locks to do it with. */
  #lock(slot, isPatient = false) {
    const options = isPatient ? { signal: AbortSignal.timeout(RELOAD_MS) } : { ifAvailable: true };
    return new Promise((resolve) => {
      if (!navigator.locks || this.#locked.has(slot)) return resolve(true);
      const hold = (lock) => {
        if (lock) this.#locked.add(slot);
        resolve(lock !== null);
        return lock && new Promise(() => {});
      };
      navigator.locks.request(`emoanim ${slot}`, options, hold).catch(() => resolve(false));
    });
  }
}

function warn(error) {
  tell(
    "keeping",
    `This browser isn't keeping your work (${error.message || error.name}). Save the project before you leave.`,
  );
}
