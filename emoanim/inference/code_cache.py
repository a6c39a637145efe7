"""Where the commands keep JAX's compiled code, and what becomes of a damaged entry."""

import contextlib
import glob
import os
import re
import warnings
from pathlib import Path
from typing import Any

import platformdirs

_FOLDER_VARIABLE = "JAX_COMPILATION_CACHE_DIR"
_COMPLAINT = re.compile(r"Error (reading|writing) persistent compilation cache entry for '(.*?)'")


def keep_compiled_code() -> None:
    """Turns on JAX's persistent compilation cache. Call it before JAX is imported."""
    os.environ.setdefault(_FOLDER_VARIABLE, str(platformdirs.user_cache_path("emoanim") / "jax"))
    # JAX's default of a second would leave out a model this small.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    show = warnings.showwarning

    def mend(message: Warning | str, *rest: Any) -> None:
        # JAX warns of a damaged entry, compiles, and stores the result only if the entry is gone.
        if not (complaint := _COMPLAINT.match(str(message))):
            show(message, *rest)
        elif complaint[1] == "reading":  # It names the function, and not which of its entries.
            for entry in Path(os.environ[_FOLDER_VARIABLE]).glob(f"{glob.escape(complaint[2])}-*"):
                with contextlib.suppress(OSError):
                    entry.unlink()

    warnings.showwarning = mend  # type: ignore[assignment]
