"""The data set: its record schema, its shards, and reading it back."""
