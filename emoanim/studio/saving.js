// Taking things out of the document, as files that are named after its sound.

import { call, json, unreachable, withQuery } from "./api.js";
import { hasUnusedWords, timelineText, transcriptFile } from "./document.js";
import { $, element, tell } from "./feedback.js";
import { toFile } from "./project.js";
import { act, cancel, settled } from "./tasks.js";

const POLL_MS = 400;
const SAVED_NOTICE_MS = 8000;
export const isVideo = (format) => ["mp4", "webm", "mov"].includes(format);
export const isPicture = (format) => isVideo(format) || ["gif", "png"].includes(format);
const sizeText = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

export function saveProject(store) {
  return act("saving", "Saving the project…", async (task) => {
    await settled("timeline"); // One that was typed a moment ago is still being read.
    const { doc } = store;
    save(await toFile(doc), doc, ".emoanim", task);
  });
}

/** Writes what the timeline's box shows, and needs no server. */
export function saveTimeline(doc) {
  const text = `${doc.desk.draft ?? (timelineText(doc, "\n") || "neutral")}\n`;
  return act("saving", "Saving the timeline…", (task) => save(new Blob([text]), doc, ".timeline.txt", task));
}

/** Has the server make the animation. `options` are fields of its form, such as `format` and `fps`. */
export function download(store, { showsAvatar, ...options }) {
  return act("download", `Making the ${options.format} file…`, async (task) => {
    showProgress("Starting");
    task.signal.onabort = () => showProgress(null); // Its end aborts it too.
    await settled("sound", "timeline", "transcript", "avatar");
    task.check();
    const { doc } = store;
    if (!doc.sound) throw new Error("Open a sound first.");
    if (doc.desk.draft !== null) throw new Error("The typed timeline isn't applied. Correct it or discard it first.");
    if (doc.transcript && hasUnusedWords(doc)) task.warn("This uses the transcript as it was before you edited it.");
    const path = `studio/export/${Math.random().toString(36).slice(2)}`;
    const pictures = isPicture(options.format) ? Math.ceil(doc.sound.seconds * options.fps) : 0;
    const fields = {
      audio: doc.sound.file,
      emotions: timelineText(doc),
      // The page keeps only the phones that shape the lips, so a table of all is aligned afresh.
      transcript: doc.transcript && transcriptFile(doc.transcript, options.format !== "phones.tsv"),
      seed: doc.seed,
    };
    if (showsAvatar) fields.avatar = doc.avatar ?? doc.host;
    const { format } = options;
    const answer = call(withQuery(path, { model: doc.model }), { ...fields, ...doc.style, ...options }, task);
    const response = await whileRendering(answer, path, pictures, task);
    save(await received(response).catch(unreachable), doc, format === "png" ? ".zip" : `.${format}`, task);
  });
}

export const cancelDownload = () => cancel("download");

async function whileRendering(answer, path, total, task) {
  showProgress("Animating");
  for (;;) {
    const response = await Promise.race([answer, new Promise((resolve) => setTimeout(resolve, POLL_MS))]);
    if (response) return response;
    const { pictures } = total ? await json(path, null, task).catch(() => ({})) : {};
    if (pictures && !task.signal.aborted)
      showProgress(`Picture ${Math.min(pictures, total)} of ${total}`, pictures / total);
  }
}

function received(response) {
  const total = Number(response.headers.get("Content-Length"));
  let bytes = 0;
  const transform = (chunk, output) => {
    bytes += chunk.length;
    showProgress(`Fetching ${sizeText(total || bytes)}`, total ? bytes / total : null);
    output.enqueue(chunk);
  };
  return new Response(response.body.pipeThrough(new TransformStream({ transform })), response).blob();
}

function showProgress(text, share = null) {
  $("progress").hidden = text === null;
  $("download").disabled = text !== null;
  $("progress-text").textContent = text;
  if (share === null) $("progress-bar").removeAttribute("value");
  else $("progress-bar").value = share;
}

function save(blob, doc, ending, task) {
  task.check();
  const name = `${doc.sound?.file.name.replace(/(?<=.)\.[^.]*$/, "") ?? "animation"}${ending}`;
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  const notice = tell("saved", `Saved ${name}, ${sizeText(blob.size)}.`, "note");
  setTimeout(() => notice?.remove(), SAVED_NOTICE_MS);
}
