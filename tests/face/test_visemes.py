import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.generated import make_record
from emoanim import migrations
from emoanim.audio.phones import CLASSES, class_shares, regrouped
from emoanim.errors import InputError
from emoanim.evaluation.articulation import articulation
from emoanim.face import mouth, shapes, visemes
from emoanim.training.config import LossConfig
from emoanim.training.losses import parameter_losses
from emoanim.training.speech import speech_sources
from tests.helpers.sounds import write_wav

TIMES = np.arange(50) / 50
OPEN = mouth.with_lip_gap(np.tile(shapes.vector({"browInnerUp": 0.5}), (50, 1)), np.full(50, 10.0))
PUCKER = shapes.INDEX["mouthPucker"]


@pytest.mark.parametrize(
    ("phone", "shape", "gap_mm"),
    [
        ("uː", "mouthPucker", 6),
        ("w", "mouthPucker", 4.5),
        ("y", "mouthPucker", 5.5),
        ("i", "mouthDimpleLeft", 10),
        ("f", "mouthRollLower", 3.2),
        ("pʰ", "mouthPressLeft", 0),
        ("a", "jawOpen", 10),
        ("s", "mouthLowerDownLeft", 6.4),
        ("θ", "tongueOut", 9),
    ],
)
def test_a_phone_shapes_the_lips_only_around_its_time(phone, shape, gap_mm):
    result = visemes.articulated(OPEN, TIMES, [(phone, 0.4, 0.6)])
    assert shapes.NAMES[(result[25] * shapes.group("mouth", "jaw", "tongue")).argmax()] == shape
    assert mouth.lip_gap(result[25]) == pytest.approx(gap_mm, abs=0.15)
    np.testing.assert_allclose(result[[10, 40]], OPEN[:2], atol=1e-3)


@given(st.lists(st.sampled_from("aiuwfbsʃoɹ"), max_size=12))
def test_any_phones_keep_weights_in_range_and_the_upper_face_still(letters):
    phones = [(letter, 0.08 * n, 0.08 * (n + 1)) for n, letter in enumerate(letters)]
    result = visemes.articulated(OPEN, TIMES, phones)
    assert 0 <= result.min() <= result.max() <= 1
    upper = ~shapes.group("mouth", "jaw")
    np.testing.assert_array_equal(result[:, upper], OPEN[:, upper])


def say(phones, effort=0.0):
    times = np.arange(200) / 50
    shares = class_shares(phones, times)
    shares[:, 0] = 1 - shares.sum(axis=1)
    return visemes.spoken(np.zeros(200), np.full(200, effort), shares)


def test_the_teeth_meet_on_s_with_the_lips_apart_and_ah_is_wider_than_ee():
    phones = [(phone, 1 + 0.2 * n, 1.2 + 0.2 * n) for n, phone in enumerate("ɑsiɑmutɑf")]
    weights = say(phones)
    scores = articulation([(weights, phones)])
    assert scores.pop("jaw_on_s") < 0.25 < scores.pop("jaw_on_ah")
    assert set(scores.values()) == {1}
    assert mouth.lip_gap(weights[64]) > 5
    # A face that only flaps its jaw fails them.
    flapping = articulation([(np.tile(OPEN, (4, 1)), phones)])
    assert (flapping["mbp_shut"], flapping["ah_over_ee"], flapping["jaw_on_s"]) == (0, 0, 1)


def test_a_consonant_takes_the_rounding_of_its_vowels():
    t = [say([(v, 1, 1.2), ("t", 1.2, 1.28), (v, 1.28, 1.5)])[61, PUCKER] for v in "ui"]
    assert t[0] > 0.5 and t[1] < 0.01


def test_lips_open_before_speech_stay_parted_in_a_short_pause_and_shut_in_a_long_one():
    gap = mouth.lip_gap(say([("ɑ", 1, 1.3), ("ɑ", 1.6, 1.9)]))
    assert gap[45:95].min() > 2.4
    assert gap[:10].max() == gap[125:].max() == 0


def test_mandarin_sounds_have_lips_of_their_own():
    def at_middle(phone, shape):
        return say([(phone, 1, 1.4)])[59, shapes.INDEX[shape]]

    flares = [at_middle(phone, "mouthFunnel") for phone in ("ʃ", "ꭧ", "ʈʂʰ", "ʨ", "tɕ")]
    assert flares[0] > 2 * flares[1] == 2 * flares[2] > flares[3] == flares[4] == 0
    assert at_middle("ɕ", "mouthDimpleLeft") > 0.1
    assert at_middle("ɥ", "mouthPucker") > 0.8
    assert at_middle("y", "mouthFunnel") < 0.5 * at_middle("u", "mouthFunnel")
    # The end of "ao" is less round than a u of its own, as one phone or as two.
    whole, parted = say([("au", 1, 1.5)]), say([("a", 1, 1.3), ("u", 1.3, 1.5)])
    np.testing.assert_allclose(whole, parted, atol=1e-4)
    assert 0.4 < whole[:, PUCKER].max() < 0.8 * at_middle("u", "mouthPucker")


