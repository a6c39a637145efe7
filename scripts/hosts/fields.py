"""Smooth functions of position, which are the brushes for sculpting and painting."""

from collections.abc import Mapping

import numpy as np
import scipy
from jaxtyping import Float
from PIL import ImageColor

from emoanim.avatar.meshes import LINEAR

Field = Float[np.ndarray, "..."]


def ramp(value: Field, zero: Field | float, one: Field | float) -> Field:
    """Smoothstep. `zero` may be above `one`."""
    share = np.clip((value - zero) / (one - zero), 0, 1)
    return share * share * (3 - 2 * share)


def bump(*offsets: Field) -> Field:
    """A Gaussian, of offsets that are already divided by its radii."""
    return np.exp(-sum(offset**2 for offset in offsets))


def curve(value: Field, knots: Mapping[float, float]) -> Field:
    """Passes smoothly through the knots, and is level beyond them."""
    places, heights = zip(*sorted(knots.items()), strict=True)
    return scipy.interpolate.PchipInterpolator(places, heights)(value.clip(places[0], places[-1]))


def xyz(x: Field | float = 0, y: Field | float = 0, z: Field | float = 0) -> Field:
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1).astype(float)


def unit(vectors: Field) -> Field:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def noise(shape: tuple[int, ...], blur: float | tuple[float, ...], seed: int) -> Field:
    """Blurred white noise that tiles, with a standard deviation of 1."""
    white = np.random.default_rng(seed).standard_normal(shape)
    blurred = scipy.ndimage.gaussian_filter(white, blur, mode="wrap")
    return (blurred - blurred.mean()) / blurred.std()


def linear(colour: str) -> Float[np.ndarray, "3"]:
    return LINEAR[list(ImageColor.getrgb(colour))].astype(float)


def mix(under: Field, over: Field, share: Field) -> Field:
    return under + (over - under) * share.clip(0, 1)[..., None]
