"""Training configs, addressed by name: `emoanim train tiny`."""
