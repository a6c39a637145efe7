"""Timelines of emotions: their text forms, and their strengths over time."""
