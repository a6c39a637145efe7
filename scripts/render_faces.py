"""Renders and tracks variants of the reference head, as examples for the expression solver.

Each variant has its own proportions, skin, light and camera, and pulls faces with known weights.
A rerun keeps the variants that are already in the folder.
"""

import argparse
import dataclasses
import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageFilter
from tqdm import tqdm

from emoanim import files
from emoanim.avatar import reference_head
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.meshes import Mesh
from emoanim.face import mouth, shapes
from emoanim.face.poses import load_poses
from emoanim.labellers.fitting import renders
from emoanim.render.renderer import Renderer
from emoanim.render.view import View
from emoanim.tracking import follow, landmarker, track
from emoanim.tracking.landmarker_file import find_landmarker

FRAMES, SIZE = 64, 288
# Far enough apart that the tracker's smoothing lets go of the frame before.
FRAME_SECONDS = 0.5
EXPRESSIONS = (
    "browDown", "browInnerUp", "browOuterUp", "eyeSquint", "eyeWide", "cheekSquint", "noseSneer",
    "mouthSmile", "mouthFrown", "mouthDimple",
)  # fmt: skip
SPEECH = (
    "mouthFunnel", "mouthPucker", "mouthStretch", "mouthRollLower", "mouthRollUpper", "mouthPress",
    "mouthShrugLower", "mouthShrugUpper", "mouthLowerDown", "mouthUpperUp",
)  # fmt: skip
Field = Callable[[np.ndarray], np.ndarray]


def smooth_field(rng: np.random.Generator, wavelength: float) -> Field:
    """A random function from positions to vectors of about unit size, for each axis."""
    waves = rng.normal(0, 2 * np.pi / wavelength / np.sqrt(3), (12, 3)).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, (12, 1)).astype(np.float32)
    mix = rng.normal(0, np.sqrt(2 / 12), (3, 12)).astype(np.float32)

    def symmetric(points: np.ndarray) -> np.ndarray:
        flip = np.array([[-1], [1], [1]], np.float32)
        own, mirrored = (mix @ np.sin(waves @ p + phases) for p in (points, flip * points))
        return 0.75 * own + 0.65 * flip * mirrored

    return symmetric


def variant(head: Avatar, rng: np.random.Generator) -> Avatar:
    """The head with other proportions, reach of each shape, skin, brows and light."""
    broad, fine, blotches = (smooth_field(rng, length) for length in (0.25, 0.09, 0.03))
    stretch = rng.normal(1, [0.04, 0.04, 0.08])[:, None]
    reaches = {prefix: smooth_field(rng, 0.12) for prefix in EXPRESSIONS}
    tone = rng.uniform(0.3, 1.25) ** np.array([[0.9], [1], [1.1]]) * rng.normal(1, 0.06, (3, 1))
    lamp, mottling = rng.normal(0, [0.35, 0.3, 0.1]), rng.uniform(0, 0.1)
    brow_shift = rng.normal(0, 0.0015)

    def varied(mesh: Mesh) -> Mesh:
        points, name, material = mesh.rest[:3], mesh.material.name, mesh.material
        rest, morphs = mesh.rest.copy(), dict(mesh.morphs)
        rest[:3] = stretch * (points + 0.003 * broad(points) + 0.001 * fine(points))
        folded = np.vstack([np.abs(points[:1]), points[1:]]).astype(float)  # Both sides alike.
        for prefix, field in reaches.items():
            if moving := [shape for shape in morphs if shape.startswith(prefix)]:
                reach = np.tile(np.exp(0.22 * field(folded)), (2, 1))
                morphs |= {shape: (morphs[shape] * reach).astype(np.float32) for shape in moving}
        colours = mesh.colours * np.clip(1 + lamp @ rest[3:], 0.2, None)
        if name == "skin":
            colours *= tone * (1 + mottling * blotches(points)[0])
        elif name in ("brows", "lashes"):
            faded = material.texture * np.float32(rng.uniform(0.35, 1))
            material = dataclasses.replace(material, texture=faded)
            rest[1:3] += (name == "brows") * np.array([[brow_shift], [abs(brow_shift) / 2]])
        return dataclasses.replace(
            mesh, rest=rest, morphs=morphs, colours=colours.astype(np.float32), material=material
        )

    is_bald = rng.random() < 0.3
    kept = (mesh for mesh in head.meshes if not (is_bald and mesh.material.name == "hair"))
    return dataclasses.replace(head, meshes=tuple(map(varied, kept)))


