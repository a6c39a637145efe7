"""Weighted means and variances that add up across segments."""

import dataclasses

import numpy as np
from jaxtyping import Float


@dataclasses.dataclass(frozen=True, eq=False)
class Moments:
    seconds: Float[np.ndarray, "channels"]
    sums: Float[np.ndarray, "channels"]
    squares: Float[np.ndarray, "channels"]

    @classmethod
    def of(
        cls, values: Float[np.ndarray, "rows channels"], seconds: np.ndarray | float
    ) -> "Moments":
        """Sums `values`, each weighted by its `seconds`, which broadcast against them."""
        weights = np.broadcast_to(seconds, values.shape).astype(float)
        return cls(weights.sum(0), (weights * values).sum(0), (weights * values**2).sum(0))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.seconds + other.seconds, self.sums + other.sums, self.squares + other.squares
        )

    def __mul__(self, weight: float) -> "Moments":
        return Moments(self.seconds * weight, self.sums * weight, self.squares * weight)

    def mean(
        self, prior: np.ndarray | float = 0.0, prior_seconds: float = 1e-9
    ) -> Float[np.ndarray, "channels"]:
        """Returns the mean, shrunk toward `prior` as if that had been seen for `prior_seconds`."""
        return (self.sums + prior * prior_seconds) / (self.seconds + prior_seconds)

    def deviation(
        self, prior: float = 0.0, prior_seconds: float = 1e-9
    ) -> Float[np.ndarray, "channels"]:
        scatter = np.maximum(self.squares - self.sums * self.mean(), 0)
        return np.sqrt((scatter + prior**2 * prior_seconds) / (self.seconds + prior_seconds))
