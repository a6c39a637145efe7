"""Gathers voices for the causal config to be distilled on, from Debian, a file a voice.

python scripts/gather_speech.py FOLDER [--plain] [--minutes 25]

It needs apt-get and dpkg-deb, and installs nothing. docs/training.md has each package's terms.
"""

import argparse
import collections
import contextlib
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from emoanim.audio import activity, decode, media
from emoanim.audio.clock import SAMPLE_RATE, SAMPLES_PER_FRAME

# Each package's recordings, with the part of the path that tells its voices apart.
PLAIN = {
    **{
        f"asterisk-core-sounds-{language}-g722": r"sounds/(\w+)/(?!silence|.*(?:beep|tone)).*\.g722"
        for language in ("en", "es", "fr", "it", "ru")
    },
    "festvox-ru": r"voices/(russian)/.*\.wav",
}
UNDER_THE_GPL = {
    "fillets-ng-data-cs": r"/cs/\w+-(m|v)-.*\.ogg|/(cs)/.*\.ogg",
    "fillets-ng-data-nl": r"/nl/\w+-(m|v)-.*\.ogg",
    "hedgewars-data": r"voices/(?!Robot)(\w+)/.*\.ogg",
    "klettres-data": r"klettres/(\w+)/.*\.ogg",
    "ktuberling-data": r"sounds/([a-z]+)/.*\.(?:ogg|opus|wav)",
    "qabcs-data": r"abcs/(\w+)/sounds/.*\.ogg",
    "tuxpaint-stamps-default": r"_desc_?(\w*)\.ogg",
}
SHORTEST_SAMPLES = 15 * SAMPLE_RATE


def read_trimmed(path: Path) -> np.ndarray:
    with path.open("rb") as raw, media.open_media(raw, str(path)) as file:
        samples = np.concatenate([[0], *decode.mono_samples(file.decode(audio=0), SAMPLE_RATE)])
    samples = np.nan_to_num(samples).astype(np.float32)
    spoken = np.flatnonzero(activity.speaking(samples, 0.1)) * SAMPLES_PER_FRAME
    if len(spoken) == 0:
        return samples[:0]
    samples = samples[spoken[0] : spoken[-1]]
    return samples * min(0.08 / samples.std(), 0.95 / np.abs(samples).max())


def write_voice(paths: list[Path], output: Path, minutes: float) -> None:
    """Joins recordings, many of them single words, with the short pauses of running speech."""
    rng = np.random.default_rng(0)
    pieces, length = [], 0
    for index in rng.permutation(len(paths)):
        if length > minutes * 60 * SAMPLE_RATE:
            break
        try:
            samples = read_trimmed(paths[index])
        except (av.FFmpegError, IndexError):
            print(f"skipped {paths[index].name}, which is damaged")
            continue
        pause = rng.uniform(0.2, 0.9) if rng.random() < 0.25 else 0
        pieces += [samples, np.zeros(round(pause * SAMPLE_RATE), np.float32)]
        length += len(pieces[-2]) + len(pieces[-1])
    if length >= SHORTEST_SAMPLES:
        write_sound(np.concatenate(pieces), SAMPLE_RATE, output)


def write_sound(samples: np.ndarray, rate: int, output: Path) -> None:
    with av.open(str(output), "w") as file:
        stream = file.add_stream("pcm_s16le", rate, layout="mono")
        file.mux([*stream.encode(decode.audio_frame(samples, rate)), *stream.encode()])
    print(f"{output.name}: {len(samples) / rate / 60:.1f} minutes")


@contextlib.contextmanager
def unpacked(package: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["apt-get", "download", "-qq", package], cwd=scratch, check=True)
        subprocess.run(["dpkg-deb", "-x", *Path(scratch).glob("*.deb"), scratch], check=True)
        yield Path(scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plain", action="store_true", help="leave out what is under the GPL")
    parser.add_argument("--minutes", type=float, default=25, help="the most of each voice")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for package, pattern in (PLAIN if args.plain else PLAIN | UNDER_THE_GPL).items():
        with unpacked(package) as folder:
            voices = collections.defaultdict(list)
            for path in sorted(folder.rglob("*")):
                if path.is_file() and (match := re.search(f"(?:{pattern})$", str(path))):
                    voices[match[match.lastindex]].append(path)
            for voice, paths in voices.items():
                write_voice(paths, args.folder / f"{package}-{voice}.wav", args.minutes)


if __name__ == "__main__":
    main()
