// The timeline as data: ordered spans that don't overlap, and their history. No span is changed in place.

export const SHORTEST = 0.05;
const rounded = (value) => Math.round(value * 100) / 100;
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const level = (span) => Math.max(0, ...Object.values(span.strengths));
export const strongest = (span) =>
  Object.keys(span.strengths).find((name) => span.strengths[name] === level(span));

export const mixText = (strengths) =>
  Object.entries(strengths)
    .map(([name, value]) => (value === 1 ? name : `${name}:${value}`))
    .join("+") || "neutral";

export const asText = (spans) =>
  spans.map((span) => `${span.start}-${span.end} ${mixText(span.strengths)}`).join(", ");

export function tidy({ start, end, strengths }) {
  const entries = Object.entries(strengths).map(([name, value]) => [name, rounded(value)]);
  return {
    start: rounded(start),
    end: rounded(end),
    strengths: Object.fromEntries(entries.filter(([, value]) => value > 0)),
  };
}

/** Lays a span over the others, which give way. A neutral one only erases. */
export function painted(spans, span) {
  const others = spans
    .flatMap((old) => [
      { ...old, end: Math.min(old.end, span.start) },
      { ...old, start: Math.max(old.start, span.end) },
    ])
    .filter((old) => old.end > old.start);
  return [...others, span].filter(level).sort((a, b) => a.start - b.start);
}

export function withLevel(span, wanted) {
  const factor = clamp(wanted, 0.05, 1) / level(span);
  const entries = Object.entries(span.strengths).map(([name, value]) => [name, value * factor]);
  return tidy({ ...span, strengths: Object.fromEntries(entries) });
}

export class History {
  #states;
  #index = 0;

  constructor(spans) {
    this.#states = [spans];
  }

  get current() {
    return this.#states[this.#index];
  }

  can(step) {
    return this.#index + step in this.#states;
  }

  go(step) {
    if (this.can(step)) this.#index += step;
  }

  push(spans) {
    if (asText(spans) !== asText(this.current)) this.#states.splice(++this.#index, Infinity, spans);
  }
}
