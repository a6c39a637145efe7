"""What this process may use."""

import os


def core_count() -> int:
    """Returns the number of cores that this process may use, which may be far from all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
