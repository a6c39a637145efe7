// The controls around the face. Each shows a part of the document, and changes it through the store.

import { readTime } from "../web/timeline.js";
import { BLANK, clear, hasUnusedWords, HOSTS, inTurn, selection, set, setDesk, setStyle, timelineText } from "./document.js";
import { CURVE_COLOURS } from "./drawing.js";
import { $, element, report, tell } from "./feedback.js";
import { saveTimeline } from "./saving.js";
import { level, mixText } from "./spans.js";
import { cancel } from "./tasks.js";

const COLOURS = ["#a9b4c4", "#ffc24b", "#ff9352", "#5fd6c4", "#6ea8ff", "#b79bff", "#ff6b6b", "#e98ad8", "#9ed15c"];
const MODELS = { causal: "causal, as live streams", whisper: "whisper, a 1 GB download" };
const LATEST_SECONDS = 86_400;
const GOLDEN_DEGREES = 137.5; // Hues this far apart stay distinct, however many there are.

export const colourAt = (index) => COLOURS[Math.max(index, 0)] ?? `hsl(${index * GOLDEN_DEGREES} 70% 70%)`;

/** Setting a value that hasn't changed would move the caret, or undo what is being typed. */
function show(control, value) {
  if (control.shown !== value || document.activeElement !== control) control.value = value;
  control.shown = value;
}

/** Calls `draw` with the document now, and after each change. */
function follow(store, draw) {
  store.addEventListener("change", () => draw(store.doc));
  draw(store.doc);
}

/** Calls `use` with the seconds that are typed in the box `id`, or with null, after an error, if they are no time. */
function onTime(id, use) {
  $(id).onchange = () => {
    const seconds = readTime($(id).value);
    const isTime = seconds <= LATEST_SECONDS;
    tell("time", !isTime && `"${$(id).value.slice(0, 40)}" is no time. A time is like 62.5 or 1:02.5.`);
    use(isTime ? seconds : null);
  };
}

/** Ties controls to the fields of the desk that have their ids. */
function tieToDesk(store, ...ids) {
  for (const id of ids) $(id).oninput = () => store.change(setDesk({ [id]: $(id).value }));
  follow(store, ({ desk }) => ids.forEach((id) => $(id).value === desk[id] || ($(id).value = desk[id])));
}

export function sourcePanel(store, server, opener, player) {
  $("voice").append(...server.voices.map((name) => new Option(name)));
  $("transcript").hidden = !server.canAlign;
  tieToDesk(store, "text", "voice", "words");
  $("example").onclick = () => opener.example();
  $("microphone").onclick = () => player.toggleMicrophone();
  $("speak").onclick = () => {
    const text = $("text").value.trim() || $("text").placeholder.replace("Or type: ", "");
    opener.speech(text, $("speed").value, (sound) => (player.playsOnLoad = sound));
  };
  $("align").onclick = () => opener.transcript($("words").value);
  for (const button of $("hosts").children) button.onclick = () => opener.host(button.value);
  follow(store, (doc) => {
    $("sound-name").textContent = doc.sound?.file.name ?? "No sound";
    $("avatar-name").textContent = doc.avatar?.name ?? HOSTS[doc.host];
    for (const button of $("hosts").children) button.ariaPressed = !doc.avatar && button.value === doc.host;
    $("words").classList.toggle("draft", hasUnusedWords(doc));
    $("words-note").hidden = !hasUnusedWords(doc);
    $("words-note").textContent = doc.transcript ? "Edited. The face still uses the earlier words." : "Not in use yet.";
  });
}

export function brushPanel(store, server, opener, commands) {
  let model;
  follow(store, (doc) => {
    if (model !== (model = server.modelOf(doc))) {
      $("palette").replaceChildren(...model.emotions.map((name, index) => swatch(name, index, commands)));
      $("cue").replaceChildren(...Object.keys(model.cues).map((name) => new Option(name)));
    }
    const { brush } = doc.desk;
    for (const button of $("palette").children) {
      const isChosen = Object.hasOwn(level(brush) ? brush : { neutral: 1 }, button.textContent);
      if (isChosen && button.ariaPressed === "false") button.scrollIntoView({ block: "nearest", inline: "nearest" });
      button.ariaPressed = isChosen;
    }
    $("strength").disabled = !level(brush);
    $("strength").value = level(brush) || 1;
  });
  tieToDesk(store, "cue");
  $("strength").oninput = () => commands.weighBrush($("strength").valueAsNumber);
  $("add-cue").onclick = () => commands.add("cues");
  $("propose").onclick = () => opener.proposal();
}

function swatch(name, index, commands) {
  const button = element("button", { textContent: name, onclick: (event) => commands.choose(name, event.shiftKey) });
  button.dataset.key = index < 10 ? (index + 1) % 10 : "";
  button.style.setProperty("--colour", colourAt(index));
  return button;
}

