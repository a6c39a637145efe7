"""Sending frames to other programs as the sound plays."""
