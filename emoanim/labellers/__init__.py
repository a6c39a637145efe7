"""The small models that label data: probe, sync model, solver, and the emotion recognisers.

Each module holds one model and its file format. `fitting` trains them.
"""
