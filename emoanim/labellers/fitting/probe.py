"""Fitting the probe: the lip gap to video, phones to aligned speech, and effort to acted speech."""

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

from emoanim.audio import activity, phones
from emoanim.audio.clock import FRAME_RATE, SAMPLES_PER_FRAME
from emoanim.audio.encoder_config import EncoderConfig
from emoanim.audio.hints import COMPONENTS
from emoanim.audio.probe_features import linear
from emoanim.corpus.recordings import Piece
from emoanim.dataset.record import Record
from emoanim.errors import InputError
from emoanim.labellers import probe
from emoanim.labellers.fitting.linear import pca_whitening
from emoanim.labellers.fitting.loop import fit
from emoanim.training import augment

# Model-authored, from how loud and tense each acted emotion usually is. Other speech counts as 0.
_EFFORTS = {"angry": 1.0, "happy": 0.7, "fearful": 0.4, "bored": -0.3, "sad": -0.8}
_REACH = 4
_GAP_LAGS, _PHONE_LAGS = (-3, 0, 3), (-2, 0, 2)
_GAP_PENALTY, _EFFORT_PENALTY = 0.2, 0.3
_DEGRADED_SHARE, _NOISE_SHARE = 0.35, 0.25
_EPOCHS, _BATCH_SIZE = 8, 8
_progress = functools.partial(tqdm, leave=False, disable=None)
_log = logging.getLogger(__name__)


class _Window(NamedTuple):
    heard: Float[np.ndarray, "250 width"]
    shares: Float[np.ndarray, "250 classes"]  # Zeros where the phone is unknown.
    effort: Float[np.ndarray, "250"]  # NaN where there is no voice.


