"""Users' own code, named by an import path such as "my_losses:smoothness"."""

import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from emoanim.errors import InputError

VARIABLE = "EMOANIM_ALLOW_IMPORTS"
_allowed: set[str] = set()


def allow_imports(*paths: str) -> None:
    """Lets models import these, such as the audio encoder that they were trained with.

    Importing runs code, so a model folder can't cause it until you allow it. For a command, list
    the paths in the environment variable EMOANIM_ALLOW_IMPORTS, with commas between them.
    """
    _allowed.update(paths)


def find(path: str) -> Callable[..., Any]:
    """Imports a function or class that has been allowed. The working folder is searched last."""
    from emoanim import migrations  # Late, since `import emoanim` imports this file.

    named = map(str.strip, os.environ.get(VARIABLE, "").split(","))
    if path not in {*_allowed, *named, *migrations.ENCODERS}:
        raise InputError(
            f"this model needs to import {path!r}, which runs that code. If you trust it, "
            f"name it in {VARIABLE}, or pass it to emoanim.allow_imports."
        )
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"can't import {path!r}: {error}") from None
    if ":" not in path or not callable(found):
        raise InputError(f"{path!r} must name a function or a class, as my_module:my_function does")
    return found
