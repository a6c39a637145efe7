"""The quick stage of preprocessing: from raw tracks to labels worth learning from."""