def some_shapes(
    prefixes: tuple[str, ...], chance: float, rng: np.random.Generator
) -> Float[np.ndarray, "52"]:
    """Each is on with `chance`, and about as far on either side."""
    weights = sum(shapes.group(p) * rng.random() * (rng.random() < chance) for p in prefixes)
    return weights * rng.normal(1, 0.12, len(shapes.NAMES))


def expression(poses: np.ndarray, rng: np.random.Generator) -> Float[np.ndarray, "52"]:
    """None, any shapes at all, or a pose of the library with its shapes' sizes shaken."""
    kind = rng.choice(["none", "any", "pose"], p=[0.15, 0.35, 0.5])
    if kind != "pose":
        return some_shapes(EXPRESSIONS, 0.3 * (kind == "any"), rng)
    shaken = rng.normal(1, 0.3, len(shapes.NAMES))
    pose = rng.choice(poses) * (shaken + shaken[shapes.MIRROR]) / 2 * rng.uniform(0.3, 1.1)
    return pose[shapes.MIRROR] if rng.random() < 0.5 else pose


def speaking_and_looking(rng: np.random.Generator) -> Float[np.ndarray, "52"]:
    """What moves a face besides its expression."""
    weights = 0.6 * some_shapes(SPEECH, 0.25, rng) * (rng.random() < 0.8)
    weights += shapes.group("jawOpen") * 0.4 * rng.random() ** 2
    weights += (
        shapes.group("eyeBlink") * rng.choice([0, 0.25, 1], p=[0.65, 0.28, 0.07]) * rng.random()
    )
    across, up = rng.normal(0, 0.2, 2)
    gazes = {
        ("eyeLookInLeft", "eyeLookOutRight"): across,
        ("eyeLookOutLeft", "eyeLookInRight"): -across,
        ("eyeLookUp",): up,
        ("eyeLookDown",): -up,
    }
    return weights + sum(shapes.group(*names) * max(size, 0) for names, size in gazes.items())


def camera(rng: np.random.Generator) -> Callable[[np.ndarray], UInt8[np.ndarray, "rows columns 3"]]:
    """Exposure, focus and compression of its own."""
    levels = 255 * (np.arange(256) / 255) ** rng.uniform(0.7, 1.3) * rng.uniform(0.8, 1.15)
    curve = np.clip(levels, 0, 255).astype(np.uint8)
    blur, quality = ImageFilter.GaussianBlur(1.2 * rng.random() ** 2), int(rng.integers(50, 95))

    def filmed(picture: np.ndarray) -> np.ndarray:
        jpeg = io.BytesIO()
        Image.fromarray(curve[picture]).filter(blur).save(jpeg, "JPEG", quality=quality)
        return np.asarray(Image.open(jpeg))

    return filmed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--variants", type=int, default=240)
    args = parser.parse_args()
    files.make_folder(args.folder)
    head, model = reference_head.load(), files.read_bytes(find_landmarker(None))
    detector, poses = landmarker.FaceDetector(model), np.stack(list(load_poses().weights.values()))
    for seed in tqdm(range(args.variants), "rendering", unit="variant", disable=None):
        if (path := args.folder / f"{seed:04}.safetensors").exists():
            continue
        rng = np.random.default_rng(seed)
        backdrop = "#{:02x}{:02x}{:02x}".format(*rng.integers(20, 220) + rng.integers(-20, 20, 3))
        renderer, filmed = Renderer(View.of(SIZE, backdrop), variant(head, rng)), camera(rng)
        weights = np.array(
            [expression(poses, rng) + speaking_and_looking(rng) for _ in range(FRAMES)]
        )
        weights[: renders.RESTING_FRAMES] *= shapes.GENERATED
        weights = mouth.without_folding(weights).astype(np.float32)
        angles = rng.normal(0, [7, 5, 2]) + rng.normal(0, [5, 4.5, 2.5], (FRAMES, 3))
        pictures = (
            (FRAME_SECONDS * frame, filmed(renderer.draw(weights[frame], angles[frame])))
            for frame in range(FRAMES)
        )
        times, faces = follow.follow_faces(pictures, model, detector, keep_crops=False)
        tracked = track.Track(np.zeros(0, np.int16), times, faces)
        files.write_bytes(path, renders.encode(tracked, weights))


if __name__ == "__main__":
    main()
