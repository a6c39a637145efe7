"""Fitting the probe: the lip gap to video, phones to aligned speech, and effort to acted speech."""

import collections
import functools
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.linalg
from jaxtyping import Float
from tqdm import tqdm

from emoanim import assets
from emoanim.audio import activity, phones
from emoanim.audio.clock import FRAME_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.audio.encoder_config import EncoderConfig
from emoanim.audio.hints import COMPONENTS
from emoanim.audio.probe_features import linear
from emoanim.corpus.recordings import Piece
from emoanim.dataset.reader import Split
from emoanim.errors import InputError
from emoanim.labellers import probe
from emoanim.labellers.fitting.linear import pca_whitening
from emoanim.labellers.fitting.loop import fit
from emoanim.training import augment, selection

# Model-authored, from how loud and tense each acted emotion usually is. Other speech counts as 0.
_EFFORTS = {"angry": 1.0, "happy": 0.7, "fearful": 0.4, "bored": -0.3, "sad": -0.8}
_REACH = 4
_GAP_LAGS, _PHONE_DILATION = (-3, 0, 3), 2
_GAP_PENALTY, _EFFORT_PENALTY = 0.15, 1.0
_SPEAKER_BALANCE = 0.35
_UNACTED_WEIGHT = 0.1
_EFFORT_FRAMES, _QUIET_SECONDS = 30, 0.06
_PAUSE = np.eye(len(phones.CLASSES), dtype=np.float32)[0]
_ALTERED_SHARE, _HISSING_SHARE, _NOISE_SHARE = 0.55, 0.4, 0.25
_EPOCHS, _BATCH_SIZE = 8, 8
_progress = functools.partial(tqdm, leave=False, disable=None)
_log = logging.getLogger(__name__)


class _Window(NamedTuple):
    heard: Float[np.ndarray, "250 width"]
    shares: Float[np.ndarray, "250 classes"]  # Zeros where the phone is unknown.
    effort: Float[np.ndarray, "250"]  # NaN where there is no voice.
    speaker: str = ""


def fit_probe(
    encoder: EncoderConfig,
    footage: Split,
    speech: Iterable[Piece],
    noises: augment.Noises | None,
) -> probe.Probe:
    """Fits a probe on a frozen encoder.

    Args:
        footage: Tracked video, which teaches the lip gap.
        speech: Sound with phones or acted emotions, which teaches those and the vocal effort.
    """
    rng = np.random.default_rng(0)
    spoken = [w for piece in _progress(speech) for w in _windows(encoder, piece, noises, rng)]
    if not any(window.shares.any() for window in spoken):
        raise InputError("no speech has phones: give English text, or a .phones.csv beside a sound")
    each = (window.heard.astype(np.float32) for window in spoken)
    places = functools.reduce(np.add, each) / np.float32(len(spoken))
    silent = list(_without_a_voice(encoder, int(_NOISE_SHARE * len(spoken)) + 1, noises, rng))

    kernel = np.zeros((encoder.width, 2 * _REACH + 1, 2 + len(phones.CLASSES)), np.float32)
    gap = _fit_gap(encoder, footage, places)
    for lag, row in zip(_GAP_LAGS, gap, strict=True):
        kernel[:, _REACH + lag - 1 :, 0][:, :3] += np.outer(row, [0.25, 0.5, 0.25])
    kernel[:, _REACH, 1], effort_bias = _fit_effort(spoken, places)
    kernel[:, ::_PHONE_DILATION, 2:], phone_bias = _fit_phones([*spoken, *silent], places, rng)
    rows = np.concatenate([(w.heard - places)[~np.isnan(w.effort)][::3] for w in spoken])
    scale = rows.std(axis=0)
    basis = pca_whitening((rows - rows.mean(axis=0)) / scale, COMPONENTS, 0.0) / scale[:, None]
    if (shipped := probe.Probe.load(assets.PROBE)).encoder == encoder:
        # With its axes turned to match, the shipped models can go on learning from this probe.
        theirs = rows @ shipped.arrays["probe/basis"]
        basis = basis @ scipy.linalg.orthogonal_procrustes(rows @ basis, theirs)[0]

    # Subtracting each window position's mean feature is the same as a bias for each position.
    bias = -np.hstack([linear(jnp.asarray(places[None]), jnp.asarray(kernel))[0], places @ basis])
    bias[:, 1] += effort_bias
    bias[:, 2:-COMPONENTS] += phone_bias
    arrays = {"probe/kernel": kernel, "probe/basis": basis, "probe/bias": bias}
    arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
    classes = np.array([ord(letter) for letter in phones.CLASSES[1:]], np.int32)
    return probe.Probe(arrays | {"probe/classes": classes}, encoder)


