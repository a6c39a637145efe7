// Ties the page together.

import { call, json } from "./api.js";
import { busy, complain } from "./feedback.js";
import { Lane } from "./lane.js";
import { Microphone } from "./microphone.js";
import { asText, clamp, level, mixText } from "./spans.js";
import { Stage } from "./stage.js";
import { Waveform, clockText } from "./waveform.js";

const EXAMPLE = "0-2.4 happy, 2.4-4.7 surprised, 4.7-6.8 laughing, 6.8-8.9 sad";
const COLOURS = ["#a9b4c4", "#ffc24b", "#ff9352", "#5fd6c4", "#6ea8ff", "#b79bff", "#ff6b6b", "#e98ad8", "#9ed15c"];
const PREVIEW_FPS = 50;

const $ = (id) => document.getElementById(id);
const audio = $("audio");
const emotions = await json("v1/emotions");
const colourOf = (name) => COLOURS[emotions.indexOf(name) % COLOURS.length];
const lane = new Lane($("lane"), colourOf);
const waveform = new Waveform($("waveform"), $("scroller"));
const style = () => Object.fromEntries(new FormData($("style")));
const asset = async (name) => new File([await (await call(`static/${name}`)).blob()], name);
let stage, sound, avatar, curves, microphone, pending, typing;
let cues = []; // They overlap, so they are edited as text, and not in the lane.
const timelineText = () => asText([...lane.spans, ...cues]);

// What is loaded

async function openSound(fields, name) {
  const { wav, spans, cues: tagged } = await json("studio/sound", fields);
  const bytes = Uint8Array.from(atob(wav), (character) => character.charCodeAt(0));
  const loaded = new File([bytes], "sound.wav", { type: "audio/wav" });
  await waveform.load(loaded);
  sound = loaded;
  URL.revokeObjectURL(audio.src);
  audio.src = URL.createObjectURL(sound);
  $("sound-name").textContent = name;
  lane.seconds = waveform.seconds;
  if (spans.length || tagged.length) cues = tagged;
  lane.replace(spans.length ? spans : lane.spans);
}

async function openAvatar(file) {
  const rig = await json("studio/rig", { avatar: file });
  stage ??= new Stage($("stage"));
  await stage.load(file ?? (await asset("default.glb")), rig);
  avatar = file;
  $("avatar-name").textContent = file?.name ?? "The default head";
  if (rig.notes.length) complain(new Error(rig.notes.join(" ")));
}

async function openTimeline(timeline) {
  const read = await json("studio/curves", { audio: sound, emotions: timeline, fps: 1 });
  cues = read.cues;
  lane.replace(read.spans);
}

function openFile(file, kind) {
  const openers = {
    "avatar-file": openAvatar,
    "timeline-file": openTimeline,
    "sound-file": () => openSound({ audio: file }, file.name),
  };
  const suffix = file.name.toLowerCase().replace(/.*\./, ".");
  kind ??= Object.keys(openers).find((id) => $(id).accept.split(",").includes(suffix)) ?? "sound-file";
  return busy(`Opening ${file.name}…`, () => openers[kind](file));
}

/** One request at a time, so that a held key doesn't fill the server's queue. */
function refresh() {
  if (pending) return void (pending.isStale = true);
  pending = {};
  busy("Animating…", async () => {
    try {
      do {
        pending.isStale = false;
        const fields = { audio: sound, emotions: timelineText(), fps: PREVIEW_FPS, ...style() };
        curves = await json("studio/curves", fields);
      } while (pending.isStale);
    } finally {
      pending = null;
    }
  });
}

function download(format) {
  busy(`Making the ${format} file…`, async () => {
    await typing; // A click on the button is also what ends the typing of a timeline.
    const fields = { audio: sound, emotions: timelineText(), avatar, format, fps: $("fps").value };
    const response = await call("v1/animate", { ...fields, ...style() });
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await response.blob());
    link.download = response.headers.get("Content-Disposition").match(/"(.*)"/)[1];
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  });
}

// Playing

function togglePlay() {
  stopListening();
  if (audio.paused) audio.play().catch(complain);
  else audio.pause();
}

function seek(seconds) {
  audio.currentTime = clamp(seconds, 0, waveform.seconds);
}

function stopListening() {
  microphone?.close();
  microphone = null;
  $("microphone").ariaPressed = false;
}

async function listen() {
  audio.pause();
  const opened = await Microphone.open(style(), (error) => {
    stopListening();
    complain(error);
  });
  stopListening();
  microphone = opened;
  $("microphone").ariaPressed = true;
  lane.deselect();
}

function tick() {
  requestAnimationFrame(tick);
  // The sound is the clock, so the face can't drift from it.
  const time = audio.currentTime;
  const shown = microphone?.curves ?? curves;
  const last = (shown?.frames.length ?? 0) - 1;
  stage?.show(shown, shown === curves ? Math.min(Math.round(time * PREVIEW_FPS), last) : last);
  const clock = `${clockText(time, 2)} / ${clockText(waveform.seconds, 2)}`;
  if ($("clock").textContent === clock) return;
  $("clock").textContent = clock;
  $("playhead").style.left = `${(100 * time) / waveform.seconds}%`;
  const { scrollLeft, clientWidth } = $("scroller");
  const x = $("playhead").offsetLeft;
  if (x < scrollLeft || x > scrollLeft + clientWidth) $("scroller").scrollLeft = x - 20;
}

// Editing

