"""A server's settings: who may use it, and its limits."""

import dataclasses
import ipaddress
from collections.abc import Mapping
from pathlib import Path
from typing import Any

MAX_FPS = 120
MAX_MESSAGE_BYTES = 2**23
# Pages that are served from the user's own machine. No other site can send such an origin. Any
# site can send "null", from a sandboxed frame, so pages that are opened as files stay out.
LOCAL_ORIGIN = r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"


def _limit(default: int, about: str) -> Any:
    return dataclasses.field(default=default, metadata={"about": about})


@dataclasses.dataclass(frozen=True)
class Limits:
    upload_mb: int = _limit(200, "a request's size")  # Ten minutes of 24-bit stereo are 173 MB.
    seconds: int = _limit(600, "a sound's length")
    # This allows a minute of 1080p at 60 fps.
    render_seconds: int = _limit(960, "a video's length at 512 x 512 and 30 fps; larger is shorter")
    characters: int = _limit(2000, "a text's length, in a request or a live utterance")
    characters_per_minute: int = _limit(12_000, "the rate of a live stream's text")
    streams: int = _limit(128, "live streams at once")
    queue: int = _limit(16, "requests in each queue")
    stall_seconds: int = _limit(30, "how long a client may stall in sending or reading")
    idle_seconds: int = _limit(300, "how long a live stream may send nothing")
    drain_seconds: int = _limit(5, "how long work may go on after SIGTERM")


@dataclasses.dataclass(frozen=True)
class Settings:
    token: str | None = None
    origins: tuple[str, ...] = ()  # Other sites whose pages may call the server.
    voice: str | None = None
    limits: Limits = Limits()
    sounds: Mapping[str, Path] | None = None  # Those that clients' tags may name.


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
