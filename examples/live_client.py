"""Streams a 16-bit mono WAV file to `emoanim serve`, and prints the jaw as the frames come.

emoanim animate emoanim/assets/example.ogg -o speech.wav    # makes one from any sound
python examples/live_client.py speech.wav [ws://127.0.0.1:8000]
"""

import asyncio
import json
import sys
import wave

from websockets.asyncio.client import ClientConnection, connect


async def speak(socket: ClientConnection, sound: wave.Wave_read) -> None:
    await socket.send(json.dumps({"type": "emotion", "emotion": "happy"}))
    while chunk := sound.readframes(sound.getframerate() // 10):
        await socket.send(chunk)
        await asyncio.sleep(0.1)  # As a microphone would. Sending faster is fine too.
    await socket.send(json.dumps({"type": "finish"}))


async def main(path: str, server: str = "ws://127.0.0.1:8000") -> None:
    with wave.open(path) as sound:
        if (sound.getnchannels(), sound.getsampwidth()) != (1, 2):
            sys.exit(f"{path} is not 16-bit mono")
        async with connect(f"{server}/v1/live?sample_rate={sound.getframerate()}") as socket:
            async for text in socket:
                match json.loads(text):
                    case {"type": "ready", "names": names}:
                        speaking = asyncio.create_task(speak(socket, sound))
                    case {"type": "frames", "times": times, "frames": frames}:
                        for time, weights in zip(times, frames, strict=True):
                            print(f"{time:.3f} {weights[names.index('jawOpen')]:.4f}")
                    case {"type": "error", "message": message}:
                        sys.exit(message)
                    case {"type": "finished"}:
                        await speaking
                        break


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
