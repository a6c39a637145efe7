"""Fitting the signature's linear maps, by within-class covariance normalisation (WCCN).

They learn only how one person varies. A handful of people can't show how people differ.
"""

from collections.abc import Sequence

import numpy as np
import scipy
from jaxtyping import Float, Shaped

from emoanim.audio import spectrum
from emoanim.labellers import signature
from emoanim.labellers.signature import FACE_SIZE, VOICE_SIZE, Arrays
from emoanim.labellers.subject import Subject

# For each part, how many directions are shrunk, and its share of a face's or a voice's distance.
_PARTS = {"shape": (25, 0.3), "shading": (40, 0.35), "colouring": (30, 0.35), "voice": (15, 1.0)}


def untrained(subjects: Sequence[Subject]) -> dict[str, np.ndarray]:
    """Returns what `signature.features` needs: each landmark's mirror image, and mel filters."""
    shape = np.mean([signature.mean_shape(subject) for subject in subjects], axis=0)
    mirror = scipy.spatial.distance.cdist(shape * [-1, 1, 1], shape).argmin(axis=1)
    left = np.flatnonzero(mirror >= np.arange(len(mirror)))
    return {"pairs": np.stack([left, mirror[left]]), "mel_filters": spectrum.mel_filters()}


def fit(clips: Sequence[Arrays], speakers: Sequence[str]) -> dict[str, np.ndarray]:
    """Fits the maps to the features of some clips. One person's then lie about 1 apart."""
    names, rng, model = np.array(speakers), np.random.default_rng(0), {}
    for part, (count, share) in _PARTS.items():
        rows = np.stack([clip[part] for clip in clips])
        # A new person varies in more ways than the known ones do, so the scale is taken from each
        # speaker while the others are known.
        spread = np.mean([
            2 * (rows[names == name] @ _shrinking(rows, names, name, count)).var(axis=0).sum()
            for name in np.unique(names)
        ])  # fmt: skip
        # A random rotation shortens the vector, and keeps its distances.
        size = VOICE_SIZE if part == "voice" else FACE_SIZE
        rotation = np.linalg.qr(rng.normal(size=(rows.shape[1], size)))[0]
        scale = np.sqrt(share / spread * rows.shape[1] / size)
        model[part] = (_shrinking(rows, names, "", count) @ rotation * scale).astype(np.float16)
        model[f"{part}/mean"] = rows.mean(axis=0).astype(np.float32)
    return model


def _shrinking(
    rows: Float[np.ndarray, "clips width"],
    names: Shaped[np.ndarray, "clips"],
    left_out: str,
    count: int,
) -> Float[np.ndarray, "width width"]:
    """Returns the map that shrinks the `count` widest variations to the size of the next."""
    groups = [rows[names == name] for name in np.unique(names) if name != left_out]
    within = np.vstack([group - group.mean(axis=0) for group in groups])
    _, sizes, axes = np.linalg.svd(within, full_matrices=False)
    return (
        np.eye(rows.shape[1]) - axes[:count].T * (1 - sizes[count] / sizes[:count]) @ axes[:count]
    )
