"""The process that runs the native decoders and MediaPipe, where a crash costs only one clip.

It answers each request on standard input with one line, and sends empty lines while it works.
"""

import contextlib
import errno
import functools
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from emoanim import storage
from emoanim.errors import InputError, StoreError, WriteError
from emoanim.tracking import curve_files, follow, landmarker, messages, track, video

_HEARTBEAT_SECONDS = 0.5
# How a network drive fails, which says nothing about the file.
_OUTAGES = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.EHOSTDOWN)
Heartbeat = Callable[[], None]
_fingerprints: dict[tuple, str] = {}  # A corpus may list many ranges of one large file.


def inspect(task: messages.Inspect, heartbeat: Heartbeat) -> messages.Inspected:
    source, stamp = task.source, task.source.stamp()
    fingerprint = task.last_fingerprint if stamp in ("", task.last_stamp) else ""
    if not fingerprint:
        key = source.location, source.sound, stamp
        fingerprint = _fingerprints[key] = _fingerprints.get(key) or source.fingerprint(heartbeat)
    name = f"{fingerprint}{source.selection.suffix}.json"
    kept = storage.join(task.cache, "probes", fingerprint[:2], name)
    with contextlib.suppress(OSError, msgspec.DecodeError):
        probe = msgspec.json.decode(storage.read(kept), type=video.MediaInfo)
        return messages.Inspected(fingerprint, probe, stamp)
    with storage.reading(source.sound or source.location) as file:
        probe = video.probe(file, heartbeat, source.sound is None, source.selection)
    if source.sound:
        notes = probe.note, *curve_files.remarks(source.location, probe.seconds)
        probe = msgspec.structs.replace(probe, note="; ".join(filter(None, notes)))
    storage.write(kept, msgspec.json.encode(probe))
    return messages.Inspected(fingerprint, probe, stamp)


def track_segment(task: messages.TrackSegment, heartbeat: Heartbeat) -> messages.Tracked:
    source, stretch = task.source, (task.origin, task.start, task.end)
    with storage.reading(source.sound or source.location) as file:
        audio = video.read_sound(file, *stretch, task.selection)
        if source.sound:
            faces = [curve_files.read_stretch(source.location, task.start, task.end)]
            times = faces[0].times
        else:
            pictures = _beating(video.read_pictures(file, *stretch), heartbeat)
            times, faces = follow.follow_faces(pictures, *_models(task.landmarker), task.keep_crops)
    storage.write(task.output, track.encode(track.Track(audio, times, faces)))
    return messages.Tracked()


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Native code prints too, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    last_beat = 0.0

    def heartbeat() -> None:
        nonlocal last_beat
        if time.monotonic() - last_beat > _HEARTBEAT_SECONDS:
            last_beat = time.monotonic()
            replies.write(b"\n")  # Fails once the worker has gone, which ends this process too.

    # Once started, it drops MediaPipe's chatter, which would otherwise fill a disk.
    for stream in sys.stdout, sys.stderr:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    replies.write(b"\n")
    for line in sys.stdin.buffer:
        request = msgspec.json.decode(line, type=messages.Request)
        replies.write(msgspec.json.encode(_answer(request, heartbeat)) + b"\n")


def _answer(request: messages.Request, heartbeat: Heartbeat) -> messages.Reply:
    try:
        storage.configure(request.storage_flags)
        if isinstance(request.task, messages.Inspect):
            return inspect(request.task, heartbeat)
        return track_segment(request.task, heartbeat)
    except InputError as error:
        return messages.Failed(str(error))
    except WriteError as error:
        return messages.Stopped(str(error))
    except StoreError as error:
        return messages.Stopped(str(error), may_pass=True)
    except OSError as error:
        if error.errno in _OUTAGES:
            where = error.filename or request.task.source.location
            return messages.Stopped(f"can't read {where}: {error.strerror}", may_pass=True)
        return messages.Failed(f"can't be read: {error.strerror}")
    except Exception as error:  # Whatever a file provokes, it costs that file alone.
        return messages.Failed(f"tracking failed: {type(error).__name__}: {error}")


@functools.cache
def _models(location: str) -> tuple[bytes, landmarker.FaceDetector]:
    model = storage.read(location)
    return model, landmarker.FaceDetector(model)


def _beating(items: Iterator[Any], heartbeat: Heartbeat) -> Iterator[Any]:
    for item in items:
        heartbeat()
        yield item


if __name__ == "__main__":
    serve()
    os._exit(0)  # MediaPipe's finalisers can hang while Python shuts down.
