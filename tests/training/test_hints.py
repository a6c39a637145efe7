import jax
import numpy as np

from emoanim import assets
from emoanim.audio.hints import WIDTH, Hints
from emoanim.inference import lookup
from emoanim.training import losses
from emoanim.training.config import load_config
from emoanim.training.step import StepFunctions


def test_hints_train_the_speech_layers_alone_and_live_examples_not_the_long_ones():
    model, rng = lookup.read_model(assets.MODEL), np.random.default_rng(0)
    steps = StepFunctions(load_config("emotions"), len(model.info.emotions))
    batch = {
        "samples": rng.normal(0, 0.1, (1, 16_000)),
        "strengths": rng.random((1, 50, len(model.info.emotions))),
        "hints": rng.random((1, 50, WIDTH)),
        "has_hints": np.ones((1, 50)),
    }

    def loss(parameters, constants, batch):
        return losses.hint_loss(steps.predict(parameters, constants, batch).speech, batch)

    gradient = jax.jit(jax.grad(loss))
    for is_live, blocks in (False, (0, 1, 2, 3, 4, 5, 7, 8, 9)), (True, range(6)):
        inputs = dict(model.constants), batch | {"is_live": np.array([is_live])}
        moved = [path for path, a in gradient(dict(model.parameters), *inputs).items() if a.any()]
        parts = {"/".join(path.split("/")[: 1 + path.startswith("blocks")]) for path in moved}
        assert parts == {"project", "convolve", *(f"blocks/{n}" for n in blocks)}


def test_the_probes_movement_is_a_hint_only_where_there_is_a_voice():
    def cost_of_movement(phone):
        speech, rows = np.zeros((1, 10, 80)), np.zeros((2, 1, 10, WIDTH), np.float32)
        Hints.of(rows).phones[..., phone] = 1
        Hints.of(rows).movement[1] = 2
        still, moving = (
            jax.jit(losses.hint_loss)(speech, {"hints": hints, "has_hints": np.ones((1, 10))})
            for hints in rows
        )
        return moving - still

    assert cost_of_movement(phone=0) == 0 and cost_of_movement(phone=1) > 1