def test_a_faint_guess_at_oo_leaves_a_pause_unpuckered():
    shares = class_shares([("a", 1, 1.3), ("a", 1.8, 2.1)], np.arange(200) / 50)
    shares[66:89, CLASSES.index("u")] = 0.05
    shares[:, 0] = 1 - shares.sum(axis=1)
    assert visemes.spoken(np.zeros(200), np.zeros(200), shares)[:, PUCKER].max() < 0.12


def test_a_faint_guess_at_m_leaves_the_lips_open_and_an_even_one_shuts_them():
    def narrowest(chance):
        shares = class_shares([("ɑ", 0, 1)], TIMES)
        shares[22:28] *= 1 - chance
        shares[22:28, CLASSES.index("m")] = chance
        return mouth.lip_gap(visemes.spoken(np.zeros(50), np.zeros(50), shares))[15:35].min()

    assert narrowest(0.12) > 0.95 * narrowest(0) and narrowest(0.5) < mouth.SHUT_MM


def test_a_held_ah_stays_wide():
    assert mouth.lip_gap(say([("ɑ", 0.2, 3.8)]))[50:150].min() > 13


def test_a_guess_at_m_stands_only_where_the_probe_reads_narrow_lips():
    shares = class_shares([("m", 0, 2)], TIMES)
    judged = visemes.plausible(shares, np.where(TIMES < 0.5, -1.0, 1.0))
    assert judged[[10, 40], CLASSES.index("m")].tolist() == [1, 0]
    np.testing.assert_allclose(judged.sum(axis=1), shares.sum(axis=1))


def test_the_sounds_of_a_probe_that_lists_none_keep_their_lips():
    sounds = ["sil", *migrations.FIRST_SOUNDS]
    read = [CLASSES[column] for column in regrouped(np.eye(32), sounds).argmax(axis=1)]
    moved = {old: new for old, new in zip(sounds, read, strict=True) if old != new}
    assert moved == {"z": "s", "ɡ": "k", "ɚ": "ɹ"}


def test_effort_opens_the_mouth():
    murmur, shout = (mouth.lip_gap(say([("ɑ", 1, 2)], effort)).max() for effort in (-0.5, 1.0))
    assert shout > 1.4 * murmur


def test_phones_beside_a_sound_are_read_at_their_times_in_every_piece(small_model, tmp_path):
    write_wav(tmp_path / "a.wav", make_record("a", "a", "neutral", 23.0, 0).samples, 16_000)
    table = tmp_path / "a.phones.csv"
    table.write_text("Phones\nPhone;Start;End\nw;1,9;2,1\npau;2,9;3,1\n\nw;20,9;21,1\n")
    (speech,) = speech_sources([tmp_path], small_model.model)
    first, second = (speech[index].weights[:, PUCKER] > 0.7 for index in (0, 1))
    assert [round(np.flatnonzero(rounded).mean() / 50, 1) for rounded in (first, second)] == [2, 1]
    table.write_text("phone,start,end\nB,0,0.1\nIY1,0.1,0.2\n")
    with pytest.raises(InputError, match="'IY1' is ARPAbet"):
        speech_sources([tmp_path], small_model.model)


def test_hidden_lip_shapes_learn_only_the_gap_from_the_video():
    batch = {"targets": OPEN[None], "is_known": np.ones((1, 50))}

    def gradient(term, hides):
        given = batch | {"hides_lip_shapes": np.full((1, 50), hides)}
        loss = jax.grad(lambda x, given: parameter_losses("weights", x, given, LossConfig())[term])
        return jax.jit(loss)(OPEN[None] + 0.2, given)[0]

    assert gradient("parameters", 0.0)[:, visemes.SHAPES].all()
    assert not gradient("parameters", 1.0)[:, visemes.SHAPES].any()
    # The jaw and mouthClose both set the gap. If only one of them learned it, they would run away.
    jaw, close = (gradient("lip_gap", 1.0)[:, shapes.INDEX[n]] for n in ("jawOpen", "mouthClose"))
    assert (jaw * close < 0).all()


def test_missed_closures_and_shapes_cost_more_but_not_pauses_or_excess():
    def dearer(part, targets, outputs):
        batch = {"targets": targets[None], "is_known": np.ones((1, 50))}
        batch["hides_lip_shapes"] = np.zeros((1, 50))
        loss = jax.jit(parameter_losses, static_argnums=(0, 3))
        plain, crisp = (
            loss("weights", outputs[None], batch, settings)[part]
            for settings in (LossConfig(), LossConfig(closures=4, lip_shapes=2))
        )
        return round(float(crisp / plain), 3)

    closure, pause, rounded = OPEN.copy(), OPEN.copy(), OPEN.copy()
    closure[20:23] = pause[10:40] = 0
    rounded[:, PUCKER] = 0.5
    assert [dearer("lip_gap", shut, OPEN) for shut in (closure, pause)] == [5, 1]
    assert [dearer("parameters", rounded, OPEN), dearer("parameters", OPEN, rounded)] == [3, 1]
