"""The avatar, mapping, picture size and background with which an animation is saved."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from emoanim import files
from emoanim.avatar.mapping import MappingSource, read_mapping
from emoanim.render.view import STUDIO, Size, View

if TYPE_CHECKING:
    from emoanim.avatar.avatar import Avatar

SIZE = 512


@dataclasses.dataclass(frozen=True, eq=False)
class Staging:
    """The options of an export. The avatar is read on first use, once for all outputs."""

    avatar_file: files.PathLike | None = None
    mapping: MappingSource = None
    size: Size = SIZE
    background: str | None = None
    on_picture: Callable[[], None] | None = None  # It may raise, to stop a render.
    maps_curves: bool = False  # The mapping also changes the formats that show no character.

    @property
    def is_custom(self) -> bool:
        return self.avatar_file is not None or self.mapping is not None

    @functools.cached_property
    def avatar(self) -> "Avatar":
        # Imported late, since curves need no avatar.
        from emoanim.avatar import default_head
        from emoanim.avatar.avatar import read_avatar

        if self.avatar_file is None:
            return default_head.load(self.mapping)
        return read_avatar(Path(self.avatar_file), read_mapping(self.mapping))

    def view(self, usual_background: str = STUDIO) -> View:
        return View.of(self.size, self.background or usual_background)
