"""How a voice changes under each emotion, and whether Whisper still understands it.

python -m benchmarks.spoken_text [--language en|zh] [--voice NAME]

Chinese is compared as pinyin without tones, since Whisper writes in either script and may choose
another character of a sound.
"""

import argparse
import difflib
import re
from unittest import mock

import numpy as np
from pypinyin import lazy_pinyin

import emoanim
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.encoder_config import EncoderConfig
from emoanim.labellers import dictation
from emoanim.speech import numbers, pitch
from emoanim.speech.narrator import Narrator, narrate

TEXTS = {
    "en": "Thanks for calling the help desk today. Your parcel left our shop on March 3. "
    "The blue jacket is $49.99, which is 15% less than before. Shall I book a table for 7:30? "
    "My brother never found the other glove.",
    "zh": "大家好，欢迎来到今天的直播间！这件外套只要¥1,299，比昨天便宜15%。"
    "您的订单将在3-5天内送到，请耐心等待。500ml一瓶，只要9.9元。",
}
EMOTIONS = ("neutral", "happy", "angry", "sad")


def tokens(text: str, language: str) -> list[str]:
    return re.findall("[a-z]+", " ".join(lazy_pinyin(numbers.spelt_out(text, language))).lower())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--language", choices=TEXTS, default="en")
    parser.add_argument("--voice")
    args = parser.parse_args()
    text, vocabulary, rows = TEXTS[args.language], emoanim.load().vocabulary, []
    narrator = Narrator(vocabulary, args.voice)
    for emotion in EMOTIONS:
        speech = narrate(narrator, narrator.read(f"[{emotion}] {text}"))
        samples = speech.resampled(SAMPLE_RATE)
        hertz = pitch.track(samples, SAMPLE_RATE)
        low, middle, high = np.percentile(12 * np.log2(hertz[hertz > 0]), [10, 50, 90])
        seconds = sum(end - start for _, start, end in speech.words)
        level = 10 * np.log10(np.sum(samples**2) / seconds)
        with mock.patch.object(dictation, "_WHISPER", EncoderConfig("small", 12)):
            heard = " ".join(line for line, *_ in dictation.lines_heard([samples]))
        print(f"{emotion}: {heard}")
        said, found = tokens(text, args.language), tokens(heard, args.language)
        blocks = difflib.SequenceMatcher(a=said, b=found, autojunk=False).get_matching_blocks()
        right = f"{sum(block.size for block in blocks)} of {len(said)}"
        rows.append((emotion, middle, high - low, seconds, level, right))
    print("| Emotion | Pitch, semitones | Range | Pace | Loudness, dB | Heard |")
    _, *usual, _ = rows[0]
    for emotion, middle, span, seconds, level, right in rows:
        print(
            f"| {emotion} | {middle - usual[0]:+.1f} | {span / usual[1] - 1:+.0%} "
            f"| {usual[2] / seconds - 1:+.0%} | {level - usual[3]:+.1f} "
            f"| {right} |"
        )


if __name__ == "__main__":
    main()
