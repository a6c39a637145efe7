"""The routes behind the studio's edits. The page holds the document, and the server its sound."""

import contextlib
import dataclasses
import importlib.util
import json
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Form, HTTPException, Request, UploadFile
from fastapi.responses import FileResponse, Response

from emoanim import schema
from emoanim.audio.decode import Sound, open_sound
from emoanim.errors import InputError, LimitError
from emoanim.export import formats, video
from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.inference import auto, excerpts, transcript
from emoanim.inference.animator import Animator
from emoanim.inference.frame_rate import parse_frame_rate
from emoanim.inference.style import Style
from emoanim.serving import jobs, messages, notes
from emoanim.serving.api import Folder, Shared
from emoanim.serving.forms import AnimateForm
from emoanim.serving.queues import Check
from emoanim.serving.studio_state import Progress, StudioState
from emoanim.timeline.reading import READERS, Typed, open_timeline
from emoanim.timeline.spans import Span

# A client may pick only from these, since a voice's name can also be a path.
VOICES = (
    "en_US-john-medium", "en_US-ljspeech-medium", "en_GB-cori-high",
    "af_heart", "am_michael", "bf_emma", "bm_george", "zf_xiaoxiao", "zm_yunxi",
)  # fmt: skip
_MOST_FRAMES, _MOST_EXCERPT_BYTES = 1000, 10**6

router = APIRouter(prefix="/studio")


async def _studio_state(request: Request, service: Shared) -> StudioState:
    if service.draining.is_set():
        raise HTTPException(503, "the server is shutting down")
    return request.app.state.studio


Studio = Annotated[StudioState, Depends(_studio_state)]
_Sent = Annotated[str | UploadFile, Form()]


class _Excerpt(schema.Struct, frozen=True):
    take: str
    model: str
    first: int
    count: Annotated[int, msgspec.Meta(ge=1, le=_MOST_FRAMES)]
    timeline: str
    style: Style
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**53)]
    phones: list[tuple[Annotated[str, msgspec.Meta(max_length=8)], float, float]]


@router.get("/choices")
def choices(studio: Studio) -> dict[str, Any]:
    """What the page may offer, such as the models with each one's emotions and cues."""
    models = {
        name: {
            "isOwn": animator is studio.models[""],
            "emotions": animator.emotions,
            "cues": {cue: kind.seconds for cue, kind in animator.vocabulary.cues.items()},
            "reach": excerpts.reach_seconds(animator.model.info),
        }
        for name, animator in studio.models.items()
    }
    return {
        "models": models,
        "voices": VOICES,
        "canAlign": importlib.util.find_spec("pocketsphinx") is not None,
        "avatarFormats": [end[1:] for end, kind in formats.FORMATS.items() if kind.shows_avatar],
    }


@router.post("/take")
async def keep_take(
    audio: UploadFile, service: Shared, studio: Studio, folder: Folder, request: Request
) -> FileResponse:
    """Holds a sound, and gives it back as a WAV, which every browser plays."""
    wav, said = folder / "sound.wav", list[str]()

    def work(check: Check) -> excerpts.Take:
        with named(folder / "audio", audio, said):
            sound = open_sound(
                jobs.saved(audio, folder / "audio"), max_seconds=service.settings.limits.seconds
            )
            check()
            video.write_wav(Frames(None, Fraction(1), sound), wav, Staging())
            return excerpts.Take(sound)

    take = await service.queues["quick"].run(work, request)
    about = json.dumps({"key": studio.keep(take), "seconds": float(take.sound.seconds)})
    return FileResponse(wav, headers={"Emoanim-Take": about} | notes.as_header(said))


@router.post("/frames")
async def frames(service: Shared, studio: Studio, request: Request) -> Response:
    """Some frames of a take, at 50 a second."""
    if len(body := await request.body()) > _MOST_EXCERPT_BYTES:
        raise LimitError(f"the request is larger than the limit of {_MOST_EXCERPT_BYTES} bytes")
    asked = schema.parse_json(body, _Excerpt, 1, "the request")
    take, animator = studio.take(asked.take), studio.animator(asked.model)

    def work(_: Check) -> Response:
        chunk = animator.excerpt(
            take,
            Typed(asked.timeline),
            range(asked.first, asked.first + asked.count),
            seed=asked.seed,
            style=asked.style,
            phones=asked.phones,
        )
        return as_json(messages.curves(chunk, with_presets=True, with_visemes=True))

    # A model's first use may download and compile it, and other curves shouldn't wait for that.
    queue = "quick" if animator in studio.compiled else "speech"
    response = await service.queues[queue].run(work, request)
    studio.compiled.add(animator)
    return response


