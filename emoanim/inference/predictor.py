"""The face's step, compiled, with its model's arrays on the device."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from emoanim.audio import features
from emoanim.inference import traces
from emoanim.inference.blocks import Block
from emoanim.inference.runner import BATCH_SIZES
from emoanim.inference.step import Arrays, Face
from emoanim.inference.style import Style
from emoanim.model.store import StoredModel
from emoanim.motion import noise
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import Scales

_MOST_WARM_STATES = 64


class Predictor:
    def __init__(self, model: StoredModel, emotions: EmotionSet) -> None:
        traces.check_not_forked()
        config, face = model.info.config, Face(model, emotions)
        frontend = {
            **model.constants,
            **features.pretrained_weights(config.features, config.encoder_config),
        }
        silent = np.zeros((1 + len(model.info.emotions), face.outputs), np.float32)
        self.arrays = jax.device_put(Arrays(dict(model.parameters), frontend, silent))
        self.face, self._has_silent = face, False
        self.warm_states: dict[Hashable, np.ndarray] = {}

        def compiled(function: Any, name: str) -> Any:
            if config.custom:  # A user's own encoder may change, so its trace can't be kept.
                return jax.jit(function)
            return traces.kept(function, (name, config, emotions.identity))

        self._step = compiled(face.step, "step")
        self._batched_step = compiled(jax.vmap(face.step, in_axes=(None, 0, 0)), "batched step")
        self._in_silence = compiled(face.in_silence, "in silence")

    def first_state(self) -> Float[np.ndarray, " state"]:
        return np.zeros(self.face.state_size, np.float32)

    def keep_warm_state(self, key: Hashable, state: Any) -> None:
        """Keeps a state after the warm-up, which costs a stream as much as 1.5 s of sound."""
        if len(self.warm_states) >= _MOST_WARM_STATES:
            self.warm_states.clear()
        self.warm_states[key] = np.array(state)

    def fixed_inputs(
        self, style: Style, seed: int, rest: Float[np.ndarray, "52"]
    ) -> tuple[Any, Any, Any]:
        """Returns the last three fields of every `Block` of an animation."""
        if style.lips != 1:
            self.allow_scaled_lips()
        scales = np.array(Scales(**dataclasses.asdict(style)), np.float32)
        return scales, np.int32(seed % noise.SEEDS), rest

    @jax.enable_x64(False)
    def allow_scaled_lips(self) -> None:
        """Finds the silent faces that a scale of the lips starts from. Few styles need them."""
        if not self._has_silent:
            self.arrays = self.arrays._replace(silent=self._in_silence(self.arrays))
            self._has_silent = True

    @jax.enable_x64(False)  # The stages are written for 32 bits, whatever the caller uses.
    def step(self, inputs: Sequence[tuple[Any, Block]]) -> list[tuple[Any, Any, Any]]:
        """Returns `Face.step` of each state and block, of which there may be `BATCH_SIZES[-1]`."""
        if len(inputs) == 1:  # The results stay on the device, so the caller needn't wait for them.
            return [self._step(self.arrays, *inputs[0])]
        size = min(size for size in BATCH_SIZES if size >= len(inputs))
        states, blocks = zip(*inputs, *[inputs[0]] * (size - len(inputs)), strict=True)
        batch = Block(*map(np.array, zip(*blocks, strict=True)))
        results = map(np.asarray, self._batched_step(self.arrays, np.array(states), batch))
        return list(zip(*results, strict=True))[: len(inputs)]
