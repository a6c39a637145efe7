"""Writes a data set in which the probe hears degraded speech, and the face is the clean speech's.

python scripts/make_degraded.py labelled/voices --noise noise/ --probe probe.safetensors -o degraded

A model that trains on stored hints never hears the augmentation. From these records it learns to
shut its lips on an m that noise hides, and to rest where the probe takes noise for a voice.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from emoanim import storage
from emoanim.audio.clock import SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.corpus import publish
from emoanim.dataset import manifest
from emoanim.dataset.reader import Dataset
from emoanim.dataset.record import SpeechRecord, speech_record
from emoanim.dataset.writer import write_records
from emoanim.face import shapes
from emoanim.labellers.fitting.probe import in_noise, voiceless
from emoanim.labellers.probe import WINDOW_FRAMES, Probe
from emoanim.training import augment
from emoanim.training.sampling import Mixture

VOICELESS_SHARE = 0.45
BARE_SHARE = 0.3  # Of those, with only hum or hiss.


def degraded(
    speech: Mixture, noises: augment.Noises | None, probe: Probe
) -> Iterator[SpeechRecord]:
    """Yields records of at most one window of the probe, since a shorter one costs as much."""
    rng = np.random.default_rng(0)
    while True:
        if rng.random() < VOICELESS_SHARE:
            samples = voiceless(None if rng.random() < BARE_SHARE else noises, rng)
            samples[: max(round(rng.uniform(-2, 0.5) * len(samples)), 0)] = 0  # A file starts.
            weights = np.zeros((WINDOW_FRAMES, len(shapes.NAMES)), np.float32)
        else:
            clip = speech.records[speech.draw(rng)].view()
            first = rng.integers(max(len(clip.times) - WINDOW_FRAMES, 0) + 1)
            weights = clip.arrays["weights"][first : first + WINDOW_FRAMES]
            start = first * SAMPLES_PER_FRAME
            audio = clip.arrays["audio"][start : start + len(weights) * SAMPLES_PER_FRAME]
            samples = in_noise(audio / np.float32(32768), noises, rng)
        audio, hints = (samples.clip(-1, 1) * 32767).astype(np.int16), probe(samples)
        yield speech_record("degraded", "", 0.0, audio, weights, hints.astype(np.float16), [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--noise", nargs="+", default=[])
    parser.add_argument("--probe", type=Path, required=True)
    parser.add_argument("-o", "--output", required=True)
    parser.add_argument("--minutes", type=float, default=190)
    args = parser.parse_args()
    speech = Mixture([Dataset(path).required_split("train") for path in args.datasets], (), 0.25)
    probe, count = Probe.load(args.probe), 60 * args.minutes * SAMPLE_RATE / SAMPLES_PER_FRAME
    records = degraded(speech, augment.read_noises(args.noise), probe)
    publish.check_output(args.output, is_speech=True)
    staging = publish.claim_output(args.output)
    shard = storage.join(staging, "shards", "train")
    entries = write_records(shard, itertools.islice(records, round(count / WINDOW_FRAMES)))
    index = manifest.Manifest(manifest.FORMAT_VERSION, (), False, {}, probe.digest)
    publish.update(args.output, staging, {"train": entries}, index)


if __name__ == "__main__":
    main()
