"""The face: its ARKit shapes, its mouth, and the library of expression poses."""
