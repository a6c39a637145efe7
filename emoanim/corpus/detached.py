"""A job that may outlive its launcher, and the note by which a later command publishes it."""

import msgspec

from emoanim import schema, storage
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.planning import Plan
from emoanim.dataset.manifest import STAGING
from emoanim.errors import InputError

_VERSION = 1


class Submitted(schema.Struct, frozen=True):
    job: PreprocessJob
    plan: Plan
    version: int = _VERSION


def note(output: str, job: PreprocessJob, plan: Plan) -> None:
    storage.write(_location(output), msgspec.json.encode(Submitted(job, plan)))


def read(output: str) -> Submitted:
    if not storage.exists(location := _location(output)):
        raise InputError(f"no job is waiting to be published in {output}")
    return schema.parse_json(storage.read(location), Submitted, _VERSION, location)


def check_none_waits(output: str) -> None:
    """Refuses a new run while a job is waiting, since that would delete what it has staged."""
    if storage.exists(_location(output)):
        raise InputError(
            f"a job was submitted for {output}, and may still be running. When it has finished, "
            "run this with --publish. If it failed or you cancelled it, add --restart."
        )


def _location(output: str) -> str:
    return storage.join(output, STAGING, "submitted", "job.json")
