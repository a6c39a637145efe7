"""The fields that clients send. No field names a file on the server."""

import dataclasses
from typing import Annotated, Any, Literal

from fastapi import Form, UploadFile
from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.errors import InputError, LimitError
from emoanim.export import formats
from emoanim.export.staging import OPTIONS
from emoanim.inference.frame_rate import parse_frame_rate
from emoanim.inference.style import MAX_SCALE, Style
from emoanim.serving.settings import MAX_FPS
from emoanim.speech.narrator import FASTEST, SLOWEST

_ABOUT = {field.name: field.metadata["about"] for field in dataclasses.fields(Style)}


def _scale(name: str) -> Any:
    return Field(1.0, ge=0, le=MAX_SCALE, description=f"Scales {_ABOUT[name]}")


def _as_plain_inputs(schema: dict[str, Any]) -> None:
    """Simplifies optional fields, which Swagger UI would otherwise fill with "string"."""
    for field in schema["properties"].values():
        if first := field.pop("anyOf", [None])[0]:
            if first["type"] == "boolean":
                field.update(first, default=False)
                continue
            is_file = first.keys() != {"type"}
            field.update(
                {"type": "string"} | ({"format": "binary"} if is_file else {"default": ""})
            )


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra=_as_plain_inputs)

    fps: str = Field("30", description=f"Like 24, 29.97 or 30000/1001, up to {MAX_FPS}")
    seed: int = Field(0, ge=0, lt=2**63, description="Chooses the blinks, glances and drift")
    speed: float = Field(1.0, ge=SLOWEST, le=FASTEST, description="The pace of spoken text")
    lips: float = _scale("lips")
    expression: float = _scale("expression")
    blinks: float = _scale("blinks")
    gaze: float = _scale("gaze")
    brows: float = _scale("brows")
    head: float = _scale("head")
    acting: float = _scale("acting")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Drops the empty inputs that a browser sends with a form."""
        return {name: value for name, value in fields.items() if not _is_blank(value)}

    def arguments(self) -> dict[str, Any]:
        """Returns the options as arguments for `Animator`'s methods."""
        if (fps := parse_frame_rate(self.fps)) > MAX_FPS:
            raise LimitError(f"the frame rate is over the limit of {MAX_FPS}")
        style = Style(**{name: getattr(self, name) for name in _ABOUT})
        return {"fps": fps, "seed": self.seed, "style": style}


_TYPES = {"switch": bool, "text": str, "file": UploadFile, "text or file": str | UploadFile}
_STAGING_FIELDS: dict[str, Any] = {
    name: (_TYPES[option.kind] | None, Field(None, description=option.about))
    for name, option in OPTIONS.items()
}
_Staged: Any = create_model("_Staged", __base__=_Options, **_STAGING_FIELDS)


class AnimateForm(_Staged):
    audio: UploadFile | None = Field(None, description="An audio or video file")
    track: str | None = Field(None, description="Which of its audio tracks to hear, from 1")
    channel: str | None = Field(None, description="`left`, `right` or a number from 1")
    text: str | None = Field(None, description="To speak in place of audio: `[happy] We won!`")
    transcript: str | UploadFile | None = Field(
        None, description="What the audio says in English, with any tags, or a file that holds that"
    )
    emotions: str | UploadFile | None = Field(
        None, description="A timeline such as `0-1 happy, 1-3 sad:0.5`, or a file that holds one"
    )
    format: str = Field("json", description=", ".join(formats.NAMES))
    with_sound: bool = Field(
        False, description="Adds the sound, its timeline and a text's word times to `json`"
    )

    @property
    def ending(self) -> str:
        if (ending := "." + self.format.strip().lower().removeprefix(".")) not in formats.FORMATS:
            known = ", ".join(formats.NAMES)
            raise InputError(f"unknown format {self.format[:40]!r}. There are: {known}")
        return ending


Sent = Annotated[AnimateForm, Form(media_type="multipart/form-data")]


class LiveQuery(_Options):
    sample_rate: int = Field(SAMPLE_RATE, ge=8000, le=192_000)
    encoding: Literal["int16", "float32"] = "int16"
    emotions: str | None = Field(None, max_length=2000)
    presets: bool = False
    visemes: bool = False
    lookahead: Literal["short", "long"] = "short"
    avatar: Literal["woman", "man", "head"] = "woman"  # Whose voice speaks text.
    token: str | None = None


def explained(errors: Any) -> str:
    """Returns Pydantic's complaints as one line."""
    return "; ".join(
        f"{str(next((p for p in e['loc'] if p != 'body'), 'the form'))[:40]}: {_complaint(e)}"
        for e in list(errors)[:5]
    )


def _complaint(error: dict[str, Any]) -> str:
    if "Expected UploadFile" in error["msg"]:
        return "it must be an uploaded file, as in curl -F audio=@speech.wav"
    return "there is no such field" if error["type"] == "extra_forbidden" else error["msg"].lower()


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return getattr(value, "filename", None) == "" and not value.size
