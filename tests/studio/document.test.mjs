// The studio's document, with no page and no server. test_document.py runs this file.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import * as edits from "../../emoanim/studio/document.js";
import { fromFile, toFile, toRecord } from "../../emoanim/studio/project.js";
import { moved, newId, rowsOf, withEdge } from "../../emoanim/studio/spans.js";
import { Store } from "../../emoanim/studio/store.js";
import { Tiles } from "../../emoanim/studio/tiles.js";

const { BLANK, put, selection, setDesk, setSound, setTimeline, timelineText } = edits;
const span = (start, end, name) => ({ id: newId(), start, end, strengths: name ? { [name]: 1 } : {} });
const sound = (seconds, bytes = []) => ({ id: newId(), file: new File([new Uint8Array(bytes)], "línea.wav"), seconds });
const storeOf = (seconds, ...spans) => new Store(setSound(sound(seconds), { spans })(BLANK));
const work = (doc) => ({ ...toRecord(doc), desk: null, isTimelineBorrowed: null });

/** Runs `check` with many seeds. It is given `below(n)`, a whole number under n. */
function property(name, check) {
  test(name, async () => {
    for (let seed = 1; seed <= 60; seed++) {
      let state = seed * 7919;
      await check((count) => (state = (state * 48271) % 2147483647) % count);
    }
  });
}

function anyEdit(doc, below) {
  const pick = (list) => list[below(list.length)];
  const any = (names, start = below(3000) / 100) => span(start, start + (1 + below(900)) / 100, pick(names));
  const lane = pick(["spans", "cues"]);
  const old = pick(doc[lane].length ? doc[lane] : [any(["sad"])]);
  const bytes = () => Array.from({ length: 1 + below(2) * below(30_000) }, () => below(256));
  return pick([
    () => put("spans", any(["happy", "sad", null])),
    () => put("spans", any(["angry"])),
    () => put("cues", any(["nod", "look left"])),
    () => put(lane, moved(old, pick(["start", "end", null]), below(1000) / 100 - 5, 30)),
    () => edits.remove(lane, old.id),
    () => edits.select(doc[lane].includes(old) ? old.id : null),
    () => edits.setStyle({ lips: below(20) / 10 }),
    () => edits.set({ avatar: new File([new Uint8Array(bytes())], "me.vrm"), seed: below(9) }),
    () => edits.set({ transcript: { id: newId(), text: "Hi", words: [["Hi", 0, 0.2]], phones: [["aɪ", 0, 0.2]] } }),
    () => setSound(sound(1 + below(40), bytes())),
    () => setDesk({ draft: pick([null, "1-2 <b>"]), text: `${below(99)}` }),
  ])();
}

property("spans stay ordered and apart, ids stay unique, and the selection exists", (below) => {
  const store = storeOf(30);
  for (let step = 0; step < 60; step++) {
    if (!below(9)) store.endStep();
    if (below(5)) store.change(anyEdit(store.doc, below), [null, "a", "b"][below(3)]);
    else store.travel(below(2) ? 1 : -1);
    const { spans, cues, selected } = store.doc;
    spans.forEach(({ start, end }, row) => assert.ok((spans[row - 1]?.end ?? 0) <= start && start < end));
    assert.equal(new Set([...spans, ...cues].map(({ id }) => id)).size, spans.length + cues.length);
    assert.equal(selection(store.doc).span?.id ?? null, selected);
    const rows = rowsOf(cues);
    cues.forEach((cue, at) =>
      assert.ok(cues.slice(0, at).every(({ end }, row) => rows[row] !== rows[at] || end <= cue.start)),
    );
  }
});

property("undo and redo pass through every state, and leave the desk alone while the sound stays", (below) => {
  const store = storeOf(30);
  const states = [store.doc];
  for (let step = 0; step < 30; step++) {
    store.change(anyEdit(store.doc, below));
    if (!edits.isSameWork(store.doc, states.at(-1))) states.push(store.doc);
  }
  for (const [step, expected] of [
    [-1, states.toReversed()],
    [1, states],
  ]) {
    for (const state of expected.slice(1)) {
      const { desk, sound } = store.doc;
      store.travel(step);
      assert.deepEqual(work(store.doc), work(state));
      if (store.doc.sound === sound) assert.deepEqual(store.doc.desk, desk);
    }
    assert.ok(!store.can(step));
  }
});

property("a project opens as it was saved", async (below) => {
  let doc = storeOf(30).doc;
  for (let step = 0; step < 25; step++) doc = anyEdit(doc, below)(doc);
  const opened = await fromFile(new File([await toFile(doc)], "a.emoanim"));
  assert.deepEqual(toRecord(opened), toRecord(doc));
  assert.deepEqual(await opened.sound.file.arrayBuffer(), await doc.sound.file.arrayBuffer());
  assert.deepEqual(await opened.avatar?.arrayBuffer(), await doc.avatar?.arrayBuffer());
});

