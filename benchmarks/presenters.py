"""Two made-up presenters whose manners are known, and are made by none of the product's rules."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from emoanim.audio.clock import FRAME_RATE
from emoanim.dataset import motion_labels
from emoanim.face import eyes, shapes
from emoanim.face.blending import with_expression
from emoanim.face.poses import read_pose

LOOKS = {
    "neutral": {},
    # A lopsided, closed smile.
    "happy": {
        "mouthSmileLeft": 0.9, "mouthSmileRight": 0.3, "mouthDimpleLeft": 0.5,
        "cheekSquintLeft": 0.6,
    },
    "sad": {"browInnerUp": 0.8, "mouthFrown": 0.7},
}  # fmt: skip
# How each emotion scales the head's motion, and the rate of blinking.
SCALES = {"neutral": (1.0, 1.0), "happy": (1.4, 1.3), "sad": (0.5, 0.6)}


class Presenter(NamedTuple):
    nod: float  # Degrees, just after each stressed syllable begins.
    sway: float  # The deviation of the yaw in degrees. The roll goes with it.
    sway_seconds: float  # How smooth that is.
    brows: float  # Their rise with each nod.
    blinks_a_minute: float
    blink_seconds: float
    glances_a_minute: float


PRESENTERS = {
    "ann": Presenter(9.0, 2.0, 0.2, 0.4, 35, 0.16, 40),
    "bo": Presenter(0.0, 7.0, 0.6, 0.0, 10, 0.28, 15),
}


def perform(
    presenter: Presenter,
    emotion: str,
    speech: Float[np.ndarray, "frames 52"],
    samples: Float[np.ndarray, "samples"],
    seed: int,
) -> tuple[Float[np.ndarray, "frames 52"], Float[np.ndarray, "frames 3"]]:
    """Returns the weights and the head's angles of a presenter whose lips make `speech`."""
    rng, count, (size, blinking) = np.random.default_rng(seed), len(speech), SCALES[emotion]
    clock = np.arange(count) / FRAME_RATE

    def events(a_minute: float) -> np.ndarray:
        times = np.cumsum(rng.gamma(8, 60 / a_minute / 8, count // 10 + 20)) - 30
        return times[(times > 0) & (times < clock[-1])]

    def bumps(starts: np.ndarray, seconds: float) -> np.ndarray:
        return np.sin(np.pi * ((clock[:, None] - starts) / seconds).clip(0, 1)) ** 2

    stress = np.asarray(motion_labels.heard(speech, samples).stress)
    accents = clock[1:][np.diff(1 * (stress > 0.15)) > 0]
    depths = rng.uniform(0.7, 1.3, len(accents))
    nods = (bumps(accents, 0.44) - 0.4 * bumps(accents + 0.3, 0.5)) @ depths
    white, smoothness = rng.normal(size=(count, 3)), presenter.sway_seconds * FRAME_RATE
    sway = gaussian_filter1d(white, smoothness, axis=0, mode="wrap")
    sway = (sway - sway.mean(axis=0)) / sway.std(axis=0) @ [[1, 0, -0.5], [0, 0.4, 0], [0, 0, 0.2]]
    head = size * (presenter.sway * sway + presenter.nod * nods[:, None] * [0, 1, 0])

    glances = events(presenter.glances_a_minute)
    places = rng.uniform(-1, 1, (len(glances) + 1, 2)) * [9, 3]
    gaze = gaussian_filter1d(places[np.searchsorted(glances, clock)], 1, axis=0)
    lids = bumps(events(blinking * presenter.blinks_a_minute), 2 * presenter.blink_seconds).sum(1)
    pose = np.tile(read_pose(LOOKS[emotion], emotion), (count, 1))
    weights = with_expression(speech, np.ones(count), pose)
    raised = presenter.brows * (bumps(accents, 0.6) @ depths)[:, None]
    weights += raised * shapes.group("browInnerUp", "browOuterUp") * (1 - weights)
    weights = np.where(eyes.LOOKS, eyes.look_weights(gaze - head[:, :2]), weights)
    weights = np.where(shapes.group("eyeBlink"), lids[:, None], weights)
    return weights.clip(0, 1).astype(np.float32), head.astype(np.float32)
