"""Builds the hosts' GLB files from the wheel of `anny` and a folder of MakeHuman's assets."""

import argparse
from pathlib import Path

import numpy as np

from emoanim import assets
from scripts.hosts import clothes, expressions, eyes, glb, hair, occlusion, skin, teeth
from scripts.hosts.cast import HOSTS, Host
from scripts.hosts.face import Face
from scripts.hosts.fields import ramp
from scripts.hosts.makehuman import Base
from scripts.hosts.skeleton import Skeleton


def build(host: Host, base: Base, folder: Path, path: Path) -> None:
    moves = sum(weight * base.target(name) for name, weight in host.targets.items())
    body = host.scale * (base.mesh.points + moves)
    body -= body[base.group("helper-l-eye")].mean(axis=0) * (0, 1, 1)
    skeleton, face = Skeleton(base, body), Face(base, body, host.neckline)
    face.shape_eyes(host.upper_lid, host.lower_lid)
    face.points += expressions.at_ease(face)
    face.find_lips()

    locks, scalp = hair.styled(face, host)
    head = skin.painted(face, host, scalp)
    head.shapes = expressions.sculpted(face, base)
    head.weights = face.subdivided(skeleton.weights)
    # Ends of hair that hang by the shoulders stay with them.
    hanging = 0.7 * ramp(locks.points[:, 1:2], -50, -160)
    locks.weights = (1 - hanging) * skeleton.only("Head") + hanging * skeleton.only("Spine2")
    outfit = clothes.outfit(base, host, folder, body, skeleton)
    hands = clothes.hands(base, host, body, skeleton)
    for part in head, hands, *outfit:
        part.points = clothes.slimmed(skeleton.relaxed(part.points, part.weights), host)
    skeleton.joints = clothes.slimmed(skeleton.joints, host)

    for part, sky in zip(
        lit := [head, hands, *outfit, locks], occlusion.openness(lit), strict=True
    ):
        # Light that bounces between folds of skin comes out red.
        depth = np.array([0.55, 0.73, 0.78]) if part.name.startswith("skin") else np.full(3, 0.65)
        part.colours = part.colours * (0.08 + 0.92 * sky[:, None]) ** depth
    parts = [*lit, *teeth.parts(face), *eyes.parts(face, host, head.shapes)]
    for part in parts:
        if part.weights is None:
            part.weights = np.tile(skeleton.only("Head"), (len(part.points), 1))
    glb.write(path, parts, skeleton, floor=body[base.group("body"), 1].min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("assets", type=Path, help="holds clothes/")
    parser.add_argument("--only", choices=HOSTS)
    parser.add_argument("-o", "--output", type=Path, default=assets.HEAD.parent)
    options = parser.parse_args()
    base = Base(options.wheel)
    for name in [options.only] if options.only else HOSTS:
        path = options.output / f"{name}.glb"
        build(HOSTS[name], base, options.assets, path)
        print(f"{path}: {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
