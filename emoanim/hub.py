"""Fetching other people's pretrained models from huggingface.co."""

import contextlib
import functools
from pathlib import Path

from emoanim.errors import InputError

COPY_THE_CACHE = "Run this once on a machine that can, and copy its Hugging Face cache here."


def download(repository: str, name: str, remedy: str, revision: str = "main") -> Path:
    """Returns a file's cached copy, and makes a request only if there is none.

    Args:
        remedy: What the error tells a user whose machine can't reach the hub.
    """
    import huggingface_hub

    fetch = functools.partial(huggingface_hub.hf_hub_download, repository, name, revision=revision)
    with contextlib.suppress(FileNotFoundError):
        return Path(fetch(local_files_only=True))
    try:
        return Path(fetch())
    except Exception as error:  # The hub's client raises its transport's own errors too.
        raise InputError(
            f"can't download {name} from huggingface.co/{repository} "
            f"({type(error).__name__}). {remedy}"
        ) from None


def is_cached(repository: str, name: str, revision: str = "main") -> bool:
    import huggingface_hub

    return isinstance(huggingface_hub.try_to_load_from_cache(repository, name, None, revision), str)
