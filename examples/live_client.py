"""Streams a 16-bit mono WAV file, or text, to `emoanim serve`, and prints the jaw as frames come.

emoanim animate emoanim/assets/example.ogg -o speech.wav    # makes one from any sound
python examples/live_client.py speech.wav [ws://127.0.0.1:8000]
python examples/live_client.py --say "[happy] We won!" reply.wav    # writes the server's speech
"""

import argparse
import asyncio
import base64
import json
import os
import sys
import wave

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException


async def send_sound(socket: ClientConnection, sound: wave.Wave_read) -> None:
    await socket.send(json.dumps({"type": "emotion", "emotion": "happy"}))
    while chunk := sound.readframes(sound.getframerate() // 10):
        await socket.send(chunk)
        await asyncio.sleep(0.1)  # As a microphone would. Sending faster is fine too.
    await socket.send(json.dumps({"type": "finish"}))


async def send_text(socket: ClientConnection, text: str) -> None:
    for start in range(0, len(text), 4):  # As a language model would. Any pieces will do.
        await socket.send(json.dumps({"type": "text", "text": text[start : start + 4]}))
    await socket.send(json.dumps({"type": "finish"}))


async def receive(socket: ClientConnection) -> bytes:
    """Prints the frames of one utterance, and returns the speech that came with them."""
    speech = b""
    async for text in socket:
        match json.loads(text):
            case {"type": "ready", "names": names}:
                jaw = names.index("jawOpen")
            case {"type": "frames", "times": times, "frames": frames}:
                for time, weights in zip(times, frames, strict=True):
                    print(f"{time:.3f} {weights[jaw]:.4f}")
            case {"type": "sound", "samples": samples}:
                speech += base64.b64decode(samples)
            case {"type": "error", "message": message}:
                raise ValueError(message)
            case {"type": "finished"}:
                break
    return speech


async def main(args: argparse.Namespace) -> None:
    headers = {"Authorization": f"Bearer {args.token}"} if args.token else {}
    url = f"{args.server}/v1/live?sample_rate="
    if args.say:
        async with connect(f"{url}24000", additional_headers=headers) as socket:
            speech, _ = await asyncio.gather(receive(socket), send_text(socket, args.say))
        with wave.open(args.wav, "wb") as file:
            file.setparams((1, 2, 24_000, 0, "NONE", ""))
            file.writeframes(speech)
        return
    with wave.open(args.wav) as sound:
        if (sound.getnchannels(), sound.getsampwidth()) != (1, 2):
            raise ValueError(f"{args.wav} is not 16-bit mono")
        async with connect(f"{url}{sound.getframerate()}", additional_headers=headers) as socket:
            await asyncio.gather(receive(socket), send_sound(socket, sound))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wav", help="the sound to send or, with --say, where to write the speech")
    parser.add_argument("server", nargs="?", default="ws://127.0.0.1:8000")
    parser.add_argument("--say", metavar="TEXT")
    parser.add_argument("--token", default=os.environ.get("EMOANIM_TOKEN"), help="or EMOANIM_TOKEN")
    try:
        asyncio.run(main(parser.parse_args()))
    except (OSError, ValueError, wave.Error, WebSocketException) as error:
        sys.exit(str(error))
