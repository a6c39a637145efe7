"""The slow stage of preprocessing: from a file to the raw tracks of its faces."""

PATIENCE_SECONDS = 60.0  # With no word from a tracking process for this long, it has hung.
