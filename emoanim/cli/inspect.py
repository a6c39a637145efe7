"""`emoanim inspect`: its flags, and what it runs."""

import argparse
import collections
import itertools
import json
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from emoanim import assets, files, storage
from emoanim.audio.encoder_config import DEFAULT_ENCODER
from emoanim.avatar import names
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.mapping import write_mapping
from emoanim.dataset import manifest
from emoanim.errors import InputError
from emoanim.export.staging import Staging
from emoanim.face import habits, shapes
from emoanim.inference import lookup
from emoanim.inference.onnx_face import Metadata, OnnxFace, is_onnx
from emoanim.timeline.vocabulary import NEUTRAL

_Lines = Iterator[tuple[str, str]]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        metavar="PATH",
        help="an avatar's name or file, a model, an .onnx, a workdir or a data set",
    )
    parser.add_argument(
        "--json", action="store_true", help="prints JSON, with every record of a data set"
    )
    parser.add_argument("--mapping", metavar="FILE", type=Path, help="an avatar's mapping file")
    parser.add_argument(
        "--write-mapping",
        metavar="FILE",
        type=Path,
        help="saves an avatar's fit as a mapping to edit",
    )


def run(args: argparse.Namespace) -> None:
    path = args.path
    is_shipped = path in assets.AVATARS and not Path(path).is_dir()
    if is_shipped or Path(path).suffix.lower() in (".glb", ".gltf", ".vrm"):
        avatar = Staging(path, args.mapping).avatar
        if args.write_mapping:
            files.check_writable(args.write_mapping)
            files.check_spares(args.write_mapping, avatar.gltf.paths)
            write_mapping(avatar.rig.adaptation, args.write_mapping)
        found = _avatar_json(avatar) if args.json else _avatar(avatar)
    elif args.write_mapping:
        raise InputError(f"--write-mapping is for an avatar, and {path} is no .glb, .gltf or .vrm")
    elif is_onnx(path):
        facts = OnnxFace(Path(path)).metadata
        found = {"kind": "onnx", **msgspec.to_builtins(facts)} if args.json else _onnx(facts)
    elif Path(path).is_file():
        raise InputError(
            f"{path} is no .glb, .gltf, .vrm or .onnx. A model or a data set is a folder."
        )
    elif any(storage.exists(storage.join(path, n)) for n in (manifest.FILE_NAME, manifest.STAGING)):
        found = (_dataset_json if args.json else _dataset)(manifest.read(path))
    else:
        found = _model_json(path) if args.json else _model(path)
    if isinstance(found, dict):
        print(json.dumps(found))
        return
    for title, text in found:
        # Names come from the file, and could hold a terminal's control codes.
        shown = "".join(char if char.isprintable() else "?" for char in text)
        print(textwrap.fill(f"{title + ':':<16}{shown}", 100, subsequent_indent=" " * 16))


def _avatar(avatar: Avatar) -> _Lines:
    document, rig = avatar.gltf.document, avatar.rig
    vrm = document.extensions
    yield "Avatar", "VRM 1.0" if vrm.vrm1 else "VRM 0.x" if vrm.vrm0 else "glTF 2"
    triangles = sum(len(mesh.triangles) for mesh in avatar.meshes)
    moving = sum(bool(mesh.morphs) for mesh in avatar.meshes)
    yield "Surfaces", f"{len(avatar.meshes)}, of which {moving} move; {triangles} triangles"
    yield "Head bone", "none" if avatar.head is None else document.nodes[avatar.head].name
    body = (node for role, node in avatar.skeleton.nodes.items() if role != "head")
    yield "Body bones", _listed(document.nodes[node].name for node in body)
    yield "Other bones", _listed(document.nodes[bone.node].name for bone in avatar.bones)
    yield "Animations", _listed(str(one.get("name", "unnamed")) for one in document.animations)
    yield "ARKit shapes", f"{len(avatar.used & set(shapes.NAMES))} of {len(shapes.NAMES)}"
    yield "Missing", _listed(name for name in shapes.NAMES if name not in avatar.used)
    yield (
        "Presets",
        _listed(name for name in names.CONTROLS[len(shapes.NAMES) :] if name in rig.used),
    )
    renamed = (shape for shape in rig.driven if shape.controls != (shape.name,))
    yield "Read as", _listed(f"{shape.name}={'+'.join(shape.controls)}" for shape in renamed)
    moved = {bind[:2] for shape in rig.driven for bind in shape.binds}
    unused = (s.name for s in rig.shapes if not s.is_expression and s.binds[0][:2] not in moved)
    yield "Not driven", _listed(unused)
    gains, lips = rig.adaptation.gains, rig.adaptation.lips
    yield "Gains", _listed(f"{name} {gain:g}" for name, gain in gains.items())
    if lips:
        gaps = sorted(lips.gap_mm.items(), key=lambda entry: -abs(entry[1]))[:4]
        most = _listed(f"{name} {gap:+.1f}" for name, gap in gaps)
        yield "Lips", f"fitted. They rest {lips.rest_mm:.1f} mm apart, and move most with {most}"
    else:
        yield "Lips", "not fitted"
    yield from (("Note", note) for note in avatar.notes)


