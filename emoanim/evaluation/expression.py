"""Whether each emotion shows at all, which needs no footage of it."""

import itertools
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np

from emoanim import assets
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import open_sound
from emoanim.export import video
from emoanim.export.rendering import render
from emoanim.face import shapes
from emoanim.face.poses import load_poses
from emoanim.inference.animation import Animation
from emoanim.inference.animator import Animator
from emoanim.inference.style import BARE
from emoanim.labellers.mlp import softmax
from emoanim.labellers.recogniser import ScoreRecogniser
from emoanim.labellers.subject import subject_of
from emoanim.render.view import View
from emoanim.schema import Struct
from emoanim.timeline.vocabulary import NEUTRAL
from emoanim.tracking import PATIENCE_SECONDS, messages, supervisor, track

LIMITS = (
    "These need no footage, and only tell whether an emotion shows. Projection is the size of the "
    "mean change along the pose that the model took from its video, or else the shipped one, where "
    "1 is the whole pose. Recognition renders the reference head, tracks it, and asks the shipped "
    "recogniser. That knows six emotions and has seen the shipped poses on variants of this head, "
    "so it is no independent judge of them."
)
_FPS, _SIZE = 10, 320
_STRETCH = slice(SAMPLE_RATE // 2, 3 * SAMPLE_RATE // 2)  # A second in mid-speech.


class Shown(Struct, frozen=True):
    """How well one emotion shows. `LIMITS` defines the measures."""

    projection: float | None = None
    recognised: str | None = None
    probability: float | None = None  # Of the emotion that was asked for.


def emotions_shown(animator: Animator, landmarker: Path | None) -> dict[str, Shown]:
    """Measures each of a model's emotions. Recognition needs a `landmarker`."""
    if not animator.model.info.config.gives_weights:
        return {}
    speech = np.concatenate(list(open_sound(assets.EXAMPLE_SPEECH).chunks(SAMPLE_RATE)))[_STRETCH]
    acted = {
        name: animator.animate(speech, name, fps=_FPS, sample_rate=SAMPLE_RATE, style=BARE)
        for name in animator.emotions
    }
    looks = {name: shapes.vector(look.pose) for name, look in animator.model.info.looks.items()}
    poses = {
        name: pose * shapes.EXPRESSIVE for name, pose in (load_poses().weights | looks).items()
    }
    recogniser = ScoreRecogniser.from_bytes(assets.RECOGNISER.read_bytes(), "the recogniser")
    seen = _recognise(list(acted.values()), landmarker, recogniser) if landmarker else []
    shown = {}
    for (name, animation), chances in itertools.zip_longest(acted.items(), seen):
        change = (animation.values - acted[NEUTRAL].values).mean(axis=0)
        pose = poses.get(name)
        by_class = (
            {} if chances is None else dict(zip(recogniser.classes, chances.tolist(), strict=True))
        )
        shown[name] = Shown(
            None if pose is None else float(change @ pose / (pose @ pose)),
            max(by_class, key=by_class.__getitem__, default=None),
            by_class.get(name),
        )
    return shown


def _recognise(animations: list[Animation], landmarker: Path, recogniser: ScoreRecogniser) -> list:
    """Returns each one-second animation's class probabilities, or None where no face was found."""
    weights = np.concatenate([animation.values for animation in animations])
    seconds = len(animations)
    with tempfile.TemporaryDirectory() as folder:
        film, tracked = Path(folder, "film.mp4"), Path(folder, "track")
        silence = [np.zeros(seconds * video.SOUND_RATE, np.float32)]
        pictures = render(Animation(weights, Fraction(_FPS), animations[0].sound), View.of(_SIZE))
        video.encode(film, pictures, View.of(_SIZE), Fraction(_FPS), silence)
        task = messages.TrackSegment(
            messages.ClipSource(str(film)),
            0.0,
            0.0,
            float(seconds),
            str(landmarker.absolute()),
            False,
            str(tracked),
        )
        reply = supervisor.ask(messages.Request(task, ()), PATIENCE_SECONDS)
        if isinstance(reply, messages.Failed):
            return []
        result = track.decode(tracked.read_bytes(), str(tracked))
    if not result.faces:
        return []
    subject = subject_of(result, range(len(result.faces)))
    logits = recogniser.frame_logits(subject.scores)
    # The first frames of each second still carry the tracker's memory of the one before.
    parts = [
        subject.valid & (np.abs(subject.times - second - 0.6) < 0.35) for second in range(seconds)
    ]
    return [softmax(logits[part].mean(axis=0)[None])[0] if part.any() else None for part in parts]
