"""Chains of FFmpeg's filters."""

from typing import Any

import av


def chain(*steps: str) -> Any:
    """Returns a graph of filters like "crop=640:480", from a buffer to a sink."""
    graph = av.filter.Graph()
    graph.threads = 1
    named = (step.partition("=") for step in steps)
    graph.link_nodes(*(graph.add(name, arguments or None) for name, _, arguments in named))
    graph.configure()
    return graph
