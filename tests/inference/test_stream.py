import tracemalloc
import weakref

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emoanim
from emoanim.audio.decode import in_pieces
from emoanim.face import shapes
from emoanim.inference import lookup
from emoanim.inference.runner import step_together
from emoanim.inference.style import BARE
from emoanim.model.forward import Network
from tests.helpers.sounds import SHORT, SPEECH
from tests.helpers.streams import assert_same, streamed

TIMELINE = "0-1 happy, 1-2 laughing+surprised:0.3, 2-2.5 sad"


@settings(max_examples=20)
@given(
    st.lists(st.integers(0, len(SHORT)), max_size=30),
    st.sampled_from([8000, 16_000, 22_050]),
    st.sampled_from([1, 25, 29.97, 120]),
    st.sampled_from([1.0, 1.4]),
)
def test_a_stream_gives_the_files_frames_however_it_is_cut(small_model, cuts, rate, fps, lips):
    options = {"fps": fps, "sample_rate": rate, "seed": 3, "style": emoanim.Style(lips=lips)}
    pieces = zip(np.split(SHORT, sorted(cuts)))
    timeline = "0-1 happy, 1-2 laughing+surprised:0.3"
    assert_same(
        streamed(small_model.stream(timeline, **options), pieces),
        small_model.animate(SHORT, timeline, **options),
    )


@pytest.mark.parametrize(("fps", "stated_ms"), [(50, 113), (119, 133)])
def test_frames_are_no_later_than_the_docs_state(fps, stated_ms):
    stream, size = emoanim.load().stream(fps=fps), 8
    lags = [
        count * size / 16 - 1000 * time
        for count, piece in enumerate(SPEECH[:6400].reshape(-1, size), 1)
        for time in stream.push(piece).times
    ]
    assert stated_ms - 5 < max(lags) <= stated_ms + 0.5


@pytest.mark.parametrize(
    "name", ["default", "causal", pytest.param("whisper", marks=pytest.mark.slow)]
)
def test_emotions_sent_live_equal_the_timeline(name):
    model = emoanim.load(name)
    said = ["happy"] * 50 + ["Laughing + surprised:0.3"] + [None] * 49 + ["sad"] * 25
    pieces = zip(in_pieces([SHORT], 320), said + ["neutral"] * 99, strict=False)
    assert_same(
        streamed(model.stream(lookahead="long"), pieces),
        model.animate(SHORT, TIMELINE, sample_rate=16_000),
    )


@pytest.mark.filterwarnings("ignore:the timeline runs")
@pytest.mark.parametrize("timeline", ["0-1 happy, 1-2 sad", "0-2 happy, 2-3 sad"])
def test_an_emotion_that_ends_with_the_sound_holds_in_a_stream_too(small_model, timeline):
    assert_same(
        streamed(small_model.stream(timeline), [(SPEECH[:32_000],)]),
        small_model.animate(SPEECH[:32_000], timeline, sample_rate=16_000),
    )


def test_the_default_streams_as_causal_does_and_can_share_steps_with_a_long_stream():
    short, long = emoanim.load().stream(), emoanim.load().stream(lookahead="long")
    for stream in short, long:
        stream.feed(SHORT)
    step_together([short.performance.runner, long.performance.runner])
    for stream, name in (short, "causal"), (long, "default"):
        whole = emoanim.animate(SHORT, sample_rate=16_000, model=name)
        assert_same(emoanim.Chunk.join([stream.pull(), stream.finish()]), whole)
    with pytest.raises(emoanim.InputError, match="short or long"):
        emoanim.load().stream(lookahead="far")


