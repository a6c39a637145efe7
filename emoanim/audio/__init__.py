"""Sound: decoding it, and turning it into features."""
