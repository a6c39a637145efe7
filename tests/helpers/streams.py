"""Helpers that push sound through a stream and compare the result with a whole file's."""

import numpy as np

import emoanim


def streamed(stream, pieces):
    return emoanim.Chunk.join([*(stream.push(*piece) for piece in pieces), stream.finish()])


def assert_same(chunk, animation):
    np.testing.assert_array_equal(chunk.times, animation.times)
    np.testing.assert_allclose(chunk.weights, animation.weights, atol=1e-4)
    np.testing.assert_allclose(chunk.head, animation.head, atol=1e-3)  # Degrees.
