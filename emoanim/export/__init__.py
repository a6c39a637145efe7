"""The file formats that an animation is saved in."""
