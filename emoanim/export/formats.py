"""The output formats by file ending, with the checks that come before writing one."""

import dataclasses
import functools
import importlib.util
import pkgutil
import warnings
from collections.abc import Iterable
from pathlib import Path

from emoanim import files
from emoanim.avatar.mapping import read_mapping
from emoanim.errors import InputError, InputWarning, require, writing_to
from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.render.view import TRANSPARENT


@dataclasses.dataclass(frozen=True)
class Format:
    writer: str  # Imported on use, or every command would wait for all of them.
    takes_landmarks: bool = False
    shows_avatar: bool = False
    is_picture: bool = False
    is_opaque: bool = False
    is_video: bool = False  # It has sound too.
    needs_transcript: bool = False
    extra: tuple[str, str] | None = None  # With a module that it installs.

    @property
    def is_installed(self) -> bool:
        return self.extra is None or importlib.util.find_spec(self.extra[1]) is not None

    def write(self, frames: Frames, path: Path, staging: Staging) -> None:
        if staging.map_curves and not self.shows_avatar:
            frames = _mapped(frames, staging)
        pkgutil.resolve_name(f"{__package__}.{self.writer}")(frames, path, staging)


def _mapped(frames: Frames, staging: Staging) -> Frames:
    """Returns the weights and the head as the character would show them."""
    from emoanim.avatar import controls  # Late, since plain curves need no avatar.

    adaptation = read_mapping(staging.mapping)
    weights = controls.from_weights(frames.values, adaptation)[:, : len(frames.names)].clip(0, 1)
    head = None if frames.head is None else controls.head(frames.head, adaptation)
    return dataclasses.replace(frames, weights=weights, head=head)


_USD = Format("usd:write_usd", shows_avatar=True, extra=("usd", "pxr"))
_picture = functools.partial(Format, takes_landmarks=True, shows_avatar=True, is_picture=True)
_video = functools.partial(_picture, is_video=True)
_PLOT = ("plot", "matplotlib")
FORMATS = {
    ".json": Format("tables:write_json", takes_landmarks=True),
    ".csv": Format("tables:write_csv"),
    ".npz": Format("tables:write_npz", takes_landmarks=True),
    ".npy": Format("tables:write_npy", takes_landmarks=True),
    ".livelink.csv": Format("livelink:write_csv"),
    ".a2f.json": Format("tables:write_audio2face"),
    ".rhubarb.json": Format("rhubarb:write_json"),
    ".rhubarb.tsv": Format("rhubarb:write_tsv"),
    ".visemes.csv": Format("tables:write_visemes"),
    ".morphs.json": Format("morphs:write_json", shows_avatar=True),
    ".fbx": Format("fbx:write_fbx", shows_avatar=True),
    ".glb": Format("glb:write_glb", shows_avatar=True),
    ".vrma": Format("vrma:write_vrma", shows_avatar=True),
    ".usd": _USD,
    ".usdc": _USD,
    ".usda": dataclasses.replace(_USD, writer="usd:write_usda"),
    ".mp4": _video("video:write_mp4", is_opaque=True),
    ".webm": _video("video:write_webm"),
    ".mov": _video("video:write_mov"),
    ".gif": _picture("pictures:write_gif", is_opaque=True),
    ".png": _picture("pictures:write_pngs"),
    ".plot.png": Format("plot:write_png", extra=_PLOT),
    ".plot.svg": Format("plot:write_svg", extra=_PLOT),
    ".timeline.txt": Format("tables:write_timeline", takes_landmarks=True),
    ".words.tsv": Format("tables:write_words", takes_landmarks=True, needs_transcript=True),
    ".phones.tsv": Format("tables:write_phones", takes_landmarks=True, needs_transcript=True),
    ".srt": Format("subtitles:write_srt", takes_landmarks=True, needs_transcript=True),
    ".vtt": Format("subtitles:write_vtt", takes_landmarks=True, needs_transcript=True),
    ".wav": Format("video:write_wav", takes_landmarks=True),
}
NAMES = tuple(ending[1:] for ending in FORMATS)  # As a flag or a form's field spells them.