@router.post("/timeline")
async def read_timeline(
    take: Annotated[str, Form()],
    timeline: _Sent,
    service: Shared,
    studio: Studio,
    folder: Folder,
    request: Request,
    model: str = "",
) -> Response:
    """Reads text, a file or "auto". What lies past the sound's end is kept."""
    sound, animator, said = studio.take(take).sound, studio.animator(model), list[str]()

    def work(_: Check) -> Response:
        with _text_or_file(timeline, READERS, folder, said) as source:
            spans = _uncut(source, animator, sound)
        return as_json(_lanes(spans, animator), said)

    return await service.queues["quick"].run(work, request)


@router.post("/transcript")
async def align_transcript(
    take: Annotated[str, Form()],
    words: _Sent,
    service: Shared,
    studio: Studio,
    folder: Folder,
    request: Request,
    model: str = "",
) -> Response:
    """Times a transcript's words, phones and tags. `text` is the transcript without its tags."""
    sound, animator, said = studio.take(take).sound, studio.animator(model), list[str]()

    def work(_: Check) -> Response:
        with _text_or_file(words, transcript.SUFFIXES, folder, said) as source:
            script = transcript.read_transcript(source, animator.vocabulary)
            aligned = transcript.align_script(script, sound)
        timed = {"text": script.words, "words": aligned.words, "phones": aligned.sure_phones}
        return as_json({"transcript": timed} | _lanes(aligned.spans, animator), said)

    return await service.queues["speech"].run(work, request)


async def _chosen_job(
    form: Annotated[AnimateForm, Form(media_type="multipart/form-data")],
    folder: Folder,
    service: Shared,
    studio: Studio,
    model: str = "",
    voice: str = "",
) -> jobs.AnimateJob:
    if voice and voice not in VOICES:
        raise InputError(f"the studio's voices are {', '.join(VOICES)}")
    settings = dataclasses.replace(service.settings, voice=voice or service.settings.voice)
    return jobs.AnimateJob(form, folder, studio.animator(model), settings)


Chosen = Annotated[jobs.AnimateJob, Depends(_chosen_job)]


@router.post("/export/{ticket}")
async def export(
    ticket: str, job: Chosen, service: Shared, studio: Studio, request: Request
) -> FileResponse:
    """Does what /v1/animate does, with a choice of model, and progress under a `ticket`."""
    progress = studio.exports[ticket] = Progress()

    def work(check: Check) -> Path:
        def counted() -> None:
            check()
            progress.checks += 1

        return job.output(counted)

    try:
        path = await service.queues[job.queue].run(work, request)
    finally:
        studio.exports.pop(ticket, None)
    return FileResponse(path, headers=notes.as_header(job.warnings), filename=path.name)


@router.get("/longest-video")
async def longest_video(size: str, fps: str, service: Shared) -> dict[str, float]:
    """Tells the limit of an export, so that the page can show it before the user asks."""
    return {"seconds": jobs.longest_video(size, parse_frame_rate(fps), service.settings.limits)}


@router.get("/export/{ticket}")
async def pictures_drawn(ticket: str, studio: Studio) -> dict[str, int]:
    """Tells how many pictures an export has drawn."""
    return {"pictures": max(studio.exports.get(ticket, Progress()).checks - 1, 0)}


def as_json(value: Any, said: list[str] | None = None) -> Response:
    headers = notes.as_header(said or [])
    return Response(msgspec.json.encode(value), media_type="application/json", headers=headers)


@contextlib.contextmanager
def named(path: Path, upload: Any, said: list[str]) -> Iterator[None]:
    """Collects warnings in `said`. They and errors call the file at `path` by the user's name."""

    def renamed(message: str) -> str:
        return message.replace(str(path), ((upload and upload.filename) or path.name)[:100])

    try:
        with notes.collected(said):
            yield
    except InputError as error:
        raise type(error)(renamed(str(error))) from None
    said[:] = map(renamed, said)


@contextlib.contextmanager
def _text_or_file(
    sent: Any, suffixes: Iterable[str], folder: Path, said: list[str]
) -> Iterator[Typed | Path]:
    if isinstance(sent, str):
        with notes.collected(said):
            yield Typed(sent)
        return
    name = (sent.filename or "").lower()
    path = folder / f"text{next((suffix for suffix in suffixes if name.endswith(suffix)), '')}"
    with named(path, sent, said):
        yield jobs.saved(sent, path)


def _uncut(timeline: Typed | Path, animator: Animator, sound: Sound) -> list[Span]:
    """Returns the spans as they are written. One with no end gets the sound's, or a second."""
    seconds = float(sound.seconds)
    if auto.after_auto(timeline, animator.vocabulary) is not None:
        return animator.spans(timeline, sound)
    laid_over = open_timeline(timeline, animator.vocabulary)
    try:
        spans = laid_over(math.inf)
    except InputError:  # Bare names need a length to share. Any other fault comes up again.
        return laid_over(seconds)
    return [
        Span(span.start, seconds if span.start < seconds else span.start + 1, span.strengths)
        if span.end == math.inf
        else span
        for span in spans
    ]


def _lanes(spans: list[Span], animator: Animator) -> dict[str, list[Span]]:
    return dict(zip(("spans", "cues"), animator.split_cues(spans), strict=True))
