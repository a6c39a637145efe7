"""`emoanim batch`: its flags, and what it runs."""

import argparse
import logging
from pathlib import Path

from emoanim import files
from emoanim.audio.channels import select
from emoanim.cli import performing
from emoanim.errors import InputError, TranscriptError, located
from emoanim.export import formats
from emoanim.inference.batch import BatchItem, read_jobs
from emoanim.inference.transcript import read_transcript

_log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "jobs",
        metavar="JOBS",
        type=Path,
        help="a folder of sounds with timelines of the same names, or a CSV with the columns "
        "audio or text, emotions, transcript, output, seed, audio_track and audio_channel",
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
    taken: dict[str, str] = {}
    failures = []
    for job in jobs:
        try:
            outputs = job.outputs(args.output, endings)
            _claim(job, outputs, taken, kept)
            files.make_folder(outputs[0].parent)
            try:
                _perform(job, outputs, performer, args)
            except TranscriptError as error:
                with located(f"its transcript can't be used ({error})"):
                    plain = job.without_transcript(performer.vocabulary)
                _log.warning("%s goes without its transcript: %s", job.place, error)
                _perform(plain, outputs, performer, args)
        except InputError as error:
            failures.append(f"  {job.place}: {error}")
            _log.info("skipped %s", job.place)
    if failures:
        raise InputError("\n".join([f"{len(failures)} of {len(jobs)} jobs failed:", *failures]))
    _log.info("finished all %d jobs", len(jobs))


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


def _claim(job: BatchItem, outputs: list[Path], taken: dict[str, str], inputs: set[Path]) -> None:
    for output in outputs:
        if output.resolve() in inputs:
            raise InputError(f"the output {output} would replace an input")
        # Some disks ignore letter case.
        if (owner := taken.setdefault(str(output).casefold(), job.place)) != job.place:
            raise InputError(f"{output} is already the output of {owner}")
