"""The stages of preprocessing, as functions that run without Beam."""
