"""The sources that `--speech` names: data sets from `emoanim label`, or sounds labelled here."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import platformdirs
from tqdm import tqdm

from emoanim import assets, storage
from emoanim.corpus import recordings
from emoanim.corpus.teaching import Teacher
from emoanim.dataset import manifest
from emoanim.dataset.reader import Dataset, Split
from emoanim.dataset.writer import write_records
from emoanim.labellers.probe import Probe
from emoanim.model.store import StoredModel

_CACHE_VERSION = 2


class CachedSpeech(Split):
    """Sounds that are labelled once into the user's cache, so that a later start is quick."""

    def __init__(self, sounds: Path, teacher: Teacher) -> None:
        cache = str(platformdirs.user_cache_path("emoanim") / "speech")
        listed = recordings.list_recordings([str(sounds)], sounds.suffix.lower() == ".csv")
        used = tqdm(
            [r for r in listed if r.split == "train"], leave=False, unit="file", disable=None
        )
        probe = teacher.probe.digest if teacher.probe else "none"
        super().__init__(cache, [_shard(recording, teacher, cache) for recording in used], 0, probe)


def is_labelled(speech: Path) -> bool:
    return (speech / manifest.FILE_NAME).exists()


def speech_sources(
    inputs: Sequence[Path],
    teacher: StoredModel | None,
    is_hinted: bool = False,
    probe: Probe | None = None,
    open_dataset: Callable[[Path], Dataset] = Dataset,
) -> list[Split]:
    """Returns a source of records for each input. With no `teacher`, the probe labels sounds."""
    hinter = (probe or Probe.load(assets.PROBE)) if is_hinted or not teacher else None
    labeller = Teacher(hinter, teacher)
    return [
        open_dataset(path).required_split("train")
        if is_labelled(path)
        else CachedSpeech(path, labeller)
        for path in inputs
    ]


def _shard(recording: recordings.Recording, teacher: Teacher, cache: str) -> manifest.Shard:
    sources = filter(
        storage.exists, (recording.location, recordings.phones_table(recording.location))
    )
    contents = [storage.fingerprint(location, lambda: None) for location in sources]
    about = (
        _CACHE_VERSION,
        teacher.digest,
        contents,
        msgspec.structs.replace(recording, location=""),
    )
    name = hashlib.sha256(msgspec.json.encode(about)).hexdigest()[:32]
    shard, index = storage.join(cache, name), storage.join(cache, f"{name}.json")
    if not (storage.exists(index) and storage.exists(shard)):
        entries = write_records(shard, teacher.records(recording))
        storage.write(index, msgspec.json.encode(manifest.Shard(name, entries)))
    return msgspec.json.decode(storage.read(index), type=manifest.Shard)
