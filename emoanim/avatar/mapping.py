"""The mapping file, which adapts the animation to one avatar."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from emoanim import files, schema
from emoanim.avatar import names
from emoanim.errors import InputError, located, suggestion

FORMAT_VERSION = 1
MappingSource = files.PathLike | Mapping[str, object] | None
_T = TypeVar("_T")
_Millimetres = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
_Role = Literal["jaw", "leftEye", "rightEye"]


class Lips(schema.Struct, frozen=True):
    """The gap between an avatar's lips at rest, and what each control adds to it at weight 1."""

    rest_mm: _Millimetres = 0
    gap_mm: dict[str, _Millimetres] = msgspec.field(default_factory=dict)


class _File(schema.Struct, frozen=True):
    version: int = FORMAT_VERSION
    names: dict[str, str | tuple[str, ...] | None] | None = None
    gains: dict[str, Annotated[float, msgspec.Meta(ge=0, le=5)]] | None = None
    rest: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1)]] | None = None
    mirror: bool = False
    head: str | None = None
    bones: dict[_Role, str | None] | None = None
    body: bool = True
    visemes: bool = False
    fit: bool = True
    lips: Lips | None = None


@dataclasses.dataclass(frozen=True)
class Adaptation:
    """A mapping that has been checked, keyed by the names in `names.CONTROLS`."""

    shapes: dict[str, tuple[str, ...]]
    gains: dict[str, float]
    rest: dict[str, float]
    mirror: bool
    head: str | None
    bones: dict[str, str | None]
    moves_body: bool
    prefers_visemes: bool
    is_to_fit: bool
    lips: Lips | None


def read_mapping(source: MappingSource) -> Adaptation:
    if source is None or isinstance(source, Mapping):
        place, data = "the mapping", dict(source or {})
    else:
        place, data = str(source), files.read_yaml(Path(source))
    if not isinstance(data, dict):
        raise InputError(f"{place} holds no settings, such as 'gains: {{jawOpen: 0.8}}'")
    with located(place):
        data = files.unique_keys([(str(key).casefold(), value) for key, value in data.items()])
    schema.check_version(data, FORMAT_VERSION, place)
    file = schema.convert(data, _File, place)
    shapes = {
        control: (value,) if isinstance(value, str) else value or ()
        for control, value in _by_control(file.names, place).items()
    }
    gains, rest = _by_control(file.gains, place), _by_control(file.rest, place)
    bones: dict[str, str | None] = dict((file.bones or {}).items())
    lips = file.lips and Lips(file.lips.rest_mm, _by_control(file.lips.gap_mm, place))
    return Adaptation(
        shapes, gains, rest, file.mirror, file.head, bones, file.body, file.visemes, file.fit, lips
    )


def write_mapping(adaptation: Adaptation, path: Path) -> None:
    """Writes `adaptation` as a mapping file, with `fit` off so that it reads back unchanged."""
    file = _File(
        names=dict(adaptation.shapes),
        gains=adaptation.gains,
        rest=adaptation.rest,
        mirror=adaptation.mirror,
        head=adaptation.head,
        bones=msgspec.convert(adaptation.bones, dict[_Role, str | None]),
        body=adaptation.moves_body,
        visemes=adaptation.prefers_visemes,
        fit=False,
        lips=adaptation.lips,
    )
    encode = msgspec.json.encode if path.suffix.lower() == ".json" else msgspec.yaml.encode
    files.write_bytes(path, encode(file))


def _by_control(values: dict[str, _T] | None, place: str) -> dict[str, _T]:
    """Keys values by control. A name without a side sets each side that has no entry."""
    meanings = {name: names.meaning(name)[0] for name in values or {}}
    for name in (name for name, controls in meanings.items() if not controls):
        raise InputError(f"{place}: unknown shape {name!r}.{suggestion(name, names.CONTROLS)}")
    ordered = sorted((values or {}).items(), key=lambda entry: -len(meanings[entry[0]]))
    return {control: value for name, value in ordered for control in meanings[name]}
