"""Synthesises Mandarin in Kokoro's eight voices, with the times of its phones beside each sound.

python scripts/make_mandarin.py mandarin --minutes 60

The sentences are random words from jieba's dictionary. Words that are rich in the sounds that
English lacks, or that shut the lips, are drawn more often. A stopped run goes on where it was.
"""

import argparse
import itertools
import re
from pathlib import Path

import jieba
import numpy as np
import soundfile
import soxr
from make_music import write_sound
from pypinyin import lazy_pinyin

from emoanim import tables
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.speech.kokoro import Kokoro

VOICES = (
    "zf_xiaobei", "zm_yunjian", "zf_xiaoni", "zm_yunxi", "zf_xiaoxiao", "zm_yunxia", "zf_xiaoyi",
    "zm_yunyang",
)  # fmt: skip
# Pinyin's ü is rare, and is written u after j, q, x and y.
BOOSTS = {"[jqxy]u|.v": 4.0, "[bpmf]": 1.6}
LEAST_COUNT = 1500


def vocabulary() -> tuple[list[str], np.ndarray]:
    """Returns the common words, and the chance of drawing each."""
    jieba.initialize()
    counts = {word: n for word, n in jieba.dt.FREQ.items() if n >= LEAST_COUNT}
    chances = np.sqrt(list(counts.values()))
    for number, word in enumerate(counts):
        for syllable, (start, boost) in itertools.product(lazy_pinyin(word), BOOSTS.items()):
            chances[number] *= boost if re.match(start, syllable) else 1
    return list(counts), chances / chances.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    args = parser.parse_args()
    (words, chances), seconds = vocabulary(), 0.0
    for number in itertools.count():
        if not (path := args.output / f"{number:04d}.wav").exists():
            rng = np.random.default_rng(number)
            clauses = ("".join(rng.choice(words, count, p=chances)) for count in (5, 5))
            text = "，".join(clauses) + rng.choice(list("。。？！"))
            speech = Kokoro(VOICES[number % len(VOICES)]).say(text, [])
            args.output.mkdir(parents=True, exist_ok=True)
            table = tables.table_bytes(("phone", "start", "end"), speech.phones)
            path.with_suffix(".phones.csv").write_bytes(table)
            write_sound(path, soxr.resample(speech.samples, speech.sample_rate, SAMPLE_RATE))
        if (seconds := seconds + soundfile.info(path).duration) >= 60 * args.minutes:
            break


if __name__ == "__main__":
    main()