def fit_probe(
    encoder: EncoderConfig,
    footage: Iterable[Record],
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
    rows, efforts = _in_speech(spoken, places)
    kernel[:, _REACH, 1] = _ridge(rows.T @ rows, rows.T @ efforts, _EFFORT_PENALTY)
    by_lag, phone_bias = _fit_phones([*spoken, *silent], places, rng)
    kernel[:, np.add(_PHONE_LAGS, _REACH), 2:] = by_lag[:, np.add(_PHONE_LAGS, 2)]
    scale = rows.std(axis=0)
    basis = pca_whitening((rows - rows.mean(axis=0)) / scale, COMPONENTS, 0.0) / scale[:, None]

    # Subtracting each window position's mean feature is the same as a bias for each position.
    bias = -np.hstack([linear(jnp.asarray(places[None]), jnp.asarray(kernel))[0], places @ basis])
    bias[:, 1] += efforts.mean()
    bias[:, 2:-COMPONENTS] += phone_bias
    arrays = {"probe/kernel": kernel, "probe/basis": basis, "probe/bias": bias}
    return probe.Probe({name: a.astype(np.float32) for name, a in arrays.items()}, encoder)


def _windows(
    encoder: EncoderConfig, piece: Piece, noises: augment.Noises | None, rng: np.random.Generator
) -> Iterator[_Window]:
    timed, samples = piece.phones(), piece.samples
    if not timed and not any(said.emotion for said in piece.utterances):
        return
    times = np.arange(len(samples) // SAMPLES_PER_FRAME + probe.WINDOW_FRAMES) / FRAME_RATE
    shares, effort = phones.class_shares(timed, times), np.zeros(len(times), np.float32)
    for said in piece.utterances:
        effort[times >= said.start] = _EFFORTS.get(said.emotion, 0)
    sounding = activity.speaking(samples, 0)
    effort[~np.pad(sounding, (0, len(times) - len(sounding)))] = np.nan
    if rng.random() < _DEGRADED_SHARE:
        samples = augment.degraded(noises.under(samples, rng) if noises else samples, rng)
    for heard, start in zip(*probe.listen(encoder, samples), strict=True):
        inside = slice(start, start + probe.WINDOW_FRAMES)
        if shares[inside].any() or not timed:
            yield _Window(heard.astype(np.float16), shares[inside], effort[inside])


def _without_a_voice(
    encoder: EncoderConfig, count: int, noises: augment.Noises | None, rng: np.random.Generator
) -> Iterator[_Window]:
    length = probe.WINDOW_FRAMES * SAMPLES_PER_FRAME
    pause = np.tile(np.eye(len(phones.CLASSES), dtype=np.float32)[0], (probe.WINDOW_FRAMES, 1))
    for _ in _progress(range(count)):
        samples = np.zeros(length, np.float32)
        samples = augment.degraded(noises.alone(length, rng) if noises else samples, rng)
        samples[round(rng.uniform(0.2, 3) * length) :] = 0  # A short file ends in mid-window.
        heard = probe.listen(encoder, samples)[0][0]
        yield _Window(heard.astype(np.float16), pause, np.full(len(pause), np.nan))


def _fit_gap(
    encoder: EncoderConfig, footage: Iterable[Record], places: Float[np.ndarray, "250 width"]
) -> Float[np.ndarray, "lags width"]:
    """Fits the lip gap by ridge regression. Each clip is standardised, to hide its speaker."""
    size = len(_GAP_LAGS) * encoder.width
    gram, products = np.zeros((size, size)), np.zeros(size)
    for record in _progress(footage):
        heard, starts = probe.listen(encoder, record.samples)
        rows = probe.joined(heard - places, starts)[: len(record.audio) // SAMPLES_PER_FRAME]
        clock, valid = np.arange(len(rows)) / FRAME_RATE, record.valid
        seen = np.interp(clock, record.times, valid, 0, 0) == 1
        gap = np.interp(clock[seen], record.times[valid], record.lip_gap[valid].astype(float))
        if len(gap) < 2 or not gap.std():
            continue
        padded = np.pad(rows - rows[seen].mean(axis=0), [(_REACH, _REACH), (0, 0)])
        stacked = np.hstack([padded[_REACH + lag :][: len(rows)] for lag in _GAP_LAGS])[seen]
        gram += stacked.T @ stacked
        products += (gap - gap.mean()) / gap.std() @ stacked
    if not gram.any():
        raise InputError("the lips never move in the data set's train split")
    return _ridge(gram, products, _GAP_PENALTY).reshape(len(_GAP_LAGS), -1)


def _in_speech(
    windows: Sequence[_Window], places: Float[np.ndarray, "250 width"]
) -> tuple[Float[np.ndarray, "frames width"], Float[np.ndarray, "frames"]]:
    """Returns the features of every third frame that has a voice, and its effort."""
    kept = [(w, np.flatnonzero(~np.isnan(w.effort))[::3]) for w in windows]
    rows = np.concatenate([w.heard[frames] - places[frames] for w, frames in kept])
    return rows, np.concatenate([w.effort[frames] for w, frames in kept])


def _fit_phones(
    windows: Sequence[_Window], places: Float[np.ndarray, "250 width"], rng: np.random.Generator
) -> tuple[Float[np.ndarray, "width 5 classes"], Float[np.ndarray, "classes"]]:
    """Fits the phones by multinomial logistic regression, on standardised features."""
    known = [window for window in windows if window.shares.any()]
    scale = np.concatenate([w.heard[::25] - places[::25] for w in known]).std(axis=0)[:, None, None]
    is_used = np.isin(np.arange(-2, 3), _PHONE_LAGS)[:, None]
    steps = max(_EPOCHS * len(known) // _BATCH_SIZE, 100)
    optimiser = optax.adamw(optax.cosine_decay_schedule(2e-3, steps), weight_decay=0.5)

    def loss(fitted: tuple, batch: tuple) -> jax.Array:
        heard, shares = batch
        logits = linear(heard - places, fitted[0] * is_used / scale) + fitted[1]
        return optax.softmax_cross_entropy(logits, shares).sum() / (shares.sum() + 1)

    def batches() -> Iterator[tuple]:
        epochs = (rng.permutation(len(known)) for _ in itertools.count())
        order = itertools.chain.from_iterable(epochs)
        for _ in range(steps):
            chosen = [known[number] for number in itertools.islice(order, _BATCH_SIZE)]
            yield np.stack([w.heard for w in chosen]), np.stack([w.shares for w in chosen])

    bias = np.zeros(len(phones.CLASSES), np.float32)
    kernel = np.zeros((len(scale), len(is_used), len(bias)), np.float32)
    (kernel, bias), losses = fit(loss, (kernel, bias), optimiser, batches(), steps)
    _log.info("the phones' cross-entropy on the training speech is %.2f", np.mean(losses[-50:]))
    return kernel / scale, bias


def _ridge(gram: np.ndarray, products: np.ndarray, penalty: float) -> np.ndarray:
    """Solves a ridge regression whose `penalty` applies as if the features were standardised."""
    return scipy.linalg.solve(gram + penalty * np.diag(np.diag(gram)), products, assume_a="pos")
