"""A team's own ONNX classifier, of images or of voices, loaded and tried once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim.errors import InputError, needs_extra


class OnnxClassifier:
    """An ONNX model whose input and number of classes have been checked.

    Args:
        example: Makes an input to try it on, from the model's input shape.
        takes: Says what that input is, for an error message.
        threads: With 0, ONNX Runtime chooses their number.
    """

    def __init__(
        self,
        model: bytes,
        source: object,
        classes: Sequence[str],
        example: Callable[[Sequence[Any]], np.ndarray],
        takes: str,
        threads: int = 0,
    ) -> None:
        with needs_extra("onnx"):
            import onnxruntime
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            (self.input,) = self._session.get_inputs()
            width = len(self.scores(example(self.input.shape)))
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise InputError(
                f"{source} is not an ONNX model from {takes} to class scores: {error}"
            ) from None
        if width != len(classes):
            raise InputError(f"{source} gives {width} scores for {len(classes)} classes")

    def scores(self, batch: np.ndarray) -> Float[np.ndarray, "classes"]:
        """Returns the class scores for a batch of one."""
        return np.ravel(self._session.run(None, {self.input.name: batch})[0]).astype(float)