test("a project of version 1 opens, and a damaged or later one is refused by name", async () => {
  const stored = readFileSync(new URL("../stored/v2/line.emoanim", import.meta.url), "utf8");
  const open = (text) => fromFile(new File([text], "line.emoanim"));
  const doc = await open(stored);
  assert.equal(timelineText(doc), "0-2 happy:0.5+sad, 1-1.6 nod");
  assert.match(await doc.sound.file.text(), /^RIFF/);
  assert.equal(doc.host, "head");
  const changed = (fields) => JSON.stringify({ ...JSON.parse(stored), ...fields });
  for (const [text, message] of [
    ["[]", /line.emoanim is not a project/],
    [stored.slice(0, 200), /cut short/],
    [changed({ version: 2 }), /version 2.*Upgrade/],
    [changed({ spans: [span(0, 2, "sad"), span(1, 3, "sad")] }), /"spans" can't be read/],
    [changed({ sound: { name: "a", seconds: 1, base64: "*" } }), /"sound" can't be read/],
    ...Object.keys(work(doc))
      .slice(2)
      .map((name) => [changed({ [name]: [7] }), new RegExp(`"${name}" can't`)]),
  ]) {
    await assert.rejects(open(text), message);
  }
});

test("a span nudged over its neighbour and back leaves it whole, and nothing to undo", () => {
  const store = storeOf(9, span(0, 2, "happy"), span(2, 4, "sad"));
  const nudge = (by) => store.change(put("spans", moved(store.doc.spans[0], null, by, 9)), "nudge");
  for (let step = 0; step < 10; step++) nudge(0.05);
  assert.equal(timelineText(store.doc), "0.5-2.5 happy, 2.5-4 sad");
  for (let step = 0; step < 10; step++) nudge(-0.05);
  assert.equal(timelineText(store.doc), "0-2 happy, 2-4 sad");
  assert.ok(!store.can(-1));
});

test("typed edges move a span over its neighbours and erase none, in either order", () => {
  for (const [row, edges, expected] of [
    [0, { start: 192.4, end: 193.1 }, "60-65 sad, 192.4-193.1 happy"],
    [0, { end: 193.1, start: 192.4 }, "60-65 sad, 192.4-193.1 happy"],
    [1, { start: 5, end: 8 }, "5-8 sad, 10-12 happy"],
    [1, { end: 3, start: 1 }, "1-3 sad, 10-12 happy"],
  ]) {
    const store = storeOf(300, span(10, 12, "happy"), span(60, 65, "sad"));
    store.change(edits.select(store.doc.spans[row].id));
    for (const [edge, time] of Object.entries(edges)) {
      store.endStep();
      store.change(put("spans", withEdge(selection(store.doc).span, edge, time)), "move");
    }
    assert.equal(timelineText(store.doc), expected);
  }
});

test("strokes made while a timeline is on its way go over it, unless they are gone", () => {
  const store = storeOf(9);
  store.change(put("spans", span(8, 9, "angry")));
  const { mark } = store;
  store.change(put("spans", span(1, 2, "sad")));
  store.change(put("spans", span(4, 5, "fearful")));
  store.change(edits.remove("spans", store.doc.selected));
  store.change(put("cues", span(1, 2, "nod")));
  store.travel(-1);
  store.change(store.beneath(mark, setTimeline({ spans: [span(0, 3, "happy")], cues: [] })));
  assert.equal(timelineText(store.doc), "0-1 happy, 1-2 sad, 2-3 happy");
});

test("a recording keeps the user's timeline uncut, but not the last sound's", () => {
  const { doc } = storeOf(9, span(0, 9, "happy"));
  assert.equal(timelineText(setSound(sound(2))(doc)), "");
  const own = put("spans", span(9, 60, "sad"))(doc);
  assert.equal(timelineText(setSound(sound(2))(own)), "0-9 happy, 9-60 sad");
  assert.equal(timelineText(setSound(sound(2), { spans: [], cues: [] })(own)), "");
});

test("an edit outdates only the tiles in its reach, and Undo finds the old ones", () => {
  const [store, tiles] = [storeOf(600, span(0, 300, "happy")), new Tiles()];
  const outdated = () => {
    tiles.follow(store.doc, [1, 6]);
    return [...Array(150).keys()].filter((index) => !tiles.has(index));
  };
  for (const index of outdated()) tiles.add(tiles.key(index), index, { index }, store.doc.sound);
  store.change(put("spans", { ...store.doc.spans[0], end: 301 }));
  assert.deepEqual(outdated(), [74, 75, 76]);
  assert.deepEqual(tiles.get(75), { index: 75 });
  store.travel(-1);
  assert.deepEqual(outdated(), []);
  store.change(edits.setStyle({ head: 0 }));
  assert.equal(outdated().length, 150);
});
