"""The stages that turn the network's output into a whole face. `stages.py` lists them in order."""
