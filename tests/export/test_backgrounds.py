"""Images and videos behind the character, as cameras and editors save them."""

from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

import emoanim
from emoanim.export import backgrounds
from emoanim.render import compositing
from emoanim.render.view import View
from tests.helpers import avatars
from tests.helpers.pictures import QUARTERS, write_video

pytestmark = pytest.mark.filterwarnings("ignore:the avatar has no shapes")


def shown(path, size=(32, 32), times=(0.0,)):
    return np.array(list(backgrounds.pictures(View(*size, path), times))).astype(int)


def corners(picture):
    return np.asarray(picture).astype(int)[[4, 4, -5, -5], [4, -5, 4, -5]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_its_exif_says(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(QUARTERS).save(path := tmp_path / "a.jpg", exif=exif, quality=95)
    expected = corners(ImageOps.exif_transpose(Image.open(path)))
    np.testing.assert_allclose(corners(shown(path)[0]), expected, atol=12)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_video_is_turned_as_a_player_turns_it(tmp_path, degrees, is_mirrored):
    path = write_video(tmp_path / "a.mp4", [QUARTERS], rotation=(degrees, is_mirrored))
    expected = np.rot90(QUARTERS, degrees // 90)[:, :: -1 if is_mirrored else 1]
    np.testing.assert_allclose(corners(shown(path, (24, 40))[0]), corners(expected), atol=12)


@pytest.mark.parametrize("name", ["a.png", "a.mp4", "squeezed.mp4", "turned.mp4"])
@pytest.mark.parametrize("size", [(36, 64), (48, 48), (128, 36)])
def test_a_background_covers_the_picture_and_keeps_its_shapes(tmp_path, name, size):
    source = np.full((64, 128, 3), 90, np.uint8)
    source[24:40, 56:72] = 250
    if name == "a.png":
        Image.fromarray(source).save(tmp_path / name)
    elif name == "squeezed.mp4":
        write_video(tmp_path / name, [source[:, ::2]], pixel_aspect=Fraction(2))
    else:
        write_video(tmp_path / name, [source], rotation=(90 * (name == "turned.mp4"), False))
    (picture,) = shown(tmp_path / name, size)[..., 1]
    square = np.argwhere(picture > 170)
    tall, wide = np.ptp(square, axis=0)
    assert picture.shape == size[::-1] and picture.min() > 60
    assert abs(tall - wide) <= 1
    np.testing.assert_allclose(square.mean(axis=0) + 0.5, np.array(picture.shape) / 2, atol=2)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_a_video_plays_at_its_own_speed_and_loops(tmp_path, name):
    greys = [np.full((32, 32, 3), 40 + 50 * step, np.uint8) for step in range(4)]
    if name == "a.gif":
        first, *rest = map(Image.fromarray, greys)
        first.save(tmp_path / name, save_all=True, append_images=rest, duration=100)
    else:
        write_video(tmp_path / name, greys, fps=10)
    levels = shown(tmp_path / name, times=[n / 30 for n in range(30)] + [60.25])[:, 16, 16, 0]
    assert np.rint((levels - 40) / 50).tolist() == [n // 3 % 4 for n in range(30)] + [2]


@pytest.mark.parametrize("mode", ["P", "CMYK", "LA", "I;16", "RGBA", "profiled"])
def test_a_grey_is_the_same_however_it_is_stored(tmp_path, mode):
    grey, path = Image.new("RGB", (8, 8), (102, 102, 102)), tmp_path / "a.tiff"
    if mode == "I;16":
        Image.fromarray(np.full((8, 8), 102 * 257, np.uint16)).save(path)
    elif mode == "profiled":
        profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
        grey.convert("L").save(path, icc_profile=profile)  # It doesn't fit that mode.
    else:
        grey.convert(mode).save(path)
    np.testing.assert_allclose(shown(path), 102, atol=2)


def test_a_file_that_is_no_picture_is_named(tmp_path):
    Image.effect_noise((64, 64), 50).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:900])
    (tmp_path / "a.txt").write_text("ffconcat version 1.0\nfile cut.jpg\n")
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    avatars.BRIEF.save(tmp_path / "a.wav")
    causes = {"gone.jpg": "No such file", "cut.jpg": "truncated", "a.txt": "not an image"}
    for name, cause in (causes | {"a.heic": "as JPEG", "a.wav": "no image or video"}).items():
        with pytest.raises(emoanim.InputError, match=f"{name}.*{cause}"):
            avatars.BRIEF.save(tmp_path / "a.mp4", background=str(tmp_path / name))
    Image.new("RGB", (8, 8)).save(tmp_path / "a.gif")
    with pytest.raises(emoanim.InputError, match="would replace an input"):
        avatars.BRIEF.save(tmp_path / "a.gif", background=tmp_path / "a.gif")


def test_a_background_past_the_limit_is_refused_before_it_is_decoded(tmp_path):
    Image.new("1", (8000, 6400)).save(tmp_path / "a.png")
    with pytest.raises(emoanim.InputError, match="over 50 megapixels"):
        shown(tmp_path / "a.png")


def test_blending_agrees_with_pillow():
    rgba = np.random.default_rng(0).integers(0, 256, (2, 40, 37, 4), np.uint8)
    rgba[1, ..., 3] = 255
    expected = np.asarray(Image.alpha_composite(*map(Image.fromarray, rgba[::-1])))[..., :3]
    np.testing.assert_allclose(compositing.over(rgba[0], rgba[1, ..., :3]), expected, atol=1)


def test_prores_keeps_the_alpha_unless_there_is_a_background(tmp_path):
    options = {"avatar": avatars.write(tmp_path, avatars.document()), "size": 48}
    Image.new("RGB", (8, 8), "blue").save(tmp_path / "blue.png")
    avatars.BRIEF.save(tmp_path / "f_#.png", **options)
    drawn = np.asarray(Image.open(tmp_path / "f_0.png")).astype(int)
    is_solid, is_clear = drawn[..., 3] == 255, drawn[..., 3] == 0
    assert is_solid.any() and is_clear.any()
    for background in None, tmp_path / "blue.png":
        avatars.BRIEF.save(tmp_path / "a.mov", background=background, **options)
        with av.open(str(tmp_path / "a.mov")) as container:
            assert container.streams.video[0].codec_context.codec_tag == "ap4h"
            assert container.streams.audio[0].codec.name == "pcm_s24le"
            picture = next(container.decode(video=0)).to_ndarray(format="rgba").astype(int)
        assert np.abs(picture - drawn)[is_solid].mean() < 3
        if background:
            assert np.abs(picture[is_clear] - (0, 0, 255, 255)).mean() < 3
        else:
            np.testing.assert_allclose(picture[..., 3], drawn[..., 3], atol=1)
