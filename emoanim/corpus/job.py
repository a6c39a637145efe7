"""What every worker knows about a run, and where the run keeps its files."""

from emoanim import assets, storage
from emoanim.corpus.splits import DEFAULT_HELD_OUT
from emoanim.schema import Struct
from emoanim.tracking import PATIENCE_SECONDS


class Forgotten(Struct, frozen=True, order=True):
    """A range of a file that `emoanim forget` removed."""

    start: float
    end: float
    spared: tuple[str, ...] = ()  # The suffixes of the tracks and channels of other people.


class PreprocessJob(Struct, frozen=True):
    """The settings of a preprocessing run. Its models are copies in the cache, for every worker."""

    cache: str
    staging: str
    landmarker: str
    recogniser: str
    sync_model: str | None
    use_known_labels: bool = True
    keep_crops: bool = False
    patience_seconds: float = PATIENCE_SECONDS
    storage_flags: tuple[str, ...] = ()
    calibrate_curves: bool = True
    finds_language: bool = False
    held_out: float = DEFAULT_HELD_OUT
    output: str = ""
    forgotten: dict[str, list[Forgotten]] = {}  # By the fingerprint of the file.  # noqa: RUF012

    @property
    def recipe(self) -> str:
        """Everything that shapes a record. The names of the models are their digests."""
        models = self.landmarker, self.recogniser, self.sync_model or ""
        switches = self.use_known_labels, self.keep_crops, self.calibrate_curves
        signature = storage.fingerprint(str(assets.SIGNATURE))[:16]
        names = [*(at.rpartition("/")[2] for at in models), signature]
        return str((names, switches, self.finds_language))

    @property
    def clips(self) -> str:
        return storage.join(self.staging, "clips")

    @property
    def earlier(self) -> str:
        """The file that tells workers of the speakers whom the data set already has."""
        return storage.join(self.staging, "earlier")

    @property
    def progress(self) -> str:
        return storage.join(self.staging, "progress")
