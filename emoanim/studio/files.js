// Files that are chosen or dropped, and which kind each is taken for.

import { $ } from "./feedback.js";

// In the order of opening: a timeline or a transcript waits for a sound that is already on its way.
const KINDS = ["project", "sound", "avatar", "timeline", "transcript"];
const ENDINGS = {
  project: /\.emoanim$/i,
  avatar: /\.(glb|gltf|vrm|fbx)$/i,
  timeline: /\.(txt|csv|tsv|json|ya?ml|srt|vtt|ass|ssa)$/i,
  transcript: /\.(lab|lrc|textgrid)$/i,
};

/** Text is a timeline, unless it is dropped on the transcript. Anything unknown is tried as a sound. */
function kindOf({ name }, isOnTranscript) {
  const kind = Object.keys(ENDINGS).find((kind) => ENDINGS[kind].test(name)) ?? "sound";
  return kind === "timeline" && isOnTranscript ? "transcript" : kind;
}

export function acceptFiles(opener) {
  const openAll = (files, isOnTranscript = false) => {
    for (const kind of KINDS) {
      for (const file of files) if (kindOf(file, isOnTranscript) === kind) opener[kind](file);
    }
  };
  // No input has `accept`, since a phone greys out the endings that it doesn't know.
  for (const button of document.querySelectorAll("[data-opens]")) {
    const kind = button.dataset.opens;
    const input = $(`${kind}-file`);
    button.onclick = () => input.click();
    input.onchange = () => {
      if (kind === "any") openAll(input.files);
      else if (input.files[0]) opener[kind](input.files[0]);
      input.value = "";
    };
  }
  document.ondrop = (event) => {
    if (!event.dataTransfer.files.length) return; // Dragged text goes into its box.
    event.preventDefault();
    openAll(event.dataTransfer.files, $("transcript").contains(event.target));
  };
}