function choose(name, isMixed) {
  const strength = Number($("strength").value);
  const added = name === "neutral" ? {} : { [name]: isMixed ? strength / 2 : strength };
  lane.choose(isMixed ? { ...lane.brush, ...added } : added);
  lane.commit();
}

function onKey(event) {
  const { key, target, shiftKey } = event;
  const isCommand = event.ctrlKey || event.metaKey;
  if (target.matches("textarea, select, input:not([type=range])") || event.altKey) return;
  if (target.matches("input") && key.startsWith("Arrow")) return;
  if (target.matches("button:focus-visible") && key === " ") return;
  const edit = (change) => () => {
    change();
    lane.commit();
  };
  const sideways = (direction) =>
    lane.selected
      ? edit(() => lane.nudge(direction, shiftKey))
      : () => seek(audio.currentTime + direction * (shiftKey ? 1 : 0.1));
  const emotion = emotions[event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1] - 1];
  const commands = { z: () => lane.travel(shiftKey ? 1 : -1), y: () => lane.travel(1) };
  const keys = {
    " ": togglePlay,
    n: () => lane.paintAt(audio.currentTime),
    home: () => seek(0),
    escape: () => lane.deselect(),
    delete: edit(() => lane.remove()),
    backspace: edit(() => lane.remove()),
    arrowleft: sideways(-1),
    arrowright: sideways(1),
    arrowup: edit(() => lane.weigh(Number($("strength").value) + 0.1)),
    arrowdown: edit(() => lane.weigh(Number($("strength").value) - 0.1)),
  };
  const chosen = !isCommand && emotion && (() => choose(emotion, shiftKey));
  const action = chosen || (isCommand ? commands : keys)[key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
}

lane.addEventListener("draw", () => {
  $("timeline").value = timelineText();
  typing = null;
  $("strength").value = level({ strengths: lane.brush }) || $("strength").value;
  const inBrush = mixText(lane.brush).split("+").map((part) => part.split(":")[0]);
  for (const button of $("palette").children) button.ariaPressed = inBrush.includes(button.textContent);
  microphone?.feel(mixText(lane.brush));
});
lane.addEventListener("edit", () => {
  $("undo").disabled = !lane.history.can(-1);
  $("redo").disabled = !lane.history.can(1);
  if (sound) refresh();
});

emotions.forEach((name, index) => {
  const button = Object.assign(document.createElement("button"), { textContent: name });
  button.dataset.key = index < 9 ? index + 1 : "";
  button.style.setProperty("--colour", colourOf(name));
  button.onclick = (event) => choose(name, event.shiftKey);
  $("palette").append(button);
});
for (const button of document.querySelectorAll("[data-opens]")) {
  const input = $(button.dataset.opens);
  button.onclick = () => input.click();
  input.onchange = () => {
    if (input.files[0]) openFile(input.files[0], input.id);
    input.value = "";
  };
}
document.ondragover = (event) => event.preventDefault();
document.ondrop = async (event) => {
  event.preventDefault();
  for (const file of [...event.dataTransfer.files]) await openFile(file);
};
document.onkeydown = onKey;
// Otherwise Space would press the last button again, and not play.
document.addEventListener("click", ({ detail, target }) => detail && target.closest("button")?.blur());
$("waveform").onpointerdown = (event) => $("waveform").setPointerCapture(event.pointerId);
$("waveform").onpointermove = $("waveform").onpointerup = (event) => {
  const { left, width } = $("tracks").getBoundingClientRect();
  const isScrubbing = $("waveform").hasPointerCapture(event.pointerId);
  if (isScrubbing) seek(((event.clientX - left) / width) * waveform.seconds);
};
audio.onplay = audio.onpause = audio.onemptied = () => {
  $("play").textContent = audio.paused ? "Play" : "Pause";
};
$("play").onclick = togglePlay;
$("undo").onclick = () => lane.travel(-1);
$("redo").onclick = () => lane.travel(1);
$("zoom").oninput = () => ($("tracks").style.width = `${100 * 2 ** $("zoom").value}%`);
$("strength").oninput = () => lane.weigh(Number($("strength").value));
$("strength").onchange = () => lane.commit();
$("style").onchange = () => {
  refresh();
  if (microphone) busy("Opening the microphone…", listen); // A stream's style is fixed.
};
$("timeline").onchange = () => {
  typing = openTimeline($("timeline").value);
  busy("Reading the timeline…", () => typing);
};
$("speak").onclick = () => {
  const text = $("text").value.trim() || $("text").placeholder.replace("Or type: ", "");
  busy("Speaking…", () => openSound({ text }, text));
};
$("microphone").onclick = () => (microphone ? stopListening() : busy("Opening the microphone…", listen));
$("default-avatar").onclick = () => busy("Opening the default head…", openAvatar);
$("download").onclick = () => download($("format").value);
$("save-timeline").onclick = () => download("timeline.txt");

tick();
await busy("Loading the example…", async () => {
  const { formats } = await json("v1/info");
  const offered = formats.filter((name) => !/^(words|phones)\./.test(name)); // No transcript is sent.
  $("format").append(...offered.map((name) => new Option(name, name, false, name === "mp4")));
  lane.brush = emotions[1] ? { [emotions[1]]: 1 } : {};
  const known = EXAMPLE.split(", ").filter((entry) => emotions.includes(entry.split(" ")[1]));
  await openSound({ audio: await asset("example.ogg"), emotions: known.join(", ") }, "The example");
  lane.forget();
  await openAvatar();
});
