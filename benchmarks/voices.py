"""The model card's measures on sound with no video: articulation, Mandarin, effort and noise."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.signal

import emoanim
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.audio.decode import open_sound
from emoanim.audio.phones import PAUSE, Phone, with_glides
from emoanim.corpus.recordings import list_recordings, pieces
from emoanim.evaluation import metrics
from emoanim.evaluation.articulation import articulation, during, rounder
from emoanim.face import mouth, shapes

Change = Callable[[np.ndarray], np.ndarray]
Rows = Iterator[tuple[str, str]]
PARTED_MM, PUCKERED = 3, 0.2
LONGEST_SECONDS = 40  # Of each noise, and each take with a rig's curves.
PUCKER = shapes.INDEX["mouthPucker"]


class Trial:
    def __init__(self, model: str) -> None:
        self.model = emoanim.load(model)

    def weights(self, samples: np.ndarray, timeline: str | None = None) -> np.ndarray:
        return self.model.animate(samples, timeline, fps=FRAME_RATE, sample_rate=SAMPLE_RATE).values

    def gap(self, samples: np.ndarray, timeline: str | None = None) -> np.ndarray:
        return mouth.lip_gap(self.weights(samples, timeline))


class Line(NamedTuple):
    speaker: str
    samples: np.ndarray
    phones: list[Phone]
    emotion: str = ""


def read(path: Path, seconds: int | None = None) -> np.ndarray:
    samples = np.concatenate(list(open_sound(path).chunks(SAMPLE_RATE)))
    return samples[: seconds and seconds * SAMPLE_RATE]


def held_out_lines(folder: Path, split: str) -> list[Line]:
    """Reads and aligns the speech that `make models` held back. An acted take is a line."""
    lines = []
    spoken = [r for r in list_recordings([str(folder / "voices.csv")]) if r.split == split]
    for recording in spoken + list_recordings([str(folder / "songs" / split)]):
        for piece in pieces(recording):
            if phones := piece.phones():
                lines.append(Line(recording.speaker, piece.samples, phones))
            for said in filter(lambda said: said.emotion, piece.utterances):
                first, last = (round(time * SAMPLE_RATE) for time in (said.start, said.end or 0))
                lines.append(Line(recording.speaker, piece.samples[first:last], [], said.emotion))
    return lines


def noise(length: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(length)


def in_white_noise(samples: np.ndarray) -> np.ndarray:
    return samples + noise(len(samples)) * samples.std() / 10**0.5


def telephone(samples: np.ndarray) -> np.ndarray:
    """300 to 3400 Hz at 8 kHz, in eight bits of mu-law."""
    band = scipy.signal.butter(4, (300, 3400), "band", fs=SAMPLE_RATE, output="sos")
    narrow = scipy.signal.resample_poly(scipy.signal.sosfiltfilt(band, samples), 1, 2)
    coded = np.round(127 * np.sign(narrow) * np.log1p(255 * np.abs(narrow)) / np.log(256)) / 127
    return scipy.signal.resample_poly(np.sign(coded) * (256 ** np.abs(coded) - 1) / 255, 2, 1)


def quiet_sounds() -> list[np.ndarray]:
    """Silence, hiss at -50 and -30 dB, and rumble and a 50 Hz hum at -30 dB."""
    clock = np.arange(4 * SAMPLE_RATE) / SAMPLE_RATE
    hiss = noise(len(clock))
    rumble = scipy.signal.lfilter([1], [1, -0.995], hiss)
    hum = sum(0.035 / n * np.sin(100 * np.pi * n * clock) for n in range(1, 9))
    return [0 * hiss, 0.003 * hiss, 0.03 * hiss, 0.03 * rumble / rumble.std(), np.asarray(hum)]


def of(lines: Sequence[Line], name: str) -> list[Line]:
    return [line for line in lines if name in line.speaker]


def articulated(
    trial: Trial, lines: Sequence[Line], emotion: str | None = None, change: Change = np.asarray
) -> dict[str, float]:
    return articulation(
        (trial.weights(change(line.samples), emotion), line.phones) for line in lines
    )


def english(trial: Trial, lines: Sequence[Line]) -> Rows:
    readers = of(lines, "librispeech")
    adults, children = articulated(trial, readers), articulated(trial, of(lines, "speechocean"))
    yield "m, b and p shut", f"{adults['mbp_shut']:.0%}"
    for name, change in ("in white noise at 10 dB", in_white_noise), ("by telephone", telephone):
        shut = articulated(trial, readers[::2], None, change)["mbp_shut"]
        yield f"The same {name}", f"{shut:.0%}"
    yield "The same for children", f"{children['mbp_shut']:.0%}"
    yield "f and v narrow", f"{adults['fv_narrow']:.0%}"
    yield "The same for children", f"{children['fv_narrow']:.0%}"
    yield "t, d, n, k and s open", f"{adults['tdnks_open']:.0%}"
    yield '"ah" wider than "ee"', f"{adults['ah_over_ee']:.0%}"
    yield '"oo" rounder than "ee"', f"{adults['oo_rounder']:.0%}"
    yield 'The jaw on s, as a share of that on "ah"', f"{adults['jaw_on_s']:.2f}"
    yield 'The jaw on "ah"', f"{adults['jaw_on_ah']:.2f}"


def under_emotions(trial: Trial, lines: Sequence[Line]) -> Rows:
    readers = of(lines, "librispeech")[::2]
    scores = [articulated(trial, readers, emotion) for emotion in trial.model.emotions[1:]]
    names = {"mbp_shut": "m, b and p shut", "fv_narrow": "f and v narrow"}
    for key, name in (names | {"oo_rounder": '"oo" rounder'}).items():
        yield f"Under the worst emotion: {name}", f"{min(score[key] for score in scores):.0%}"


def changes(trial: Trial) -> Rows:
    """Times a change between any two emotions but laughing, which never settles."""
    halves = []
    for first, second in itertools.permutations(set(trial.model.emotions) - {"laughing"}, 2):
        face = trial.weights(np.zeros(4 * SAMPLE_RATE), f"0-2 {first}, 2-4 {second}")
        moved = (face - face[0])[:, ~shapes.GENERATED]
        is_half_done = moved @ moved[-1] >= moved[-1] @ moved[-1] / 2
        halves.append(abs(is_half_done.argmax() / FRAME_RATE - 2))
    yield "A change of emotion is half done within, ms", f"{1000 * max(halves):.0f}"


def mandarin(trial: Trial, lines: Sequence[Line], tables: Sequence[Path]) -> Rows:
    takes = [(trial.weights(s.samples), with_glides(s.phones)) for s in of(lines, "aishell")]
    scores = articulation(takes)
    yield "Mandarin: b, p and m shut", f"{scores['mbp_shut']:.0%}"
    yield "Mandarin: f narrows", f"{scores['fv_narrow']:.0%}"
    yield "Mandarin: u and ü rounder than i", f"{rounder(takes, 'u y', 'i'):.0%}"
    yield "The same for ü alone", f"{rounder(takes, 'y', 'i'):.0%}"
    pauses = [during(w, a + 0.1, b - 0.1) for w, said in takes for p, a, b in said if p == PAUSE]
    puckered = np.concatenate(pauses)[:, PUCKER] > PUCKERED
    yield "Mandarin: frames of pauses with a pucker (lower is better)", f"{puckered.mean():.1%}"
    fits = []
    for table in tables:
        curves = np.genfromtxt(table, delimiter=",", names=True)
        gap = trial.gap(read(table.with_suffix(".ogg"), LONGEST_SECONDS))
        fits.append(metrics.lip_sync(gap, curves["time"], curves["mouth_stretch_c"])[0])
    yield "Mandarin: r of the lip gap with a rig's jaw", f"{np.mean(fits):.2f}"


def effort(trial: Trial, lines: Sequence[Line]) -> Rows:
    angry, sad = (
        np.mean([np.percentile(trial.gap(s.samples), 95) for s in lines if s.emotion == emotion])
        for emotion in ("angry", "sad")
    )
    yield "How much wider EmoDB's angry takes open than its sad ones", f"{angry / sad - 1:.0%}"
    vowels = []
    for line in of(lines, "held_"):
        gap = trial.gap(line.samples)
        long = [(a, b) for phone, a, b in line.phones if phone != PAUSE and b - a > 1]
        vowels += [during(gap, a + 0.2, b - 0.2).min() > mouth.SHUT_MM for a, b in long]
    yield "Vowels held for 1.2 to 3.5 s that never shut", f"{np.mean(vowels):.0%}"
    pulses = []
    for line in of(lines, "laughed_"):
        weights = trial.weights(line.samples)
        pulses += [during(weights, a, b) for phone, a, b in line.phones if phone != PAUSE]
    rows = np.concatenate(pulses)
    mouthed = (mouth.lip_gap(rows) <= mouth.SHUT_MM) | (rows[:, PUCKER] > PUCKERED)
    yield "Frames of a laugh with shut or puckered lips (lower is better)", f"{mouthed.mean():.0%}"


def other_sounds(trial: Trial, lines: Sequence[Line], folder: Path) -> Rows:
    sounds = {path.stem: read(path, LONGEST_SECONDS) for path in sorted(folder.glob("*.wav"))}
    tunes = [sounds.pop(name) for name in list(sounds) if name.startswith("music")]
    for name, kind in ("music", tunes), ("everyday noise", sounds.values()):
        parted = np.mean([(trial.gap(sound) > PARTED_MM).mean() for sound in kind])
        yield f"Frames with the lips over 3 mm apart in {name} (lower is better)", f"{parted:.1%}"
    widest = max(trial.gap(sound).max() for sound in quiet_sounds())
    yield "The widest gap in silence, hiss, hum or rumble, mm", f"{widest:.1f}"
    music, fits = np.concatenate(tunes), []
    for number, (_, samples, *_) in enumerate(of(lines, "librispeech")[::4]):
        under = np.resize(np.roll(music, -7 * SAMPLE_RATE * number), len(samples))
        mixed = samples + under * samples.std() / under.std() / 10**0.5
        fits.append(np.corrcoef(trial.gap(samples), trial.gap(mixed))[0, 1])
    yield "Speech 10 dB over music: r with the clean take", f"{np.mean(fits):.2f}"


def song_and_shout(trial: Trial, folder: Path) -> Rows:
    parted = trial.gap(read(folder / "song.ogg", LONGEST_SECONDS)) > PARTED_MM
    yield "Frames with the lips over 3 mm apart in a song", f"{parted.mean():.0%}"
    shout, murmur = (
        np.percentile(trial.gap(read(folder / name)), 95)
        for name in ("english_anger.wav", "english_sad_44k.wav")
    )
    yield "How much wider an angry English line opens than a sad one", f"{shout / murmur - 1:.0%}"
