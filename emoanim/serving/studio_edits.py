"""The routes behind the studio's edits. The page holds the document, and the server its sound."""

import dataclasses
import importlib.util
import json
import math
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Form, Request, UploadFile
from fastapi.responses import FileResponse, Response

from emoanim import schema
from emoanim.audio.decode import Sound, open_sound
from emoanim.errors import InputError, LimitError
from emoanim.export import formats, video
from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.inference import excerpts, transcript
from emoanim.inference.animator import Animator
from emoanim.inference.frame_rate import parse_frame_rate
from emoanim.inference.style import Style
from emoanim.serving import jobs, messages
from emoanim.serving.calls import Called, Shared, refuse_when_draining
from emoanim.serving.forms import Sent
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

router = APIRouter(prefix="/studio", dependencies=[Depends(refuse_when_draining)])


async def _studio_state(request: Request) -> StudioState:
    return request.app.state.studio


Studio = Annotated[StudioState, Depends(_studio_state)]
_TextOrFile = Annotated[str | UploadFile, Form()]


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
async def keep_take(audio: UploadFile, call: Called, studio: Studio) -> FileResponse:
    """Holds a sound, and gives it back as a WAV, which every browser plays."""
    wav, limits = call.uploads.folder / "sound.wav", call.service.settings.limits

    def work(check: Check) -> excerpts.Take:
        sound = open_sound(call.uploads.file(audio, "audio"), max_seconds=limits.seconds)
        check()
        video.write_wav(Frames(None, Fraction(1), sound), wav, Staging())
        return excerpts.Take(sound)

    take = await call.run("curves", work)
    answer = call.file(wav)
    about = {"key": studio.keep(take), "seconds": float(take.sound.seconds)}
    answer.headers["Emoanim-Take"] = json.dumps(about)
    return answer


@router.post("/frames")
async def frames(call: Called, studio: Studio, request: Request) -> Response:
    """Some frames of a take, at 50 a second."""
    if len(body := await request.body()) > _MOST_EXCERPT_BYTES:
        raise LimitError(f"the request is larger than the limit of {_MOST_EXCERPT_BYTES} bytes")
    asked = schema.parse_json(body, _Excerpt, 1, "the request")
    take, animator = studio.take(asked.take), studio.animator(asked.model)

    def work() -> dict[str, Any]:
        chunk = animator.excerpt(
            take,
            Typed(asked.timeline),
            range(asked.first, asked.first + asked.count),
            seed=asked.seed,
            style=asked.style,
            phones=asked.phones,
        )
        return messages.curves(chunk, with_presets=False, with_visemes=False)

    # A model's first use may download and compile it, and other edits shouldn't wait for that.
    is_quick = animator in studio.compiled and not jobs.is_auto(asked.timeline, animator)
    response = await call.json("edit" if is_quick else "analysis", work)
    studio.compiled.add(animator)
    return response


@router.post("/timeline")
async def read_timeline(
    take: Annotated[str, Form()],
    timeline: _TextOrFile,
    call: Called,
    studio: Studio,
    model: str = "",
    words: UploadFile | None = None,
) -> Response:
    """Reads text, a file, or "auto" with any timed `words`. What lies past the end is kept."""
    sound, animator = studio.take(take).sound, studio.animator(model)

    def work() -> dict[str, Any]:
        source = call.uploads.text_or_file(timeline, "timeline", READERS)
        if not jobs.is_auto(source, animator):
            return _lanes(_uncut(source, animator, sound), animator)
        sentences = []
        if words:
            path = call.uploads.file(words, "transcript", transcript.SUFFIXES)
            read = transcript.read_transcript(path, animator.vocabulary)
            sentences = transcript.align_transcript(read, sound).sentences
        return _lanes(animator.spans(source, sound, sentences), animator)

    return await call.json("analysis" if jobs.is_auto(timeline, animator) else "edit", work)


@router.post("/transcript")
async def align_transcript(
    take: Annotated[str, Form()], words: _TextOrFile, call: Called, studio: Studio, model: str = ""
) -> Response:
    """Times a transcript's words, phones and tags. `text` is the transcript without its tags."""
    sound, animator = studio.take(take).sound, studio.animator(model)

    def work() -> dict[str, Any]:
        source = call.uploads.text_or_file(words, "transcript", transcript.SUFFIXES)
        script = transcript.read_transcript(source, animator.vocabulary)
        aligned = transcript.align_transcript(script, sound)
        timed = {"text": aligned.text, "words": aligned.words, "phones": aligned.sure_phones}
        return {"transcript": timed} | _lanes(aligned.spans, animator)

    return await call.json("analysis", work)


async def _chosen_job(
    form: Sent, call: Called, studio: Studio, model: str = "", voice: str = ""
) -> jobs.AnimateJob:
    if voice and voice not in VOICES:
        raise InputError(f"the studio's voices are {', '.join(VOICES)}")
    settings = call.service.settings
    settings = dataclasses.replace(settings, voice=voice or settings.voice)
    return jobs.AnimateJob(form, call.uploads, studio.animator(model), settings)


Chosen = Annotated[jobs.AnimateJob, Depends(_chosen_job)]


@router.post("/export/{ticket}")
async def export(ticket: str, job: Chosen, call: Called, studio: Studio) -> FileResponse:
    """Does what /v1/animate does, with a choice of model, and progress under a `ticket`."""
    progress = studio.exports[ticket] = Progress()

    def work(check: Check) -> Path:
        def counted() -> None:
            check()
            progress.checks += 1

        return job.output(counted)

    try:
        return call.file(await call.run(job.queue, work))
    finally:
        studio.exports.pop(ticket, None)


@router.get("/longest-video")
async def longest_video(size: str, fps: str, service: Shared) -> dict[str, float]:
    """Tells the limit of an export, so that the page can show it before the user asks."""
    return {"seconds": jobs.longest_video(size, parse_frame_rate(fps), service.settings.limits)}


@router.get("/export/{ticket}")
async def pictures_drawn(ticket: str, studio: Studio) -> dict[str, int]:
    """Tells how many pictures an export has drawn."""
    return {"pictures": max(studio.exports.get(ticket, Progress()).checks - 1, 0)}


def _uncut(timeline: Typed | Path, animator: Animator, sound: Sound) -> list[Span]:
    """Returns the spans as they are written. One with no end gets the sound's, or a second."""
    seconds = float(sound.seconds)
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
