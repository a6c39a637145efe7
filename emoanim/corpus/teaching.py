"""Labels for speech that has no video, from the probe or a model, and from its phones."""

import functools
import hashlib
from collections.abc import Iterator

import msgspec
import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from emoanim import storage, tensors
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.hints import WIDTH, Hints
from emoanim.audio.phones import Phone, class_shares, regrouped
from emoanim.corpus.recordings import Piece, Recording, pieces
from emoanim.curves import smoothstep
from emoanim.dataset.record import SpeechRecord, speech_record
from emoanim.face import visemes
from emoanim.inference.animator import Animator
from emoanim.inference.style import BARE
from emoanim.labellers.probe import Probe
from emoanim.model.store import StoredModel
from emoanim.schema import Struct

# Raise it when the same sound would get other labels, so that those in caches aren't used.
VERSION = 4
_MOST_TRUST = 0.65  # The aligner's largest share. The probe times a phone better.


class _Heard(Struct, frozen=True):
    phones: list[Phone]


class Teacher:
    """Labels speech with the probe and the rules for each phone, or with a trained model.

    Args:
        probe: With a `model` it adds only the hints, and may be None.
        cache: A folder for what is slow to make: the probe's reading, and the alignment.
    """

    def __init__(
        self,
        probe: Probe | None,
        model: StoredModel | None,
        cache: str = "",
        precision: str = "float32",
    ) -> None:
        """Refuses a model that gives no blendshape weights."""
        if model:
            model.info.config.require_weights("labelling")
        self.probe, self._stored, self._cache = probe, model, cache
        self._precision = precision
        self._model = Animator(model) if model else None

    @functools.cached_property
    def digest(self) -> str:
        parts = VERSION, self.probe and self.probe.digest, self._stored and self._stored.digest
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def records(self, recording: Recording) -> Iterator[SpeechRecord]:
        return map(self._record, pieces(recording))

    def _record(self, piece: Piece) -> SpeechRecord:
        hints, phones = self._heard(piece)
        times = np.arange(-(-len(piece.audio) // SAMPLES_PER_FRAME)) / FRAME_RATE
        if self._model is None:
            assert self.probe
            read = Hints.of(hints.astype(np.float32))
            heard = visemes.plausible(regrouped(read.phones, self.probe.classes), read.movement)
            shares = _agreed(class_shares(phones, times), heard)
            weights = visemes.spoken(read.movement, read.effort, shares)
        else:
            weights = self._model.animate(
                piece.audio, sample_rate=SAMPLE_RATE, fps=FRAME_RATE, style=BARE
            ).values
            weights = visemes.articulated(weights, times, phones) if phones else weights
        path, speaker = piece.recording.path, piece.recording.speaker
        return speech_record(path, speaker, piece.start, piece.audio, weights, hints, phones)

    def _heard(self, piece: Piece) -> tuple[Float[np.ndarray, "hinted 66"], list[Phone]]:
        if self.probe is None:
            return np.zeros((0, WIDTH), np.float16), piece.phones()
        about = msgspec.json.encode([self.probe.digest, piece.utterances, piece.given_phones])
        name = hashlib.sha256(about + piece.audio.tobytes()).hexdigest()[:32]
        location = storage.join(self._cache, "heard", name[:2], name)
        if self._cache and storage.exists(location):
            arrays, header = tensors.unpack_with_header(storage.read(location), _Heard, 1, location)
            return arrays["hints"], header.phones
        hints, phones = (
            self.probe(piece.samples, self._precision).astype(np.float16),
            piece.phones(),
        )
        if self._cache:
            storage.write(location, tensors.pack({"hints": hints}, _Heard(phones)))
        return hints, phones


def _agreed(
    aligned: Float[np.ndarray, "frames classes"], heard: Float[np.ndarray, "frames classes"]
) -> Float[np.ndarray, "frames classes"]:
    """Blends aligned and heard phones. The text is trusted only where the two roughly agree."""
    agreement = gaussian_filter1d((aligned * heard).sum(axis=1), 6.0)
    trust = _MOST_TRUST * smoothstep((agreement - 0.15) / 0.25)[:, None]
    if not aligned[:, 1:].any():  # Only pauses are given: it has no voice, whatever is heard.
        trust = np.ones_like(trust)
    return trust * aligned + (1 - trust * aligned.sum(axis=1, keepdims=True)) * heard
