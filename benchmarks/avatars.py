"""Whether b and p close on each avatar, as a face tracker sees its renders.

python -m benchmarks.avatars LABELLED AVATAR... [--model MODEL] [--sheet FILE.png]

LABELLED is the model card's labelled speech, whose validation split has timed phones. A sound is
closed if the tracked lips come within 2 mm of where they are on the resting face.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.voices import Trial
from emoanim.audio.clock import FRAME_RATE
from emoanim.dataset.reader import Dataset
from emoanim.errors import InputError
from emoanim.export.staging import Staging
from emoanim.face import landmarks, mouth, shapes
from emoanim.render.renderer import Renderer
from emoanim.render.view import View
from emoanim.tracking.landmarker import Box, FaceDetector
from emoanim.tracking.landmarker_file import find_landmarker

SIZE, COUNT = 384, 40
EMOTIONS = ("neutral", "happy")


def closures(trial: Trial, speech: Dataset, emotion: str) -> Iterator[np.ndarray]:
    """The frame of each b and p in which the model has the lips nearest."""
    for record in speech.split("validation"):
        if "libri" in record.speaker:
            weights = trial.weights(record.samples, emotion)
            for phone, start, end in record.phones:
                if phone in ("b", "p"):
                    rows = weights[
                        max(round(start * FRAME_RATE) - 1, 0) : round(end * FRAME_RATE) + 2
                    ]
                    yield rows[np.argmin(rows @ mouth.LIP_GAP_MM)]


def tracked_gap(detector: FaceDetector, picture: np.ndarray) -> float:
    faces = detector.find(picture, Box(0, 0, SIZE, SIZE))
    points = landmarks.in_millimetres(faces[0])[:, :2] if faces else np.full((478, 2), np.nan)
    return float(landmarks.distance(points, landmarks.LIP_MIDDLES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", type=Dataset)
    parser.add_argument("avatars", nargs="+", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--sheet", type=Path, help="each avatar's most open frame of each column")
    args = parser.parse_args()
    trial, detector = Trial(args.model), FaceDetector(find_landmarker().read_bytes())
    frames = [list(itertools.islice(closures(trial, args.labelled, e), COUNT)) for e in EMOTIONS]
    print(
        "| Avatar | Neutral | Happy | Neutral, not fitted | Happy, not fitted | Sees an open jaw |"
    )
    sheet = []
    for path in args.avatars:
        try:
            avatars = [Staging(path, {"fit": fit}).avatar for fit in (True, False)]
        except InputError as error:
            print(error)
            continue
        cells, worst = [], []
        for avatar in avatars:
            draw = Renderer(View.of(SIZE), avatar).draw
            shut = tracked_gap(detector, draw(shapes.vector({}))) + mouth.SHUT_MM
            for rows in frames:
                gaps = np.array([tracked_gap(detector, draw(row)) for row in rows])
                cells.append("no face" if np.isnan(shut) else f"{(gaps <= shut).mean():.0%}")
                worst.append(draw(rows[gaps.argmax()]))
        # Without this, a tracker that never sees these lips part would score in full.
        sees_open = tracked_gap(detector, draw(shapes.vector({"jawOpen": 0.25}))) > shut
        print(f"| {path.name} |", " | ".join(cells), f"| {'yes' if sees_open else 'no'} |")
        sheet.append(np.hstack(worst))
    if args.sheet:
        Image.fromarray(np.vstack(sheet)).save(args.sheet)


if __name__ == "__main__":
    main()
