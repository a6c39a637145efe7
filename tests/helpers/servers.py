"""Helpers that start the server and talk to it."""

import contextlib
import json
import re

import numpy as np
from websockets.sync.client import connect

from tests.conftest import start

TOKEN = "a-token-of-some-length"


@contextlib.contextmanager
def serving(*flags, **environment):
    """Yields the process, whose `url` is set, once it says that it is ready."""
    process, printed = start("serve", "--port", 0, *flags, **environment), ""
    try:
        while not (ready := re.search(r"ready at (\S+)", printed)):
            line = process.stdout.readline()
            assert line, printed
            printed += line
        process.url = ready[1]
        yield process
    finally:
        process.kill()
        process.printed = process.communicate()[0]
    assert "Traceback" not in process.printed, process.printed


def animate(http, audio=None, headers=None, **fields):
    parts = {k: v if isinstance(v, tuple) else (None, str(v)) for k, v in fields.items()}
    parts |= {} if audio is None else {"audio": ("../<b>.wav", audio)}
    return http.post("/v1/animate", files=parts, headers=headers)


def metric(http, name):
    return float(re.search(rf"^{re.escape(name)} (\S+)", http.get("/metrics").text, re.M)[1])


def live(server, query="", **options):
    return connect(f"ws{server.url[4:]}/v1/live?{query}", proxy=None, max_queue=None, **options)


def say(stream, kind, **fields):
    stream.send(json.dumps({"type": kind, **fields}))


def until(stream, kind):
    """The messages up to and including one of this kind."""
    messages = [json.loads(stream.recv(100))]
    while messages[-1]["type"] != kind:
        messages.append(json.loads(stream.recv(100)))
    return messages


def joined(messages, field="frames"):
    return np.concatenate([message[field] for message in messages if message["type"] == "frames"])
