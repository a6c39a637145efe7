"""Remakes the classifier of sentences behind `-e auto`, and prints how it does on unseen ones.

python scripts/fit_text_emotions.py ../shared/data
"""

import argparse
import csv
import re
from pathlib import Path

import numpy as np
import yaml

from emoanim import assets, tensors
from emoanim.audio.pinyin import HAN
from emoanim.inference.auto import SURE
from emoanim.labellers.fitting.linear import logistic_regression
from emoanim.labellers.mlp import softmax
from emoanim.labellers.text_emotions import embeddings
from emoanim.labellers.voice_emotions import FORMAT_VERSION, Header
from emoanim.timeline.vocabulary import NEUTRAL

_SENTENCES = yaml.safe_load(Path(__file__).with_name("text_emotions.yaml").read_text("utf-8"))
_CLASSES = np.array(list(_SENTENCES["train"]))
_PENALTY, _FOLDS, _NEWS_LINES = 0.02, 5, 100


def labelled(split: str) -> tuple[list[str], np.ndarray]:
    pairs = [(s, name) for name, text in _SENTENCES[split].items() for s in text.splitlines()]
    return [sentence for sentence, _ in pairs], np.array([name for _, name in pairs])


def fit(features: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Adam's steps suit features of about 1, and these have a length of 1 in all.
    scale, targets = features.shape[1] ** 0.5, (names[:, None] == _CLASSES).astype(np.float32)
    weights = np.ones(len(names), np.float32)
    kernel, bias = logistic_regression(scale * features, targets, weights, _PENALTY * scale**2)
    return np.float32(scale * kernel), np.float32(bias)


def report(title: str, true: np.ndarray, logits: np.ndarray) -> None:
    chances = softmax(logits)
    proposed = np.where(chances.max(axis=1) >= SURE, _CLASSES[chances.argmax(axis=1)], NEUTRAL)
    for kind, rows in ("with an emotion", true != NEUTRAL), ("neutral", true == NEUTRAL):
        if rows.any():
            is_right, is_neutral = (proposed == true)[rows], (proposed == NEUTRAL)[rows]
            shares = is_right, is_neutral & ~is_right, ~is_neutral & ~is_right
            cells = " | ".join(f"{share.mean():.0%}" for share in shares)
            print(f"| {title}, {kind} | {rows.sum()} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    table = parser.parse_args().data / "aishell1/utterances.csv"
    sentences, names = labelled("train")
    # Whisper seldom writes "!", so a sentence that has one is learned without it too.
    flat = {n: re.sub("[!\uff01]", ".", s) for n, s in enumerate(sentences)}
    flat = {n: s for n, s in flat.items() if s != sentences[n]}
    rows = np.array([*range(len(sentences)), *flat])
    features, names, folds = embeddings([*sentences, *flat.values()]), names[rows], rows % _FOLDS
    held_out = np.zeros((len(names), len(_CLASSES)))
    for fold in range(_FOLDS):
        kernel, bias = fit(features[folds != fold], names[folds != fold])
        held_out[folds == fold] = features[folds == fold] @ kernel + bias
    print("| Sentences | Count | Right | Left neutral | Wrong |\n|---|--:|--:|--:|--:|")
    report("Cross-validation", names, held_out)

    kernel, bias = fit(features, names)
    header = Header(FORMAT_VERSION, tuple(_CLASSES.tolist()))
    assets.TEXT_EMOTIONS.write_bytes(tensors.pack({"kernel": kernel, "bias": bias}, header))
    sentences, names = labelled("test")
    logits = embeddings(sentences) @ kernel + bias
    is_chinese = np.array([bool(re.search(HAN, sentence)) for sentence in sentences])
    report("English test", names[~is_chinese], logits[~is_chinese])
    report("Chinese test", names[is_chinese], logits[is_chinese])
    rows = csv.DictReader(table.read_text("utf-8").splitlines())
    news = [row["text"] for row in rows if "S0252" in row["speaker"]][:_NEWS_LINES]
    report("AISHELL-1's news", np.array([NEUTRAL] * len(news)), embeddings(news) @ kernel + bias)


if __name__ == "__main__":
    main()
