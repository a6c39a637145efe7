"""Who may use a server, and how much."""

import dataclasses
import ipaddress
from typing import Any

MAX_FPS = 120
MAX_MESSAGE_BYTES = 2**23


def _limit(default: int, about: str) -> Any:
    return dataclasses.field(default=default, metadata={"about": about})


@dataclasses.dataclass(frozen=True)
class Limits:
    upload_mb: int = _limit(100, "a request's size")
    seconds: int = _limit(600, "a sound's length")
    render_seconds: int = _limit(120, "a video's length at 512 x 512 and 30 fps; larger is shorter")
    characters: int = _limit(2000, "a text's length, in a request or a live utterance")
    characters_per_minute: int = _limit(12_000, "the rate of a live stream's text")
    streams: int = _limit(96, "live streams at once")
    queue: int = _limit(16, "requests in each of the three queues")
    stall_seconds: int = _limit(30, "how long a client may stall in sending or reading")
    idle_seconds: int = _limit(300, "how long a live stream may send nothing")
    drain_seconds: int = _limit(30, "how long work may go on after SIGTERM")


@dataclasses.dataclass(frozen=True)
class Settings:
    token: str | None = None
    origins: tuple[str, ...] = ()  # Other sites whose pages may call the server.
    voice: str | None = None
    limits: Limits = Limits()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
