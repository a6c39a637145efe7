"""The network, its settings, and the folder that stores a trained one."""
