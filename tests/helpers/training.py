"""Helpers for the tests that run training."""

import json

from benchmarks.generated import make_record

UNHEARD = make_record("new.mp4", "new", "neutral", 4.0, seed=77)


def metrics(workdir, name="loss"):
    path = workdir / "metrics.jsonl"
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return [row[name] for row in rows if name in row]