def _onnx(facts: Metadata) -> _Lines:
    yield "ONNX face", f"from step {facts.step}, {facts.frames} frames a call"
    yield "Live use", f"delay_frames {facts.delay_frames}, warm_up_frames {facts.warm_up_frames}"
    yield "Emotions", _listed([NEUTRAL, *facts.emotions])
    yield from facts.provenance.lines()


def _model(location: str) -> _Lines:
    model = lookup.read_model(location)
    info, config = model.info, model.info.config
    yield "Model", f"{config.features} features to {config.output}, at step {info.step}"
    count = sum(array.size for array in model.parameters.values())
    yield (
        "Size",
        f"{count / 1e6:.2f}M parameters, {len(config.reaches)} layers of width {config.width}",
    )
    if config.custom and config.features == "custom":
        yield "Encoder", f"{config.custom.source}, which it imports only if you allow that"
    elif not config.is_causal:
        encoder = config.encoder or DEFAULT_ENCODER
        yield "Encoder", f"layer {encoder.layer} of {encoder.repository}"
    if config.is_causal and config.long_layers:
        yield "Files", f"look {config.delay_frames} frames ahead"
    live = model.live.info.config
    reach = f"delay_frames {live.delay_frames}, warm_up_frames {live.frames_before}"
    yield "Live use", f"causal: {reach}" if config.is_causal else "waits for its whole window"
    yield "Emotions", _listed([NEUTRAL, *info.emotions])
    looks = (f"{name} {look.share:.0%}" for name, look in info.looks.items())
    yield "Video's looks", _listed(looks)
    if config.gives_weights:
        yield "Motion", habits.summary(info.motion)
    if info.motion and info.motion.scores:
        pairs = info.motion.scores.items()
        scores = (f"{part} {flow.energy:.3f} ({rules.energy:.3f})" for part, (rules, flow) in pairs)
        yield "Energy scores", f"the flow's (and the fitted rules'), held out: {_listed(scores)}"
    if info.speakers:
        yield "Speakers", _listed(info.speakers)
    if info.validation_loss is not None:
        yield "Validation", f"loss {info.validation_loss:.4f}"
    yield from info.provenance.lines()
    if steps := lookup.checkpoint_steps(location):
        yield "Checkpoints", f"{_listed(map(str, steps))}; best: {lookup.best_step(location)}"


def _dataset(index: manifest.Manifest) -> _Lines:
    kind = "labelled speech" if index.probe else f"with{'' if index.has_crops else 'out'} crops"
    yield "Data set", f"{kind}, at revision {index.revision}"
    for name, split in _summary(index).items():
        emotions = _listed(f"{emotion} {time:.0f} s" for emotion, time in split["emotions"].items())
        amount = f"{split['records']} records, {split['seconds'] / 60:.1f} minutes"
        yield name, f"{amount}, {split['speakers']} speakers: {emotions}"


def _dataset_json(index: manifest.Manifest) -> dict[str, Any]:
    def row(split: str, entry: manifest.IndexEntry) -> dict[str, Any]:
        is_placed = entry.sound or entry.start  # A release's index doesn't say where records start.
        return {
            "path": entry.path,
            "start": round(entry.start, 3) if is_placed else None,
            "end": round(entry.start + entry.seconds, 3) if is_placed else None,
            "seconds": round(entry.seconds, 3),
            "split": split,
            "speaker": entry.speaker,
            "emotions": entry.emotion_seconds,
            **msgspec.structs.asdict(entry.measures),
        }

    return {
        "kind": "speech" if index.probe else "video",
        "revision": index.revision,
        "has_crops": index.has_crops,
        "splits": _summary(index),
        "records": list(itertools.starmap(row, index.entries())),
    }


def _summary(index: manifest.Manifest) -> dict[str, dict[str, Any]]:
    splits = {}
    for name, shards in index.splits.items():
        entries = [entry for shard in shards for entry in shard.records]
        seconds: dict[str, float] = collections.defaultdict(float)
        for emotion, time in (pair for entry in entries for pair in entry.emotion_seconds.items()):
            seconds[emotion] += time
        splits[name] = {
            "records": len(entries),
            "seconds": round(sum(entry.seconds for entry in entries), 3),
            # A clip whose speaker is unknown has its path in that place.
            "speakers": len({entry.speaker for entry in entries if entry.speaker != entry.path}),
            "emotions": {emotion: round(seconds[emotion], 3) for emotion in sorted(seconds)},
        }
    return splits


def _model_json(location: str) -> dict[str, Any]:
    model, steps = lookup.read_model(location), lookup.checkpoint_steps(location)
    return {
        "kind": "model",
        **msgspec.to_builtins(model.info),
        "parameters": sum(array.size for array in model.parameters.values()),
        "checkpoints": steps,
        "best_step": lookup.best_step(location) if steps else None,
    }


def _avatar_json(avatar: Avatar) -> dict[str, Any]:
    return {
        "kind": "avatar",
        "triangles": sum(len(mesh.triangles) for mesh in avatar.meshes),
        "shapes": [name for name in shapes.NAMES if name in avatar.used],
        "missing": [name for name in shapes.NAMES if name not in avatar.used],
        "read_as": {shape.name: shape.controls for shape in avatar.rig.driven},
        "gains": avatar.rig.adaptation.gains,
        "notes": avatar.notes,
    }


def _listed(items: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(items)) or "none"
