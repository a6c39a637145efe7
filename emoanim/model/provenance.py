"""Where a model came from. It is shipped with the model, so it names folders and holds no path."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from emoanim import storage
from emoanim.schema import Struct

SHIPPED_TERMS = (
    "It holds or learned from emoanim's shipped weights, which the code's licence doesn't cover. "
    "They learned from GRID, LibriSpeech and other sources that ask for credit, and from Java-SED, "
    "whose authors ask to be contacted about commercial use. 'Terms' in emoanim's "
    "docs/model-card.md lists every source."
)


class Source(Struct, frozen=True):
    """The part of a data set, or of some speech, that a run trained on."""

    name: str
    revision: int | None  # The data set's version. Loose sounds have none.
    records: int
    speakers: int
    seconds: float
    digest: str  # Of the records' sounds, in any order.

    def __str__(self) -> str:
        revision = "" if self.revision is None else f"revision {self.revision}, "
        amount = f"{self.records} records, {self.speakers} speakers, {self.seconds / 60:.1f} min"
        return f"{self.name} ({revision}{amount}, digest {self.digest})"


class Parent(Struct, frozen=True):
    """A model that training started from."""

    name: str
    step: int
    digest: str
    data: tuple[Source, ...] = ()

    def __str__(self) -> str:
        data = f", trained on {', '.join(map(str, self.data))}" if self.data else ""
        return f"{self.name} at step {self.step} (digest {self.digest}){data}"


class Provenance(Struct, frozen=True):
    """All of it is empty for a model of format 2 or earlier."""

    data: tuple[Source, ...] = ()
    parents: tuple[Parent, ...] = ()  # The nearest comes first.
    terms: tuple[str, ...] = ()  # Its own, and those that it inherits.

    def with_terms(self, terms: Iterable[str]) -> "Provenance":
        return msgspec.structs.replace(self, terms=tuple(dict.fromkeys([*self.terms, *terms])))

    def lines(self) -> Iterator[tuple[str, str]]:
        """Yields titles and texts, to show to a person."""
        for source in self.data or ["none recorded"]:
            yield "Trained on", str(source)
        for number, parent in enumerate(self.parents):
            yield "Before that" if number else "Started from", str(parent)
        for text in self.terms or ["none recorded"]:
            yield "Terms", text


def short_name(location: str) -> str:
    """Returns a location's last part, or for a checkpoint that of its workdir."""
    whole = storage.absolute(location).replace("\\", "/").partition("?")[0]
    return re.sub(r"/(best|checkpoints/\d+)$|@\d+$", "", whole).rpartition("/")[2]
