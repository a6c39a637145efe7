"""Whether Whisper understands the Mandarin that `--text` speaks.

python -m benchmarks.mandarin_speech [--voice NAME]

It needs `transformers` and `torch`, from the `recipes` extra. Syllables are compared as pinyin
without tones, since Whisper writes in either script and may choose another character of a sound.
"""

import argparse
import difflib
import re

import soxr
import transformers
from pypinyin import lazy_pinyin

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.speech import choice, mandarin

SENTENCES = (
    "大家好，欢迎来到今天的直播间！",
    "这件外套只要¥1,299，比昨天便宜15%。",
    "您的订单将在3-5天内送到，请耐心等待。",
    "会议改到下午2:30，一共有2个人参加。",
    "我们的新产品支持iPhone和Windows。",
)


def syllables(text: str) -> list[str]:
    return re.findall("[a-z]+", " ".join(lazy_pinyin(mandarin.spelt_out(text))).lower())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice")
    voice = parser.parse_args().voice
    processor = transformers.AutoProcessor.from_pretrained("openai/whisper-small")
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-small")
    right = total = 0
    for text in SENTENCES:
        speech = choice.voice_for(text, voice).say(text, [])
        samples = soxr.resample(speech.samples, speech.sample_rate, SAMPLE_RATE)
        features = processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        (heard,) = processor.batch_decode(model.generate(features, language="zh"), True)
        print(f"{text} -> {heard}")
        matcher = difflib.SequenceMatcher(a=syllables(text), b=syllables(heard))
        right += sum(block.size for block in matcher.get_matching_blocks())
        total += len(matcher.a)
    print(f"{right} of {total} syllables and English words were heard")


if __name__ == "__main__":
    main()
