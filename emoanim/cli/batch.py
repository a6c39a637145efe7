"""`emoanim batch`: its flags, and what it runs."""

import argparse
import codecs
import logging
from pathlib import Path
from typing import NamedTuple

from emoanim import files, tables
from emoanim.audio.channels import select
from emoanim.cli import performing
from emoanim.errors import InputError, TranscriptError, located
from emoanim.export import formats
from emoanim.inference.batch import BatchItem, read_jobs
from emoanim.inference.transcript import read_transcript

RESULTS = "batch-results.csv"
_log = logging.getLogger(__name__)


class _Result(NamedTuple):
    job: str
    output: str
    seed: int | None
    status: str
    error: str = ""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "jobs",
        metavar="JOBS",
        type=Path,
        help="a folder of sounds with timelines of the same names, or a CSV with the columns "
        "audio or text, emotions, transcript, output, seed, voice, speed, audio_track and "
        "audio_channel, and any flag of the character, the picture and the sound",
    )
    add("-o", "--output", metavar="FOLDER", type=Path, required=True)
    add(
        "--format",
        type=lambda text: text.lower().lstrip("."),
        choices=formats.NAMES,
        metavar="ENDING",
        action="append",
        help="as for animate's -o, like mp4 or livelink.csv; may be repeated (default: json)",
    )
    add("-e", "--emotions", metavar="TIMELINE", help="for the jobs that have none")
    performing.configure(parser)


def run(args: argparse.Namespace) -> None:
    endings = [f".{name}" for name in dict.fromkeys(args.format or ["json"])]
    performer = performing.Performer(args)
    jobs = read_jobs(args.jobs, performer.vocabulary)
    if args.jobs.is_dir() and args.output.resolve() == args.jobs.resolve():
        raise InputError("name another folder with -o, or a rerun would take results for inputs")
    files.make_folder(args.output)
    performer.check([args.output / f"a{ending}" for ending in endings], [], has_transcript=True)
    inputs = {args.jobs, args.emotions} | {part for job in jobs for part in job.files}
    kept = {Path(path).resolve() for path in inputs if isinstance(path, Path)}
    taken, results = dict[str, str](), list[_Result]()
    _claim("the table of results", [table := args.output / RESULTS], taken, kept)
    try:
        for job in jobs:
            results.append(result := _run(job, endings, performer, args, taken, kept))
            if result.error:
                _log.info("skipped %s", job.place)
    finally:
        # Excel reads Chinese rightly only after a byte-order mark.
        files.write_bytes(table, codecs.BOM_UTF8 + tables.table_bytes(_Result._fields, results))
    if failures := [f"  {result.job}: {result.error}" for result in results if result.error]:
        raise InputError("\n".join([f"{len(failures)} of {len(jobs)} jobs failed:", *failures]))
    _log.info("finished all %d jobs, which %s lists", len(jobs), table)


def _run(
    job: BatchItem,
    endings: list[str],
    performer: performing.Performer,
    args: argparse.Namespace,
    taken: dict[str, str],
    kept: set[Path],
) -> _Result:
    seed = None
    try:
        outputs, seed = job.outputs(args.output, endings), job.chosen_seed(args.seed)
        _claim(job.place, outputs, taken, kept)
        files.make_folder(outputs[0].parent)
        performer = performer.with_options(job.options(), job.voice, job.chosen_speed())
        try:
            _perform(job, outputs, performer, args)
        except TranscriptError as error:
            with located(f"its transcript can't be used ({error})"):
                plain = job.without_transcript(performer.vocabulary)
            _log.warning("%s goes without its transcript: %s", job.place, error)
            _perform(plain, outputs, performer, args)
    except InputError as error:
        return _Result(job.place, job.name, seed, "failed", str(error))
    return _Result(job.place, job.name, seed, "done")


def _perform(
    job: BatchItem, outputs: list[Path], performer: performing.Performer, args: argparse.Namespace
) -> None:
    source = job.source()
    performer.check(outputs, [args.emotions], bool(job.text or job.transcript))
    is_tagged = (
        job.transcript and read_transcript(job.transcript, performer.vocabulary).has_emotions
    )
    timeline = job.timeline if job.has_emotions or is_tagged else args.emotions
    selection, seed = select(job.track, job.channel), job.chosen_seed(args.seed)
    performer.perform(source, timeline, outputs, selection, seed, job.transcript)


def _claim(place: str, outputs: list[Path], taken: dict[str, str], inputs: set[Path]) -> None:
    for output in outputs:
        if output.resolve() in inputs:
            raise InputError(f"the output {output} would replace an input")
        # Some disks ignore letter case.
        if (owner := taken.setdefault(str(output).casefold(), place)) != place:
            raise InputError(f"{output} is already the output of {owner}")
