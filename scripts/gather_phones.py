"""Gathers speech whose phones are timed, for the visemes config, a file and a table a voice.

python scripts/gather_phones.py FOLDER

Piper reads Debian's fortunes aloud, and festvox-ru brings its own phones. It needs apt-get,
dpkg-deb and `piper-tts[alignment]`.
"""

import argparse
import random
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gather_speech import unpacked, write_sound
from make_speech import load_voice
from piper import SynthesisConfig

from emoanim import tables
from emoanim.audio.decode import open_sound

Phones = list[tuple[str, float]]  # Each with its length in seconds.
Sentences = Iterator[tuple[np.ndarray, Phones]]
RATE = 22_050
MINUTES = {"ljspeech": 6, "john": 7, "cori": 3}
# Piper's sound runs 35 ms ahead of its own phone times, going by where the hiss of an s peaks.
PIPER_EARLY_SAMPLES = 772
RUSSIAN_MINUTES = 12
RUSSIAN_TO_IPA = {"pp": "p", "bb": "b", "mm": "m", "ff": "f", "vv": "v", "uu": "u", "ur": "ʊ",
                  "oo": "o", "ii": "i", "i": "ɨ", "y": "ɨ", "yy": "ɨ", "sh": "ʃ", "sch": "ʃ",
                  "ch": "tʃ", "zh": "ʒ", "ay": "ə", "ae": "ə", "hh": "x"}  # fmt: skip


def fortunes() -> list[str]:
    with unpacked("fortunes-min") as folder:
        text = "".join(path.read_text() for path in sorted(folder.rglob("fortunes/*.u8")))
    return re.findall(r"[A-Z][a-z ,']{30,140}[.?!]", " ".join(text.split()))


def synthesised(name: str, texts: list[str]) -> Sentences:
    voice, rng = load_voice(name), random.Random(name)
    for text in rng.sample(texts, len(texts)):
        pace = SynthesisConfig(length_scale=rng.uniform(0.9, 1.25))
        for chunk in voice.synthesize(text, pace, include_alignments=True):
            phones: Phones = []
            for part in chunk.phoneme_alignments:
                seconds = part.num_samples / RATE
                if part.phoneme == "ː":
                    phones[-1] = (phones[-1][0], phones[-1][1] + seconds)
                elif part.phoneme in " ˈˌ":  # These take time too, from the sounds on both sides.
                    phones[-1] = (phones[-1][0], phones[-1][1] + seconds / 2)
                    phones.append(("", seconds / 2))
                elif phones and not phones[-1][0]:
                    phones[-1] = (part.phoneme, phones[-1][1] + seconds)
                else:
                    phones.append((part.phoneme, seconds))
            yield np.pad(0.7 * chunk.audio_float_array, (PIPER_EARLY_SAMPLES, 0)), phones


def russian() -> Sentences:
    with unpacked("festvox-ru") as folder:
        for labels in sorted(folder.rglob("lab/*.lab")):
            ends, _, names = zip(*map(str.split, labels.read_text().splitlines()[1:]), strict=True)
            lengths = np.diff(np.array(ends, float), prepend=0)
            sound = open_sound(labels.parents[1] / "wav" / f"{labels.stem}.wav")
            phones = [(RUSSIAN_TO_IPA.get(n, n), s) for n, s in zip(names, lengths, strict=True)]
            yield np.concatenate(list(sound.chunks(RATE))), phones


def write_voice(sentences: Sentences, minutes: float, output: Path) -> None:
    rng = np.random.default_rng(0)
    pieces, rows, now = [], [], 0.0
    for samples, phones in sentences:
        ends = now + np.cumsum([seconds for _, seconds in phones])
        rows += [
            (phone, f"{end - seconds:z.3f}", f"{end:.3f}")
            for (phone, seconds), end in zip(phones, ends, strict=True)
        ]
        pieces.append(np.pad(samples, (0, round(rng.uniform(0.05, 0.6) * RATE))))
        now += len(pieces[-1]) / RATE
        if now > 60 * minutes:
            break
    write_sound(np.concatenate(pieces), RATE, output)
    output.with_suffix(".phones.csv").write_bytes(
        tables.table_bytes(("phone", "start", "end"), rows)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    write_voice(russian(), RUSSIAN_MINUTES, folder / "russian.wav")
    texts = fortunes()
    for name, minutes in MINUTES.items():
        write_voice(synthesised(name, texts), minutes, folder / f"{name}.wav")


if __name__ == "__main__":
    main()
