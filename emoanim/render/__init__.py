"""Draws a head from ARKit weights, on the CPU."""