def ending(path: Path) -> str:
    known = [ending for ending in FORMATS if path.name.lower().endswith(ending)]
    if not known:
        raise InputError(
            f"unknown output format for {path}: the name must end in one of {', '.join(FORMATS)}"
        )
    return max(known, key=len)


def check(
    path: Path,
    staging: Staging,
    has_weights: bool,
    inputs: Iterable[files.PathLike],
    has_transcript: bool = False,
) -> None:
    """Raises any error that `save` would, except for a full disk, before the work is done."""
    name = ending(path)
    chosen, view = FORMATS[name], staging.view()
    if not has_weights and not chosen.takes_landmarks:
        others = ", ".join(name for name, other in FORMATS.items() if other.takes_landmarks)
        raise InputError(
            f"{path} would hold only weights, and this model gives landmarks. Use one of {others}."
        )
    if chosen.needs_transcript and not has_transcript:
        raise InputError(f"{path} needs spoken text or a transcript, and there is none")
    if not has_weights and not staging.avatar_name:
        raise InputError("this model gives landmarks, which can't move an avatar")
    if staging.map_curves:
        if staging.mapping is None or not has_weights:
            raise InputError("mapping the curves needs a mapping, and a model that gives weights")
        read_mapping(staging.mapping)
    if chosen.is_opaque and view.background == TRANSPARENT:
        raise InputError(f"{path} can't be transparent. Use .webm, .mov or .png.")
    if name in (".mp4", ".mov") and (view.width % 2 or view.height % 2):
        raise InputError(f"the sides of {path} must be even, not {view.width}x{view.height}")
    if chosen.is_picture:
        if staging.subtitles and not has_transcript:
            raise InputError("subtitles need the words: give a text to speak, or a transcript")
        staging.check_picture()
    if chosen.extra:
        require(*chosen.extra)
    files.check_writable(path)
    # A mapping for curves alone may name the shapes of a character that isn't here.
    is_for_curves = staging.map_curves and staging.avatar_name and not chosen.shows_avatar
    has_avatar = staging.is_custom and not is_for_curves
    if has_avatar and chosen.is_picture and staging.avatar.gltf.has_ktx2:
        raise InputError(
            f"{path} would show the avatar's KTX2 textures, which emoanim doesn't decode. "
            "Write .glb instead, or first run: npx @gltf-transform/cli ktxdecompress IN.glb OUT.glb"
        )
    inputs = [*inputs, *staging.paths, *(staging.avatar.gltf.paths if has_avatar else [])]
    if name == ".png":
        from emoanim.export.pictures import check_frames_spare

        check_frames_spare(path, inputs)
    else:
        files.check_spares(path, inputs)


def warn_of_unused(paths: Iterable[Path], staging: Staging) -> None:
    """Warns if no output uses an option, or if the avatar lacks shapes that it needs."""
    chosen = [FORMATS[ending(path)] for path in paths]
    if staging.music and not any(one.is_video for one in chosen):
        warnings.warn("music is heard only in .mp4, .webm and .mov", InputWarning, stacklevel=3)
    if staging.subtitles and not any(one.is_picture for one in chosen):
        note = "subtitles are drawn only in videos and pictures. For a file of them, write .srt."
        warnings.warn(note, InputWarning, stacklevel=3)
    is_used = staging.map_curves and staging.avatar_name
    if any(one.shows_avatar for one in chosen):
        for note in () if staging.avatar_name else staging.avatar.notes:
            warnings.warn(note, InputWarning, stacklevel=3)
    elif staging.is_custom and not is_used:
        showing = ", ".join(name for name, other in FORMATS.items() if other.shows_avatar)
        note = f"an avatar or a mapping changes only {showing}, unless the curves are mapped too"
        warnings.warn(note, InputWarning, stacklevel=3)


def save(frames: Frames, path: Path, staging: Staging) -> None:
    """Writes frames in the format that `path` names. A failure leaves an old file whole."""
    if (name := ending(path)) == ".png":  # It is many files, and replaces them itself.
        with writing_to(path):
            FORMATS[name].write(frames, path, staging)
        return
    with files.replacing(path) as scratch:
        FORMATS[name].write(frames, scratch, staging)
