"""The studio's files, and the routes that give it whole sounds, curves and rigs."""

import functools
import importlib.metadata
import importlib.resources
import mimetypes
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import APIRouter, HTTPException, UploadFile
from fastapi.responses import FileResponse, Response

from emoanim import assets
from emoanim.avatar import controls
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.rig import IS_MOOD, Rig
from emoanim.export import glb, video
from emoanim.export.staging import Staging
from emoanim.face import mouth
from emoanim.render.camera import Camera
from emoanim.serving import studio_edits
from emoanim.serving.calls import Called
from emoanim.serving.studio_edits import Chosen
from emoanim.timeline.reading import Typed

_FOLDER = Path(str(importlib.resources.files("emoanim.studio")))
_THREE = importlib.metadata.distribution("nicegui").locate_file(
    "nicegui/elements/scene/dist/index.js"
)
_FILES = {
    f"{folder.name}/{path.name}": path
    for folder in (_FOLDER, _FOLDER.with_name("web"))
    for path in folder.iterdir()
    if path.suffix in (".css", ".js", ".svg")
}
_FILES[assets.EXAMPLE_SPEECH.name] = assets.EXAMPLE_SPEECH
_FILES["web/three.js"] = Path(str(_THREE))  # The folder's own imports npm's three.js.
# An avatar can then make the page fetch nothing, and no other site can frame it.
_POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; media-src blob:; "
    "connect-src 'self' blob: data:; frame-ancestors 'none'"
)
_TYPES = mimetypes.MimeTypes()  # Python's own table: Windows' registry may call scripts plain text.

router = APIRouter(include_in_schema=False)
router.include_router(studio_edits.router)


@router.get("/")
async def page() -> FileResponse:
    return FileResponse(_FOLDER / "index.html", headers={"Content-Security-Policy": _POLICY})


@router.get("/static/{name:path}")
async def static(name: str) -> FileResponse:
    if name not in _FILES:
        raise HTTPException(404)
    kind = _TYPES.guess_type(name)[0] or "application/octet-stream"
    return FileResponse(_FILES[name], media_type=kind, headers={"Cache-Control": "no-cache"})


@router.post("/studio/sound")
async def sound(job: Chosen, call: Called) -> Response:
    """Any file or text as a WAV, which every browser plays, with any timeline and timed words."""

    def work() -> dict[str, Any]:
        animation, path = job.animation(), call.uploads.folder / "sound.wav"
        video.write_wav(animation, path, Staging())
        timed = {"text": animation.text, "words": animation.words, "phones": animation.phones}
        lanes = {"spans": animation.spans, "cues": animation.cues}
        return {"wav": path.read_bytes(), "transcript": timed if animation.words else None} | lanes

    return await call.json(job.queue, work)


@router.post("/studio/rig")
async def rig(
    call: Called, avatar: UploadFile | None = None, host: str = assets.DEFAULT_AVATAR
) -> Response:
    def work() -> dict[str, Any]:
        if not avatar:
            return _shipped(host)
        read = Staging(call.uploads.file(avatar, "avatar")).avatar
        described = _described(read)
        if read.gltf.was_compressed:  # The page has no decoders, so it gets a plain copy.
            glb.self_contained(read.gltf).write(plain := call.uploads.folder / "plain.glb")
            described["file"] = plain.read_bytes()
        return described

    # Someone is waiting to see it, so it doesn't queue behind a render.
    return await call.json("curves" if avatar else "edit", work)


@functools.lru_cache(len(assets.AVATARS))
def _shipped(name: str) -> dict[str, Any]:
    return _described(Staging(Typed(name)).avatar)


def _described(avatar: Avatar) -> dict[str, Any]:
    """Returns where the face is, and what each control adds to each morph target and bone."""
    rig, camera = avatar.rig, Camera.framing(avatar.meshes, 1, 1)
    return {
        "span": camera.span,
        "centre": camera.centre,
        "origin": avatar.origin[:, 0].tolist(),
        "scale": avatar.scale,
        "top": avatar.scene.top.T.ravel().tolist(),
        "pivot": avatar.pivot[:, 0].tolist(),
        "head": avatar.head,
        "bones": [{"index": bone.node, "turns": bone.turns.T.tolist()} for bone in avatar.bones],
        "notes": avatar.notes,
        "rules": _rules(rig),
        "nodes": [
            {
                "index": node,
                "rest": rig.rests[node].tolist(),
                "binds": [
                    [control, target, float(matrix[control, target])]
                    for control, target in np.argwhere(matrix).tolist()
                ],
            }
            for node, matrix in rig.matrices.items()
            if matrix.any()
        ],
    }


def _rules(rig: Rig) -> dict[str, Any]:
    """Returns what web/controls.js needs to work out the controls."""
    rules = {
        "gains": controls.gains(rig.adaptation).tolist(),
        "binary": rig.binary,
        "overrides": rig.overrides,
        "shared": rig.shared.T.tolist(),
        "room": rig.room.tolist(),
        "isMood": IS_MOOD.tolist(),
    }
    if lips := rig.adaptation.lips:
        remedies = {name: row.tolist() for name, row in controls.lip_remedies(lips).items()}
        rules["lips"] = remedies | {
            "rest": lips.rest_mm,
            "shut": mouth.SHUT_MM,
            "pressed": controls.PRESSED_MM,
        }
    return rules
