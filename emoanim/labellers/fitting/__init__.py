"""Training the labellers, all with the one loop in `loop.py`."""
