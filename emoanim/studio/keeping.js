// Keeps the document in the browser's IndexedDB. Each open tab has a slot, so none overwrites another.

import { tell } from "./feedback.js";
import { isExample } from "./opening.js";
import { filesOf, fromRecord, toRecord } from "./project.js";

const RELOAD_MS = 1500; // The page before a reload may hold its slot for a moment more.

const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error ?? new Error("the write was abandoned"));
  });

export class Keeper {
  #database;
  #slot = `${Date.now()}-${Math.random()}`;
  #written = null;
  #isWriting = false;

  /** Returns this tab's last document, or else the newest that no other tab has open, or else null. */
  async restore() {
    try {
      const opening = indexedDB.open("emoanim", 1);
      opening.onupgradeneeded = () => ["documents", "files"].forEach((name) => opening.result.createObjectStore(name));
      this.#database = await result(opening);
      const own = sessionStorage.getItem("slot");
      const kept = await result(this.#reading("documents").getAll());
      kept.sort((a, b) => (b.slot === own) - (a.slot === own) || b.time - a.time);
      for (const { slot, record } of kept) {
        if ((await claim(slot, slot === own)) && (this.#written = await this.#read(slot, record))) {
          this.#slot = slot;
          break;
        }
      }
      if (!this.#written) await claim(this.#slot, false);
      sessionStorage.setItem("slot", this.#slot);
    } catch (error) {
      warn(error);
    }
    return this.#written;
  }

  /** Writes each change at once. Leaving the page asks first only while something is unwritten. */
  follow(store) {
    store.addEventListener("change", () => this.#write(store));
    addEventListener("beforeunload", (event) => store.doc !== this.#written && event.preventDefault());
  }

  #reading(name) {
    return this.#database.transaction(name).objectStore(name);
  }

  /** A slot that can't be read is left as it is, since a later release may have written it. */
  async #read(slot, record) {
    const [sound, avatar] = await Promise.all(
      ["sound", "avatar"].map((name) => result(this.#reading("files").get([slot, name]))),
    );
    try {
      return fromRecord(record, (name) => ({ sound, avatar })[name], "The work kept in this browser");
    } catch (error) {
      tell("restoring", error.message);
      return null;
    }
  }

  async #write(store) {
    if (this.#isWriting || !this.#database) return;
    this.#isWriting = true;
    try {
      while (store.doc !== this.#written) {
        const [doc, slot] = [store.doc, this.#slot];
        const writing = this.#database.transaction(["documents", "files"], "readwrite");
        // A second tab that only showed the example must not be preferred to real work.
        const time = doc.sound && !isExample(doc) ? Date.now() : 0;
        writing.objectStore("documents").put({ slot, time, record: toRecord(doc) }, slot);
        for (const [name, file] of Object.entries(filesOf(doc))) {
          if (!this.#written || file !== filesOf(this.#written)[name])
            writing.objectStore("files").put(file, [slot, name]);
        }
        writing.commit();
        await result(writing);
        this.#written = doc;
      }
      tell("keeping", null);
    } catch (error) {
      warn(error);
    }
    this.#isWriting = false;
  }
}

function warn(error) {
  tell(
    "keeping",
    `This browser isn't keeping your work (${error.message || error.name}). Save the project before you leave.`,
  );
}

/** Holds a slot until the page closes, if it is free. Only localhost and HTTPS have locks to do it with. */
function claim(slot, isPatient) {
  const options = isPatient ? { signal: AbortSignal.timeout(RELOAD_MS) } : { ifAvailable: true };
  return new Promise((resolve) => {
    if (!navigator.locks) return resolve(true);
    const hold = (lock) => {
      resolve(lock !== null);
      return lock && new Promise(() => {});
    };
    navigator.locks.request(`emoanim ${slot}`, options, hold).catch(() => resolve(false));
  });
}
