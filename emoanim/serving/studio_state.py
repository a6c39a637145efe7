"""What the server holds for the studio between requests: sounds, models and renders under way."""

import collections
import contextlib
import dataclasses
import functools
import secrets

from starlette.exceptions import HTTPException

from emoanim.errors import InputError
from emoanim.inference import lookup
from emoanim.inference.animator import Animator
from emoanim.inference.excerpts import Take

_MOST_TAKES, _MOST_SECONDS = 64, 3600  # An hour of samples is 230 MB.


@dataclasses.dataclass
class Progress:
    checks: int = 0  # How often a job has asked whether its client still waits.


class StudioState:
    """The studio's sounds and models. A take is a sound that has been decoded.

    Only the event loop reads and changes the takes, so they need no lock.
    """

    def __init__(self, served: Animator) -> None:
        self._served = served
        self._takes = collections.OrderedDict[str, Take]()
        self.compiled = {served}
        self.exports: dict[str, Progress] = {}  # By their tickets.

    @functools.cached_property
    def models(self) -> dict[str, Animator]:
        """The server's own model, named "", and the shipped ones that differ from it."""
        models, own = {"": self._served}, self._served.model.digest
        for name in lookup.SHIPPED:
            with contextlib.suppress(InputError):  # The server's poses may fit its own model alone.
                other = self._served.with_model(name)
                models[name] = self._served if other.model.digest == own else other
        return models

    def animator(self, model: str) -> Animator:
        if not model:
            return self._served
        if model not in self.models:
            raise InputError(f"this server has no model {model[:40]!r}")
        return self.models[model]

    def keep(self, take: Take) -> str:
        """Stores a take and returns its key. The least recently used ones make room for it."""
        key, takes = secrets.token_urlsafe(), self._takes
        takes[key] = take
        while len(takes) > 1 and (
            len(takes) > _MOST_TAKES or sum(t.sound.seconds for t in takes.values()) > _MOST_SECONDS
        ):
            takes.popitem(last=False)
        return key

    def take(self, key: str) -> Take:
        if key not in self._takes:
            raise HTTPException(410, "the server no longer holds that sound. Send it again.")
        self._takes.move_to_end(key)
        return self._takes[key]
