"""Subtitles that are drawn into the picture."""

import os
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image, ImageFont

import emoanim
from emoanim.audio.decode import open_sound
from emoanim.export import fonts
from emoanim.export.lettering import Letterer
from emoanim.render.view import View
from tests.helpers import avatars
from tests.helpers.sounds import SPEECH

ENGLISH = ["Our", "spring", "tea", "is", "finally", "here,", "and", "it's", "wonderful."]
CHINESE = ["今天", "全场", "满", "300", "减", "50，", "喜欢的", "朋友", "赶紧", "下单吧！"]


def saying(words):
    """Two frames: one in the silence before the words, and one in the first word."""
    timed = [(word, 1 + n / 4, 1.25 + n / 4) for n, word in enumerate(words)]
    sound = open_sound(SPEECH[:64_000], 16_000)
    return emoanim.Animation(np.zeros((2, 52)), Fraction(9, 10), sound, words=timed)


@pytest.fixture
def chinese_font():
    try:
        return fonts.for_text("茶")
    except emoanim.InputError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.mark.parametrize("words", [ENGLISH, CHINESE, ["Donaudampfschifffahrtsgesellschaft" * 2]])
@pytest.mark.parametrize("face", [(0.2, 0.45), (0.4, 0.75)])
def test_captions_stay_in_a_phones_safe_area_and_off_the_face(request, words, face):
    if words is CHINESE:
        assert request.getfixturevalue("chinese_font").getname()[1] != "Regular"
    brows, chin = 960 * face[0], 960 * face[1]
    letterer = Letterer(saying(words), View(540, 960), (brows, chin), None)
    overlays = [letterer.at(1.1 + n / 4) for n in range(len(words))]
    assert letterer.at(0.5) is None
    for image, left, top in overlays:
        x0, y0, x1, y1 = np.array(image.getbbox()) + np.array([left, top] * 2)
        assert 0.115 * 540 <= x0 < x1 <= 0.885 * 540 and abs(x0 + x1 - 540) < 30
        assert 0.12 * 960 <= y0 < y1 <= 0.77 * 960
        assert y0 > chin if face[1] < 0.5 else y1 < brows
        assert y1 - y0 > 0.06 * 540 or len(words) == 1


@pytest.mark.filterwarnings("ignore:the avatar has no shapes")
@pytest.mark.parametrize("background", ["transparent", "blue"])
def test_letters_are_white_in_a_black_outline_and_come_with_their_words(tmp_path, background):
    avatar = avatars.write(tmp_path, avatars.document())
    options = {"avatar": avatar, "size": "360x640", "background": background, "subtitles": True}
    saying(ENGLISH).save(tmp_path / "#.png", **options)
    before, during = (np.asarray(Image.open(tmp_path / f"{n}.png").convert("RGBA")) for n in (0, 1))
    added = during[(before != during).any(axis=-1)]
    assert (added == 255).all(axis=1).mean() > 0.1
    assert (added == (0, 0, 0, 255)).all(axis=1).mean() > 0.1


def test_a_chinese_line_ends_with_no_comma_or_full_stop(chinese_font):
    bare, stopped, shouted = (
        Letterer(saying([word]), View(540, 960), (0.0, 9.0), None).at(1.1).image.tobytes()
        for word in ("好茶", "好茶。", "好茶！")
    )
    assert bare == stopped != shouted


def test_a_missing_font_is_named_and_an_emoji_needs_none(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "_INSTALLED", ())
    plain, smiling = (
        Letterer(saying([word]), View(540, 960), (0.0, 9.0), None).at(1.1).image
        for word in ("Tea!", "Tea!🍵")
    )
    assert plain.tobytes() == smiling.tobytes()
    with pytest.raises(emoanim.InputError, match="今天.*apt install fonts-noto-cjk"):
        fonts.for_text("今天 is Monday")
    (own := tmp_path / "own.ttf").write_bytes(ImageFont.load_default(9).font_bytes)
    assert fonts.for_text("Monday", own).path == str(own)
    with pytest.raises(emoanim.InputError, match="own.ttf lacks '今天'"):
        fonts.for_text("今天 is Monday", own)
    with pytest.raises(emoanim.InputError, match="not a TrueType"):
        saying(ENGLISH).save(tmp_path / "a.mp4", subtitles=True, font=__file__)
