"""The frame processor, in real Pipecat pipelines. None of their parts uses the network."""

import asyncio
import json

import numpy as np
import pytest
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.tests.utils import run_test
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams

import emoanim
from emoanim.face import shapes
from emoanim.live.pipecat import EmotionFrame, FaceFrame, FaceProcessor
from tests.helpers.sounds import SPEECH

PCM = (SPEECH[:48_000] * 32767).astype("<i2")
SMILE, FROWN = shapes.INDEX["mouthSmileLeft"], shapes.INDEX["mouthFrownLeft"]


def speech(samples, size=1500):
    parts = np.split(samples, range(size, len(samples), size))
    return [frames.TTSAudioRawFrame(part.tobytes(), 24_000, 1) for part in parts]


def run(processors, sent, until=None):
    """The pipeline ends after the frames, or else once one meets the condition `until`."""
    if until:
        processors.append(Watcher(until, lambda self: self.push_frame(frames.EndWorkerFrame())))
    options = {"send_end_frame": not until, "start_timeout": 60}
    test = run_test(Pipeline(processors), frames_to_send=sent, **options)
    return asyncio.run(asyncio.wait_for(test, 100))


def faces(received, utterance):
    own = [f for f in received if isinstance(f, FaceFrame) and f.utterance == utterance]
    return emoanim.Chunk.join([frame.frames for frame in own])


class Recorder(BaseOutputTransport):
    """Notes how much sound had been written when each message was sent."""

    def __init__(self):
        super().__init__(TransportParams(audio_out_enabled=True, audio_out_sample_rate=24_000))
        self.seconds, self.messages = 0, []

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame):
        self.seconds += frame.num_frames / frame.sample_rate
        return True

    async def send_message(self, frame):
        self.messages.append((self.seconds, json.loads(json.dumps(frame.message))["data"]))


class Watcher(FrameProcessor):
    """Passes everything on, and calls `act` with itself once a frame meets the condition."""

    def __init__(self, condition, act):
        super().__init__()
        self.condition, self.act = condition, act

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        await self.push_frame(frame, direction)
        if self.condition(frame):
            await self.act(self)


def test_speech_passes_unchanged_behind_the_frames_that_a_file_would_give():
    sent = [frames.TTSStartedFrame(), *speech(PCM), frames.TTSStoppedFrame()]
    sent.insert(9, frames.TextFrame("in its place"))
    down, up = run([FaceProcessor()], [EmotionFrame("hapy"), EmotionFrame("happy", "nod"), *sent])
    assert [frame for frame in down if not isinstance(frame, FaceFrame)] == sent
    assert any("Did you mean 'happy'" in getattr(frame, "error", "") for frame in up)
    expected = emoanim.load("causal").animate(PCM, "happy, 0-0.6 nod", sample_rate=24_000)
    np.testing.assert_allclose(faces(down, 0).weights, expected.weights, atol=2e-4)
    np.testing.assert_allclose(faces(down, 0).head, expected.head, atol=2e-3)


def test_a_transport_sends_each_message_just_before_its_sound():
    run([FaceProcessor(), transport := Recorder()], speech(PCM))  # It ends with the pipeline.
    assert transport.messages[0][1]["names"] == list(shapes.NAMES)
    assert sum(len(data["frames"]) for _, data in transport.messages) == 60
    early = [data["times"][0] - written for written, data in transport.messages]
    assert min(early) > -1e-3 and max(early) < 0.11  # A frame of speech, and one of the transport.


@pytest.mark.parametrize("fps", [30, 240])
def test_long_speech_gets_messages_that_livekit_takes(fps):
    down, _ = run([FaceProcessor(emotion="laughing", fps=fps)], speech(PCM, 10**6))
    sent = [frame for frame in down if isinstance(frame, FaceFrame)]
    np.testing.assert_allclose(faces(sent, 0).times, np.arange(2 * fps) / fps)
    assert max(len(frame.frames) for frame in sent) <= 0.2 * fps
    assert max(len(json.dumps(frame.message)) for frame in sent) < 15 * 1024


def test_speech_that_stops_with_no_word_is_not_held_back():
    sent = speech(PCM[:800])
    down, _ = run([FaceProcessor()], sent, until=lambda frame: frame is sent[0])
    assert len(faces(down, 0)) == 1


def test_an_interruption_eases_from_the_face_that_was_playing():
    silence = np.zeros(24_000 * 30, "<i2")
    sent = [EmotionFrame("happy"), *speech(silence, 10**6), EmotionFrame("sad")]
    sent += [*speech(silence[:24_000], 10**6), frames.TTSStoppedFrame()]
    barging = Watcher(lambda frame: frame is sent[-1], FrameProcessor.broadcast_interruption)
    down, _ = run([FaceProcessor(), barging], sent, lambda f: getattr(f, "utterance", 0) == 1)
    resting = faces(down, 1).weights
    assert resting[0, SMILE] > 0.5 > 0.1 > resting[0, FROWN] and resting[-1, FROWN] > 0.5


def test_bad_arguments_are_refused_at_once():
    with pytest.raises(emoanim.InputError, match="unknown emotion"):
        FaceProcessor(emotion="hapy")
