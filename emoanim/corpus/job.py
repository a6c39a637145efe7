"""What every worker knows about a run, and where the run keeps its files."""

from emoanim import storage
from emoanim.schema import Struct
from emoanim.tracking import PATIENCE_SECONDS


class Job(Struct, frozen=True):
    """The models are copies in the cache, which every worker can read."""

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

    @property
    def clips(self) -> str:
        return storage.join(self.staging, "clips")

    @property
    def progress(self) -> str:
        return storage.join(self.staging, "progress")