def _windows(
    encoder: EncoderConfig, piece: Piece, noises: augment.Noises | None, rng: np.random.Generator
) -> Iterator[_Window]:
    timed, samples, speaker = piece.phones(), piece.samples, piece.recording.speaker
    is_acted = any(said.emotion for said in piece.utterances)
    if not timed and not is_acted:
        return
    if is_acted and speaker == piece.recording.path:
        speaker = ""  # Unnamed takes count as one speaker, since each alone has only one effort.
    speed = augment.draw_speed(rng) if (is_altered := rng.random() < _ALTERED_SHARE) else 1
    samples = augment.at_speed(samples, speed, round(len(samples) / speed))
    times = np.arange(len(samples) // SAMPLES_PER_FRAME + probe.WINDOW_FRAMES) * speed / FRAME_RATE
    shares, effort = phones.class_shares(timed, times), np.zeros(len(times), np.float32)
    for said in piece.utterances:
        effort[times >= said.start] = _EFFORTS.get(said.emotion, 0)
    sounding = activity.speaking(samples, 0)
    sounding = np.pad(sounding, (0, len(times) - len(sounding)))
    effort[~sounding] = np.nan
    # An aligner or a synthesiser lets a phone run on into the silence beside it.
    shares[shares.any(axis=1) & ~activity.widened(sounding, _QUIET_SECONDS)] = _PAUSE
    if is_altered:
        samples = in_noise(samples, noises, rng)
    for heard, start in zip(*probe.listen(encoder, samples), strict=True):
        inside = slice(start, start + probe.WINDOW_FRAMES)
        if shares[inside].any() or not timed:
            yield _Window(heard.astype(np.float16), shares[inside], effort[inside], speaker)


def in_noise(samples: Samples, noises: augment.Noises | None, rng: np.random.Generator) -> Samples:
    """Adds loud hiss more often than training does, since it hides m, b and p from the encoder."""
    if rng.random() < _HISSING_SHARE:
        level = samples.std() * 10 ** (rng.uniform(-20, -5) / 20)
        return samples + np.float32(level) * rng.standard_normal(len(samples), np.float32)
    return augment.degraded(noises.perhaps_with(samples, rng) if noises else samples, rng)


def voiceless(noises: augment.Noises | None, rng: np.random.Generator) -> Samples:
    """Draws one window of sound with no voice."""
    samples = np.zeros(length := probe.WINDOW_FRAMES * SAMPLES_PER_FRAME, np.float32)
    # Without other noise, the channel often adds hum, which is much like a held vowel.
    samples = augment.degraded(noises.perhaps_with(samples, rng) if noises else samples, rng)
    samples[round(rng.uniform(0.02, 2) * length) :] = 0  # A short file ends in mid-window.
    return samples


def _without_a_voice(
    encoder: EncoderConfig, count: int, noises: augment.Noises | None, rng: np.random.Generator
) -> Iterator[_Window]:
    pause = np.tile(_PAUSE, (probe.WINDOW_FRAMES, 1))
    for _ in _progress(range(count)):
        heard = probe.listen(encoder, voiceless(noises, rng))[0][0]
        yield _Window(heard.astype(np.float16), pause, np.full(len(pause), np.nan))


def _fit_gap(
    encoder: EncoderConfig, footage: Split, places: Float[np.ndarray, "250 width"]
) -> Float[np.ndarray, "lags width"]:
    """Fits the lip gap by ridge regression. Each clip is standardised, to hide its speaker."""
    size = len(_GAP_LAGS) * encoder.width
    gram, products = np.zeros((size, size)), np.zeros(size)
    chances = selection.chances(footage.entries, _SPEAKER_BALANCE)
    for record, chance in zip(_progress(footage), chances, strict=True):
        heard, starts = probe.listen(encoder, record.samples)
        rows = probe.joined(heard - places, starts)[: len(record.audio) // SAMPLES_PER_FRAME]
        clock, valid = np.arange(len(rows)) / FRAME_RATE, record.valid
        seen = np.interp(clock, record.times, valid, 0, 0) == 1
        gap = np.interp(clock[seen], record.times[valid], record.lip_gap[valid].astype(float))
        if len(gap) < 2 or not gap.std():
            continue
        padded = np.pad(rows - rows[seen].mean(axis=0), [(_REACH, _REACH), (0, 0)])
        stacked = np.hstack([padded[_REACH + lag :][: len(rows)] for lag in _GAP_LAGS])[seen]
        weight = float(chance / record.seconds)
        gram += weight * (stacked.T @ stacked)
        products += weight * (gap - gap.mean()) / gap.std() @ stacked
    if not gram.any():
        raise InputError("the lips never move in the data set's train split")
    return _ridge(gram, products, _GAP_PENALTY).reshape(len(_GAP_LAGS), -1)


def _fit_effort(
    windows: Sequence[_Window], places: Float[np.ndarray, "250 width"]
) -> tuple[Float[np.ndarray, "width"], float]:
    """Fits the effort to means over about half a second of voice.

    A single frame mostly tells its phone, and a fit to those shrinks every effort toward 0. Only
    the changes within a speaker are fitted, or it would learn which corpora and languages shout.
    """
    means: dict[str, list[np.ndarray]] = collections.defaultdict(list)
    for window in windows:
        rows = np.column_stack([window.heard - places, window.effort])[~np.isnan(window.effort)]
        if count := len(rows) // _EFFORT_FRAMES:
            means[window.speaker] += [part.mean(axis=0) for part in np.array_split(rows, count)]
    speakers = [np.array(rows) for rows in means.values()]
    changes = [(s - s.mean(axis=0)) * (1 if s[:, -1].any() else _UNACTED_WEIGHT) for s in speakers]
    rows, efforts = np.hsplit(np.concatenate(changes), [-1])
    kernel = _ridge(rows.T @ rows, rows.T @ efforts[:, 0], _EFFORT_PENALTY)
    every = np.concatenate(speakers)
    return kernel, float(np.median(every[:, -1] - every[:, :-1] @ kernel))


def _fit_phones(
    windows: Sequence[_Window], places: Float[np.ndarray, "250 width"], rng: np.random.Generator
) -> tuple[Float[np.ndarray, "width lags classes"], Float[np.ndarray, "classes"]]:
    """Fits the phones by multinomial logistic regression, on standardised features."""
    known = [window for window in windows if window.shares.any()]
    scale = np.concatenate([w.heard[::25] - places[::25] for w in known]).std(axis=0)[:, None, None]
    steps = max(_EPOCHS * len(known) // _BATCH_SIZE, 100)
    optimiser = optax.adamw(optax.cosine_decay_schedule(2e-3, steps), weight_decay=0.5)

    def loss(fitted: tuple, batch: tuple) -> jax.Array:
        heard, shares = batch
        logits = linear(heard - places, fitted[0] / scale, _PHONE_DILATION) + fitted[1]
        return optax.softmax_cross_entropy(logits, shares).sum() / (shares.sum() + 1)

    def batches() -> Iterator[tuple]:
        epochs = (rng.permutation(len(known)) for _ in itertools.count())
        order = itertools.chain.from_iterable(epochs)
        for _ in range(steps):
            chosen = [known[number] for number in itertools.islice(order, _BATCH_SIZE)]
            yield np.stack([w.heard for w in chosen]), np.stack([w.shares for w in chosen])

    bias = np.zeros(len(phones.CLASSES), np.float32)
    kernel = np.zeros((len(scale), 2 * _REACH // _PHONE_DILATION + 1, len(bias)), np.float32)
    (kernel, bias), losses = fit(loss, (kernel, bias), optimiser, batches(), steps)
    _log.info("the phones' cross-entropy on the training speech is %.2f", np.mean(losses[-50:]))
    return kernel / scale, bias


def _ridge(gram: np.ndarray, products: np.ndarray, penalty: float) -> np.ndarray:
    """Solves a ridge regression whose `penalty` applies as if the features were standardised."""
    return scipy.linalg.solve(gram + penalty * np.diag(np.diag(gram)), products, assume_a="pos")
