"""The words that Whisper hears in a recording, by greedy decoding. They are good for their gist."""

import functools
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import scipy
from jaxtyping import Float

from emoanim import hub, processes
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.audio.decode import Samples, in_pieces
from emoanim.audio.encoder_config import EncoderConfig
from emoanim.labellers.transformer import Layers
from emoanim.labellers.voice_emotions import shipped_recogniser
from emoanim.timeline.captions import Word

_WINDOW_SAMPLES = 30 * SAMPLE_RATE
_PEAK = 0.4  # Every window is brought to one level, so that the gain changes nothing.
_WHISPER = EncoderConfig("tiny", 4)
_DECODER = "model.decoder"
# The tokens of the multilingual models. Text comes before _END, and times from _TIMES on.
_END, _START, _TRANSCRIBE, _NO_SPEECH, _TIMES = 50257, 50258, 50359, 50362, 50364
_LANGUAGES = slice(50259, 50358)
_MOST_TOKENS, _MOST_NO_SPEECH = 220, 0.3
# A line that is less likely than this, or that repeats itself so, was made up.
_LEAST_LOG_CHANCE, _MOST_COMPRESSION = -1.0, 2.4


def lines_heard(chunks: Iterable[Samples]) -> Iterator[Word]:
    """Yields the lines that are said in a sound at 16 kHz, each with its start and end."""
    waiting, done = np.zeros(0, np.float32), 0.0
    for piece in itertools.chain(in_pieces(chunks, _WINDOW_SAMPLES), [None]):
        waiting = waiting if piece is None else np.concatenate([waiting, piece])
        while len(waiting) > (0 if piece is None else _WINDOW_SAMPLES):
            lines = processes.call("recogniser", _heard, waiting[:_WINDOW_SAMPLES])
            yield from ((text, done + start, done + end) for text, start, end in lines)
            # Whisper leaves out a line that the window cuts, so the next starts with that line.
            used = round(lines[-1][2] * SAMPLE_RATE) if lines else 0
            if len(waiting) <= _WINDOW_SAMPLES or 2 * used < _WINDOW_SAMPLES:
                used = _WINDOW_SAMPLES
            waiting, done = waiting[used:], done + used / SAMPLE_RATE


def language_heard(samples: Samples) -> str:
    """Returns Whisper's code for the language of a sound's first 30 s, such as "zh"."""
    opening = _listen(samples[:_WINDOW_SAMPLES])(_START)
    token = _LANGUAGES.start + int(opening[_LANGUAGES].argmax())
    return _model()[0].id_to_token(token).strip("<|>")


def _listen(samples: Samples) -> Callable[[int], Float[np.ndarray, "tokens"]]:
    _, encode, layers = _model()
    padded = np.pad(
        samples * _PEAK / max(np.abs(samples).max(), 1e-3), (0, _WINDOW_SAMPLES - len(samples))
    )
    return _decoder(layers, layers.norm("model.encoder.layer_norm", np.asarray(encode(padded))))


def _heard(samples: Samples) -> list[Word]:
    tokenizer, step, seconds = _model()[0], _listen(samples), len(samples) / SAMPLE_RATE
    opening = scipy.special.softmax(step(_START))
    if opening[_NO_SPEECH] > _MOST_NO_SPEECH:
        return []
    step(_LANGUAGES.start + int(opening[_LANGUAGES].argmax()))
    logits = step(_TRANSCRIBE)

    lines, start, said, logs = [], None, list[int](), list[float]()
    earliest = _TIMES
    for _ in range(_MOST_TOKENS):
        chances = scipy.special.softmax(logits)
        token = int(chances[: _END + 1].argmax())
        # A line opens and closes with a time, whose probability is spread over many tokens.
        if (token != _END and start is None) or chances[earliest:].sum() > chances[token]:
            token = earliest + int(chances[earliest:].argmax())
        if token < _END:
            said.append(token)
            logs.append(float(np.log(chances[token])))
        else:
            now = seconds if token == _END else min((token - _TIMES) / FRAME_RATE, seconds)
            if start is not None and _is_credible(text := tokenizer.decode(said).strip(), logs):
                lines.append((text, start, now))
            if token == _END or now >= seconds:
                break
            start, said, logs, earliest = now if start is None else None, [], [], token
        logits = step(token)
    return lines


def _is_credible(text: str, logs: list[float]) -> bool:
    is_varied = len(text.encode()) < _MOST_COMPRESSION * len(zlib.compress(text.encode()))
    return bool(text) and is_varied and sum(logs) > _LEAST_LOG_CHANCE * len(logs)


def _decoder(
    layers: Layers, sound: Float[np.ndarray, "frames width"]
) -> Callable[[int], Float[np.ndarray, "tokens"]]:
    """Returns a function that takes the next token, and gives the logits of the one after it."""
    names = [f"{_DECODER}.layers.{number}" for number in range(_WHISPER.layer)]
    table = layers.weights[f"{_DECODER}.embed_tokens.weight"]
    positions = iter(layers.weights[f"{_DECODER}.embed_positions.weight"])

    def keys_and_values(name: str, x: np.ndarray) -> np.ndarray:
        return np.stack([layers.dense(f"{name}.{part}_proj", x) for part in "kv"])

    memory = {f"{n}.encoder_attn": keys_and_values(f"{n}.encoder_attn", sound) for n in names}
    memory |= {f"{n}.self_attn": keys_and_values(f"{n}.self_attn", sound[:0]) for n in names}

    def step(token: int) -> np.ndarray:
        x = table[[token]] + next(positions)
        for layer in names:
            for name in f"{layer}.self_attn", f"{layer}.encoder_attn":
                normal = layers.norm(f"{name}_layer_norm", x)
                if name.endswith("self_attn"):
                    memory[name] = np.hstack([memory[name], keys_and_values(name, normal)])
                attended = layers.attend(layers.dense(f"{name}.q_proj", normal), *memory[name])
                x = x + layers.dense(f"{name}.out_proj", attended)
            normal = layers.norm(f"{layer}.final_layer_norm", x)
            x = x + layers.mlp(f"{layer}.fc1", f"{layer}.fc2", normal)
        return table @ layers.norm(f"{_DECODER}.layer_norm", x)[0]

    return step


@functools.cache
def _model() -> tuple[Any, Callable[[Samples], Any], Layers]:
    import jax  # Late, so that bad input is refused without waiting for it.
    import tokenizers

    from emoanim.audio import whisper

    vocabulary, path = (
        hub.download(_WHISPER.repository, name, hub.COPY_THE_CACHE, _WHISPER.revision)
        for name in ("tokenizer.json", "model.safetensors")
    )
    encoder = whisper.encoder(_WHISPER)
    weights = jax.device_put({**encoder.load(), "mel_filters": shipped_recogniser().mel_filters})
    encode = functools.partial(jax.jit(lambda w, samples: encoder(w, samples[None])[0]), weights)
    wanted = _DECODER, "model.encoder.layer_norm"
    layers = Layers(path, lambda name: name.startswith(wanted), _WHISPER.width // 64, epsilon=1e-5)
    return tokenizers.Tokenizer.from_file(str(vocabulary)).compile(), encode, layers
