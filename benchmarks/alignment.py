"""How well Mandarin transcripts are aligned, on synthetic speech of known timing and real speech.

python -m benchmarks.alignment ../shared/data/aishell1 [--speaker S0252] [--lines 60]

Real speech has no true times, so it is checked on its hiss: in the middle of s, sh and x, most of
the energy should lie above 2.5 kHz.
"""

import argparse
import csv
import warnings
from pathlib import Path

import numpy as np
import soundfile

import emoanim
from emoanim.audio.decode import Sound, open_sound
from emoanim.errors import InputError, InputWarning
from emoanim.inference.transcript import Aligned, align_transcript, read_transcript

# Nothing in the aligner was chosen on these.
SENTENCES = {
    "zf_xiaoni": "大家好，欢迎来到今天的直播间！",
    "zm_yunjian": "这件外套只要¥1,299，比昨天便宜15%。",
    "zm_yunxia": "我们的新产品支持iPhone和Windows。",
    "zf_xiaoxiao": "非常抱歉，您的包裹因为暴雨延误了，我马上帮您查询。",
    "zm_yunxi": "苹果的英文是apple，请跟我读一遍。",
    "zf_xiaoyi": "秋天的傍晚，妈妈陪我沿着河边慢慢散步，远处飘来桂花的香味。",
    "zm_yunyang": "记者从有关部门获悉，绿色能源的发电量继续增长。",
    "zf_xiaobei": "喜欢的宝贝赶紧下单，库存不多了！",
}


def aligned(text: str, sound: Sound) -> Aligned | None:
    """Returns nothing for a transcript that is refused or warned of."""
    try:
        with warnings.catch_warnings(action="error", category=InputWarning):
            return align_transcript(read_transcript(text, emoanim.load().vocabulary), sound)
    except (InputError, InputWarning):
        return None


def report_synthetic() -> None:
    errors, failed = [], 0
    for voice, text in SENTENCES.items():
        spoken = emoanim.load().say(text, voice=voice)
        if not (found := aligned(text, spoken.sound)):
            failed += 1
            continue
        errors += [abs(a[1] - b[1]) for a, b in zip(found.words, spoken.words, strict=True)]
    ms = 1000 * np.array(errors)
    print(f"Kokoro: {failed} of {len(SENTENCES)} sentences failed. The starts of {len(ms)} words")
    print(f"  are {ms.mean():.0f} ms off on average, and {np.mean(ms <= 60):.0%} within 60 ms.")


def hisses(samples: np.ndarray, rate: int, seconds: float) -> bool:
    window = samples[round((seconds - 0.01) * rate) : round((seconds + 0.01) * rate)]
    power = np.abs(np.fft.rfft(window * np.hanning(len(window)))) ** 2
    return bool(power[np.fft.rfftfreq(len(window), 1 / rate) > 2500].sum() > power.sum() / 2)


def report_real(folder: Path, speaker: str, count: int) -> None:
    with (folder / "utterances.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if speaker in row["speaker"]][:count]
    rate = soundfile.info(path := folder / rows[0]["path"]).samplerate
    whole, _ = soundfile.read(path, round(float(rows[-1]["end"]) * rate), dtype="float32")
    right, wrong, hits = 0, 0, []
    for row, other in zip(rows, [*rows[1:], rows[0]], strict=True):
        samples = whole[round(float(row["start"]) * rate) : round(float(row["end"]) * rate)]
        sound = open_sound(samples, rate)
        wrong += aligned(other["text"], sound) is not None
        if found := aligned(row["text"], sound):
            right += 1
            middles = [(start + end) / 2 for phone, start, end in found.phones if phone in "sʂɕ"]
            hits += [[hisses(samples, rate, t + late) for late in (0, 0.1)] for t in middles]
    on_time, late = np.mean(hits, axis=0)
    print(f"{speaker}: of {len(rows)} lines, {right} take their own text and {wrong} another's.")
    print(f"  Of {len(hits)} s, sh and x, {on_time:.0%} hiss, and {late:.0%} if 0.1 s later.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aishell", type=Path)
    parser.add_argument("--speaker", default="S0252")
    parser.add_argument("--lines", type=int, default=60)
    args = parser.parse_args()
    report_real(args.aishell, args.speaker, args.lines)
    report_synthetic()


if __name__ == "__main__":
    main()
