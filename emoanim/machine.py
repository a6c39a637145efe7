"""What this process may use."""

import os


def core_count() -> int:
    """Those that it is pinned to, which on a shared host are far from all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
