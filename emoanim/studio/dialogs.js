// The dialogs for downloading and for kept work.

import { json, withQuery } from "./api.js";
import { clockText } from "./drawing.js";
import { $, element, tell } from "./feedback.js";
import { cancelDownload, download, isPicture, isVideo } from "./saving.js";
import { asText } from "./spans.js";

export function downloadDialog(store, server) {
  const form = $("download-options").firstElementChild;
  const chosen = () => Object.fromEntries(new FormData(form));
  let asked = 0;

  /** Shows only the options that apply. A form leaves out those that are disabled. */
  function showOptions() {
    const show = (id, isShown) => ($(id).disabled = $(id).hidden = !isShown);
    show("picture-options", isPicture($("format").value));
    show("sound-options", isVideo($("format").value));
    show("background-file", $("background").value === "file"); // As the later field, it replaces the choice.
    show("music-file", $("music-volume").value !== "");
    $("subtitles").disabled = !store.doc.transcript;
    $("subtitles").parentElement.title = store.doc.transcript ? "" : "Speak a text, or find a transcript's words, first";
    showLimit();
  }

  /** States the limit for the chosen video, and refuses a longer one before the click. */
  async function showLimit() {
    const [isDrawn, ask] = [isPicture($("format").value), ++asked];
    $("limit").hidden = !isDrawn;
    $("make").disabled = false;
    if (!isDrawn) return;
    const { size, fps } = chosen();
    // If the server is away, the download itself will say so.
    const { seconds } = await json(withQuery("studio/longest-video", { size, fps })).catch(() => ({}));
    if (ask !== asked) return;
    const length = store.doc.sound?.seconds ?? 0;
    const limit = `At this size and frame rate, a video may last ${clockText(Math.floor(seconds), 0)}.`;
    const remedy = ` This sound lasts ${clockText(Math.ceil(length), 0)}, so choose a smaller size or rate.`;
    $("make").disabled = length > seconds;
    $("limit").hidden = seconds === undefined;
    $("limit").className = length > seconds ? "error" : "hint";
    $("limit").textContent = length > seconds ? limit + remedy : limit;
  }

  $("format").append(...server.formats.map((name) => new Option(name, name, name === "mp4", name === "mp4")));
  form.onchange = showOptions;
  $("download").onclick = () => {
    for (const option of $("format").options) {
      option.disabled = /^(words\.|phones\.|srt|vtt)/.test(option.value) && !store.doc.transcript;
    }
    if ($("format").selectedOptions[0].disabled) $("format").value = "json";
    showOptions();
    $("download-options").showModal();
  };
  form.onsubmit = ({ submitter }) => {
    const showsAvatar = server.avatarFormats.includes($("format").value);
    if (submitter.value === "make") download(store, { ...chosen(), showsAvatar });
  };
  $("cancel").onclick = cancelDownload;
}

export function keptWorkDialog(keeper, opener) {
  const fail = (error) => {
    $("kept").close();
    tell("kept", error.message);
  };

  function row(entry) {
    const { sound, spans = [], cues = [] } = entry.record;
    const name = sound?.name ?? "No sound";
    const when = entry.time ? new Date(entry.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "";
    const about = element("div");
    about.append(element("b", { textContent: name }));
    about.append(
      element("span", { textContent: [when, asText([...spans, ...cues].slice(0, 9))].filter(Boolean).join(" · ") }),
    );
    const button = (textContent, onclick) =>
      element("button", { type: "button", textContent, ariaLabel: `${textContent} ${name}`, onclick });
    const open = button("Open", () => {
      $("kept").close();
      opener.kept(name, () => keeper.open(entry));
    });
    const remove = button("Delete", () => {
      if (confirm(`Delete ${name} and its timeline from this browser?`)) keeper.remove(entry).then(fill).catch(fail);
    });
    const item = element("li");
    item.append(about, ...(entry.isOpen ? [element("span", { textContent: "Open here" })] : [open, remove]));
    return item;
  }

  const fill = async () => $("kept-list").replaceChildren(...(await keeper.list()).map(row));
  $("show-kept").onclick = () => fill().then(() => $("kept").showModal(), fail);
}
