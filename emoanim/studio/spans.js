// Spans of emotions and of cues, as data. No span is changed in place.

export const SHORTEST = 0.05;
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const level = (strengths) => Math.max(0, ...Object.values(strengths));
export const strongest = (strengths) => Object.keys(strengths).find((name) => strengths[name] === level(strengths));
export const byStart = (first, second) => first.start - second.start;
const rounded = (value) => Math.round(value * 1000) / 1000;

let count = 0;
export const newId = () => ++count;

export const mixText = (strengths) =>
  Object.entries(strengths)
    .map(([name, value]) => (value === 1 ? name : `${name}:${value}`))
    .join("+") || "neutral";

export const asText = (spans, between = ", ") =>
  spans.map((span) => `${span.start}-${span.end} ${mixText(span.strengths)}`).join(between);

/** Rounds a span's numbers to thousandths, and gives it an id if it has none. */
export function tidy({ id = newId(), start, end, strengths }) {
  const entries = Object.entries(strengths).map(([name, value]) => [name, rounded(value)]);
  return { id, start: rounded(start), end: rounded(end), strengths: Object.fromEntries(entries) };
}

/** Lays a span over ordered ones that don't overlap, which give way. A neutral span only erases. */
export function painted(spans, span) {
  const others = spans.flatMap((old) => {
    if (old.end <= span.start || old.start >= span.end) return [old];
    const before = old.start < span.start ? [{ ...old, end: span.start }] : [];
    const after = old.end > span.end ? [{ ...old, id: before.length ? newId() : old.id, start: span.end }] : [];
    return [...before, ...after];
  });
  return level(span.strengths) ? [...others, span].sort(byStart) : others;
}

/** Moves the "start", the "end" or else both. It stops at the time `last`, unless it is past that already. */
export function moved(span, edge, by, last) {
  const { start, end } = span;
  const [shortest, latest] = [Math.min(SHORTEST, end - start), Math.max(last, end)];
  if (edge === "start") return { ...span, start: clamp(start + by, 0, end - shortest) };
  if (edge === "end") return { ...span, end: clamp(end + by, start + shortest, latest) };
  const shift = clamp(by, -start, latest - end);
  return { ...span, start: start + shift, end: end + shift };
}

/** Puts the "start" or the "end" at `time`. If that would pass the other edge, the whole span moves. */
export function withEdge(span, edge, time) {
  const passes = edge === "start" ? time >= span.end : time <= span.start;
  if (!passes) return { ...span, [edge]: time };
  const shift = time - span[edge];
  return { ...span, start: Math.max(span.start + shift, 0), end: Math.max(span.end + shift, SHORTEST) };
}

/** Scales a mix, so that its strongest part is as `wanted`. */
export function withLevel(strengths, wanted) {
  const [from, to] = [level(strengths), clamp(wanted, 0.05, 1)];
  const entries = Object.entries(strengths).map(([name, value]) => [name, rounded(from ? (value * to) / from : to)]);
  return Object.fromEntries(entries);
}

/** The row of each of some ordered cues, so that no two in a row overlap. */
export function rowsOf(cues) {
  const ends = [];
  return cues.map((cue) => {
    const free = ends.findIndex((end) => end <= cue.start);
    const row = free < 0 ? ends.length : free;
    ends[row] = cue.end;
    return row;
  });
}
