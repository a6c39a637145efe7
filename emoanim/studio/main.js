// Ties the page together. All that it shows follows the store's one document.

import { json } from "./api.js";
import { Commands } from "./commands.js";
import { downloadDialog, keptWorkDialog } from "./dialogs.js";
import { BLANK, setDesk } from "./document.js";
import { $, report } from "./feedback.js";
import { acceptFiles } from "./files.js";
import { Keeper } from "./keeping.js";
import { Lanes } from "./lanes.js";
import { Opener, isExample } from "./opening.js";
import * as panels from "./panels.js";
import { Player } from "./player.js";
import { Preview } from "./preview.js";
import { saveProject } from "./saving.js";
import { Store } from "./store.js";
import { Chore } from "./tasks.js";
import { View } from "./view.js";

/** What the server offers, asked for until it answers. */
function meetServer() {
  return new Promise((resolve) => {
    let server;
    const run = async () => {
      server = { ...(await json("v1/info")), ...(await json("studio/choices")) };
      resolve({ ...server, modelOf: ({ model }) => server.models[Object.hasOwn(server.models, model) ? model : ""] });
    };
    new Chore("server", () => !server && { key: "server", run, label: "Loading…" }).poke();
  });
}

report("starting", "Loading…");
document.ondragover = document.ondrop = (event) => event.preventDefault();
const keeper = new Keeper();
const [server, kept] = await Promise.all([meetServer(), keeper.restore()]);
const store = new Store(kept ?? BLANK);
const view = new View($("scroller"), $("tracks"));
const player = new Player(store);
const opener = new Opener(store, server);
const commands = new Commands(store, server, player, view);
const colourOf = (name) => panels.colourAt(server.modelOf(store.doc).emotions.indexOf(name));
const lanes = new Lanes(store, view, colourOf, () => {
  showLanes();
  commands.showOnFace();
});

function showLanes() {
  if (!lanes.isDragging) view.fit(store.doc); // The scale must not change under the pointer.
  lanes.show(store.doc);
}

keeper.follow(store);
store.addEventListener("change", showLanes);
new Preview(store, server, player, view);
panels.sourcePanel(store, server, opener, player);
panels.brushPanel(store, server, opener, commands);
panels.stylePanel(store, server);
panels.transportPanel(store, player, view, commands);
panels.selectionPanel(store, commands);
panels.timelinePanel(store, opener);
downloadDialog(store, server);
keptWorkDialog(keeper, opener);
acceptFiles(opener);
$("save-project").onclick = () => saveProject(store);
$("show-keys").onclick = () => $("keys").showModal();

// Each grab of a slider is a step to undo.
addEventListener("pointerdown", () => store.endStep(), true);
document.onkeydown = (event) => commands.onKey(event);
// A control that was used by pointer lets go of the keys, or Space would press it again and not play.
let isPointing = false;
for (const type of ["pointerdown", "keydown"])
  addEventListener(type, () => (isPointing = type === "pointerdown"), true);
document.addEventListener("click", ({ target }) => isPointing && target.closest("button")?.blur());
document.addEventListener("change", ({ target }) => isPointing && target.closest("select")?.blur());

const { emotions } = server.modelOf(store.doc);
const isKnown = Object.keys(store.doc.desk.brush).every((name) => emotions.includes(name));
store.change(setDesk(isKnown ? {} : { brush: emotions[1] ? { [emotions[1]]: 1 } : {} }));
if (!store.doc.sound) opener.example().then(() => isExample(store.doc) && store.forget());
report("starting", null);
