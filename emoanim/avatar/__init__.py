"""Reading a character from glTF or VRM, and how ARKit weights move it."""
