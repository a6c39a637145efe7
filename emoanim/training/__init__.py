"""Training: the face model, and the two small models that preprocessing uses."""