export function stylePanel(store, server) {
  const shipped = Object.keys(server.models).filter((name) => name && !server.models[name].isOwn);
  const own = Object.keys(server.models).find((name) => name && server.models[name].isOwn) ?? "The server's own";
  $("model").append(new Option(own, ""), ...shipped.map((name) => new Option(MODELS[name] ?? name, name)));
  $("model").onchange = () => store.change(set({ model: $("model").value }));
  $("seed").onchange = () => $("seed").reportValidity() && store.change(set({ seed: $("seed").valueAsNumber }));
  const sliders = Object.keys(BLANK.style).map((name) => {
    const slider = element("input", { name, type: "range", min: 0, max: 2, step: 0.1 });
    slider.oninput = () => store.change(setStyle({ [name]: slider.valueAsNumber }), name);
    $("style")
      .appendChild(element("label", { textContent: name }))
      .append(slider);
    return slider;
  });

  const setShapes = (shapes) => store.change(setDesk({ shapes }));
  $("shape").append(...server.names.map((name) => new Option(name)));
  $("add-shape").onclick = () =>
    setShapes([...new Set([...store.doc.desk.shapes, $("shape").value])].slice(-CURVE_COLOURS.length));
  let shapes;
  follow(store, (doc) => {
    $("model").value = server.models[doc.model]?.isOwn ? "" : doc.model;
    show($("seed"), doc.seed);
    for (const slider of sliders) slider.value = doc.style[slider.name];
    if (shapes === (shapes = doc.desk.shapes)) return;
    const chips = shapes.map((name, index) => {
      const chip = element("button", { textContent: name, ariaLabel: `Hide ${name}` });
      chip.onclick = () => setShapes(shapes.filter((other) => other !== name));
      chip.style.color = CURVE_COLOURS[index];
      return chip;
    });
    $("shapes").replaceChildren(...chips);
  });
}

export function transportPanel(store, player, view, commands) {
  $("play").onclick = () => player.toggle();
  $("loop").onclick = () => player.toggleLoop();
  $("undo").onclick = () => store.travel(-1);
  $("redo").onclick = () => store.travel(1);
  follow(store, () => {
    $("undo").disabled = !store.can(-1);
    $("redo").disabled = !store.can(1);
  });

  $("clock").onfocus = () => $("clock").select();
  $("clock").onkeydown = ({ key }) => {
    if (key === "Enter" || key === "Escape") $("clock").blur();
  };
  onTime("clock", (seconds) => seconds !== null && player.seek(seconds));

  $("zoom").oninput = () => view.zoomAbout(player.time, $("zoom").valueAsNumber);
  view.addEventListener("change", () => ($("zoom").value = view.zoom));
  $("scroller").onwheel = (event) => {
    if (!event.ctrlKey) return; // A pinch on a trackpad sets it too.
    event.preventDefault();
    commands.zoomBy(-event.deltaY / 100);
  };
  // A finger that moves sideways scrolls the view, and the browser then cancels its pointer.
  $("waveform").onpointerdown = (event) => $("waveform").setPointerCapture(event.pointerId);
  $("waveform").onpointermove = $("waveform").onpointerup = (event) => {
    const isPanning = event.pointerType === "touch" && event.type === "pointermove";
    if ($("waveform").hasPointerCapture(event.pointerId) && !isPanning) player.seek(view.timeAt(event));
  };
}

export function selectionPanel(store, commands) {
  for (const edge of ["start", "end"]) {
    onTime(edge, (seconds) => {
      if (seconds !== null) commands.setEdge(edge, seconds);
      commands.showOnFace();
      $(edge).value = selection(store.doc).span?.[edge] ?? "";
    });
  }
  $("level").oninput = () => commands.weigh($("level").valueAsNumber);
  $("recolour").onclick = () => commands.recolour();
  $("delete").onclick = () => commands.remove();
  follow(store, (doc) => {
    const { lane, span } = selection(doc);
    const wanted = lane === "cues" ? doc.desk.cue : mixText(doc.desk.brush);
    $("selection").disabled = !span;
    for (const edge of ["start", "end"]) show($(edge), span?.[edge] ?? "");
    $("level").value = span ? level(span.strengths) : 1;
    $("recolour").textContent = `Make it ${wanted}`;
    $("recolour").disabled = !span || [mixText(span.strengths), "neutral"].includes(wanted);
  });
}

export function timelinePanel(store, opener) {
  let mark = store.mark; // When the draft was begun. What is painted later goes over it.
  const apply = () => store.doc.desk.draft !== null && opener.timeline(store.doc.desk.draft, mark);
  const discard = (...edits) => {
    cancel("timeline");
    tell("timeline", null);
    store.change(inTurn(setDesk({ draft: null }), ...edits));
  };
  $("timeline").oninput = () => {
    if (store.doc.desk.draft === null) mark = store.mark;
    store.change(setDesk({ draft: $("timeline").value }));
  };
  $("timeline").onblur = apply;
  $("timeline").onkeydown = ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) apply();
    if (key === "Escape" && !isComposing) discard();
  };
  $("discard").onclick = () => discard();
  $("clear").onclick = () => discard(clear);
  $("save-timeline").onclick = () => saveTimeline(store.doc);
  follow(store, (doc) => {
    const text = doc.desk.draft ?? timelineText(doc);
    if ($("timeline").value !== text) $("timeline").value = text;
    $("discard").hidden = doc.desk.draft === null;
    $("timeline").classList.toggle("draft", doc.desk.draft !== null);
    report("draft", doc.desk.draft !== null && "The typed timeline isn't applied");
  });
}
