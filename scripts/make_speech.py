"""Remakes the shipped speech with Piper's public-domain voices. Needs `piper-tts[alignment]`."""

from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice

ASSETS = Path(__file__).parents[1] / "emoanim" / "assets"
VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
EXAMPLE = (
    "Good morning, and welcome back!",
    "Wait, you bought me a puppy?",
    "He's wearing my blue boots!",
    "But now he has to move away.",
)
PRACTICE = {
    "ljspeech": """My brother baked two plum pies before breakfast. We moved the map from the blue
        room to the porch. Five heavy boxes fell off the van. Who would choose soup on a warm
        afternoon? Maybe Bob can pump up the football. She keeps green tea beside the sink. The
        movie begins at a quarter past four. Put the paper back behind the lamp.""",
    "john": """A small brown mouse peeped out of the barn. Please wipe your boots before you come
        in. Few people remember the view from the roof. I hope the bus arrives by noon. We saw three
        sheep asleep beneath a tree. Mum bought a pumpkin and some beans. How far is it from here to
        the harbour? The pool was too cool for a swim.""",
    "cori": """Pam found a purple pebble on the beach. Would you move your bicycle, please? The baby
        waved at every passing boat. My father makes marvellous mushroom soup. It seems we need
        a new broom. Ben dropped a map in the muddy pond. Are you free for tea on Friday? Soon the
        moon will be above the woods.""",
}


def load_voice(name: str) -> PiperVoice:
    model, config = (
        hf_hub_download("rhasspy/piper-voices", VOICES[name] + end) for end in ("", ".json")
    )
    return PiperVoice.load(model, config, include_alignments=True)


def speak(voice_name: str, texts: list[str], pause_seconds: float, path: Path) -> None:
    voice = load_voice(voice_name)
    pause = np.zeros(int(pause_seconds * voice.config.sample_rate), np.float32)
    pieces = [pause[: len(pause) // 2]]
    for chunk in (chunk for text in texts for chunk in voice.synthesize(text)):
        pieces += [0.8 * chunk.audio_float_array, pause]
        print(path.name, f"{sum(map(len, pieces)) / voice.config.sample_rate:.2f} s")
    frame = av.AudioFrame.from_ndarray(np.concatenate(pieces)[None], "flt", "mono")
    frame.sample_rate = voice.config.sample_rate
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libopus", 48_000, layout="mono", bit_rate=32_000)
        container.mux([*stream.encode(frame), *stream.encode()])


if __name__ == "__main__":
    speak("ljspeech", list(EXAMPLE), 0.45, ASSETS / "example.ogg")
    for name, text in PRACTICE.items():
        speak(name, [" ".join(text.split())], 0.5, ASSETS / "practice" / f"{name}.ogg")