@settings(max_examples=3)
@given(st.integers(0, 2**32))
def test_streams_that_share_batches_get_the_frames_that_each_would_alone(seed):
    rng, model = np.random.default_rng(seed), emoanim.load()
    cases = [
        ("laughing, 1-2 nod", {"fps": 30, "seed": seed}),
        ("0-2 sad, 2-9 angry", {"fps": 60, "seed": 2**70}),
        (None, {"fps": 12, "seed": 1}),
        ("happy", {"fps": 30, "seed": 2, "style": emoanim.Style(acting=0, blinks=2)}),
        ("laughing", {"fps": 25, "seed": 3, "style": emoanim.Style(acting=0, blinks=2)}),
    ]
    sounds = [np.roll(SPEECH, 9000 * number)[:80_000] for number in range(len(cases))]
    streams = [model.stream(timeline, **options) for timeline, options in cases]
    pieces = [np.split(sound, np.sort(rng.integers(0, len(sound), 20))) for sound in sounds]
    rounds = []
    for turn in zip(*pieces, strict=True):
        for stream, piece in zip(streams, turn, strict=True):
            stream.feed(piece)
        while due := [s.performance.runner for s in streams if s.performance.runner.steps_due]:
            assert not step_together(due)
        rounds.append([stream.pull() for stream in streams])
    for (timeline, options), sound, stream, *chunks in zip(
        cases, sounds, streams, *rounds, strict=True
    ):
        alone = streamed(model.stream(timeline, **options), [(sound,)])
        assert_same(emoanim.Chunk.join([*chunks, stream.finish()]), alone)


def test_a_stream_that_fails_in_a_batch_leaves_the_others_whole():
    streams = [emoanim.load().stream("happy") for _ in range(3)]
    runners = [stream.performance.runner for stream in streams]
    for stream in streams:
        stream.feed(SHORT)
    runners[1].spans = None
    assert list(step_together(runners)) == [runners[1]]
    whole = emoanim.animate(SHORT, "happy", sample_rate=16_000, model="causal")
    assert_same(streams[2].finish(), whole)


@pytest.mark.parametrize("name", ["default", "causal"])
def test_steps_equal_the_window_that_training_sees(name):
    model = lookup.read_model("default")
    lead, emotions = model.info.config.frames_before, len(model.info.emotions)
    samples = np.pad(SPEECH[: 100 * 320], (lead * 320, 40 * 320))
    arrays = (model.parameters, model.constants, samples[None], np.zeros((1, lead + 140, emotions)))
    network = jax.jit(Network(model.info.config, emotions).__call__)
    window = network(*arrays, is_live=np.array([name == "causal"])).outputs[0, lead : lead + 100]
    stepped = emoanim.load(name).animate(
        SPEECH[: 100 * 320], fps=50, sample_rate=16_000, style=BARE
    )
    jaw = shapes.INDEX["jawOpen"]
    assert stepped.weights[:, jaw].std() > 0.02
    np.testing.assert_allclose(stepped.weights[:, jaw], window[:, jaw].clip(0, 1), atol=1e-4)


def test_a_stream_stays_the_same_size(small_model):
    stream, sizes = small_model.stream(), []
    tracemalloc.start()
    for turn in range(30):
        stream.push(SPEECH[:64_000], ("happy", "sad")[turn % 2])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[10] < 300_000  # Keeping the sound would take 5 MB.


@pytest.mark.parametrize(
    ("audio", "emotion", "cause"),
    [
        (np.zeros((2, 500)), None, "shaped"),
        (np.array([np.inf]), "sad", "NaN or infinite"),
        (SHORT * 32768, None, "from -1 to 1"),
        (np.arange(9), None, "int64"),
        (SHORT, "hapy", "Did you mean 'happy'"),
        (SHORT, "0-1 happy", "one emotion or mix"),
    ],
    ids=["channels first", "infinite", "unscaled", "int64", "misspelt", "timed"],
)
def test_a_refused_push_changes_nothing(small_model, audio, emotion, cause):
    stream = small_model.stream("happy")
    with pytest.raises(emoanim.InputError, match=cause):
        stream.push(audio, emotion)
    assert_same(
        streamed(stream, [(SHORT,)]), small_model.animate(SHORT, "happy", sample_rate=16_000)
    )
    with pytest.raises(emoanim.InputError, match="has finished"):
        stream.push(SHORT)


def test_a_stream_has_no_length_to_share_and_may_be_empty(small_model):
    with pytest.raises(emoanim.InputError, match="Give each entry a time"):
        small_model.stream("happy, sad")
    assert small_model.stream(sample_rate=44_100).finish().weights.shape == (0, 52)


def test_a_dropped_stream_is_freed_without_the_garbage_collector():
    stream = emoanim.load().stream("happy")
    stream.push(SHORT)
    performance = weakref.ref(stream.performance)
    del stream
    assert performance() is None
