"""What every worker knows about a run, and where the run keeps its files."""

from emoanim import storage
from emoanim.schema import Struct
from emoanim.tracking import PATIENCE_SECONDS


class PreprocessJob(Struct, frozen=True):
    """The settings of a preprocessing run. Its models are copies in the cache, for every worker."""

    cache: str
    staging: str
    landmarker: str
    recogniser: str
    sync_model: str | None
    shard_counts: dict[str, int]
    use_known_labels: bool = True
    keep_crops: bool = False
    patience_seconds: float = PATIENCE_SECONDS
    storage_flags: tuple[str, ...] = ()
    calibrate_curves: bool = True

    @property
    def clips(self) -> str:
        return storage.join(self.staging, "clips")

    @property
    def progress(self) -> str:
        return storage.join(self.staging, "progress")
