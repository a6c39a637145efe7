"""The layers of a pretrained transformer, in NumPy, by the names of its published weights.

Texts come in every length, and JAX would compile anew for each.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors
import scipy
from jaxtyping import Float

Rows = Float[np.ndarray, "_rows _width"]


class Layers:
    def __init__(
        self, path: Path, is_wanted: Callable[[str], bool], heads: int, epsilon: float
    ) -> None:
        with safetensors.safe_open(path, "numpy") as file:
            names = filter(is_wanted, file.keys())
            self.weights = {n: file.get_tensor(n).astype(np.float32, copy=False) for n in names}
        self._heads, self._epsilon = heads, epsilon

    def dense(self, name: str, x: Rows) -> Rows:
        return x @ self.weights[f"{name}.weight"].T + self.weights.get(f"{name}.bias", 0)

    def norm(self, name: str, x: Rows) -> Rows:
        normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self._epsilon)
        return normal * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def mlp(self, first: str, second: str, x: Rows) -> Rows:
        hidden = self.dense(first, x)
        return self.dense(second, hidden * scipy.special.ndtr(hidden))  # The exact GELU.

    def attend(self, queries: Rows, keys: Rows, values: Rows) -> Rows:
        q, k, v = (
            x.reshape(len(x), self._heads, -1).swapaxes(0, 1) for x in (queries, keys, values)
        )
        shares = scipy.special.softmax(q @ k.swapaxes(1, 2) / q.shape[-1] ** 0.5, axis=-1)
        return (shares @ v).swapaxes(0, 1).reshape(queries.shape)
