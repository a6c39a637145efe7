"""Builds the two hosts from MakeHuman's CC0 parts. `make hosts` runs it."""
