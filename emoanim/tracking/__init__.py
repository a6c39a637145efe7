"""The slow stage of preprocessing: from a file to the raw tracks of its faces."""
