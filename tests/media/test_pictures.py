import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from examples.studio import boat, picture, write
from reelseek import UsageError
from reelseek.media.looks import sights
from reelseek.media.pictures import image_picture
from reelseek.media.probe import probe
from reelseek.types import Encoder

UPRIGHT = picture(boat)


def saved(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def image_square(data, side):
    return image_picture(data, Encoder("", "", "", 1, side))


def distance(pixels, image=UPRIGHT):
    return np.abs(pixels.astype(int) - image_square(saved(image), 64)).mean()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_frames_come_as_a_player_shows_them(tmp_path, degrees, mirrored):
    stored = (ImageOps.mirror(UPRIGHT) if mirrored else UPRIGHT).rotate(-degrees, expand=True)
    path = write(
        tmp_path / "a.mp4", [stored], size=stored.size, prepare=lambda s: s.set_display_rotation(degrees, mirrored)
    )
    assert distance(next(sights(path, max_gap_s=2)).picture((64, 64))) < 5
    assert (probe(path).width, probe(path).height) == UPRIGHT.size


def test_a_phone_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert distance(image_square(saved(UPRIGHT.rotate(90, expand=True), "JPEG", exif=exif), 64)) < 5


def test_sixteen_bit_grey_keeps_its_shades():
    grey = UPRIGHT.convert("L")
    assert distance(image_square(saved(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)), 64), grey) < 2


def test_transparency_is_white():
    assert image_square(saved(Image.new("RGBA", (9, 9))), 4).min() == 255


@pytest.mark.parametrize("data", [b"", b"not an image", saved(UPRIGHT)[:200]])
def test_a_broken_image_is_refused(data):
    with pytest.raises(UsageError, match="image"):
        image_square(data, 64)


@pytest.mark.parametrize(
    ("size", "shape"), [((1920, 1080), (252, 448)), ((50, 50), (336, 336)), ((1, 900), (952, 112))]
)
def test_an_encoder_that_takes_any_shape_is_shown_the_pictures_own(size, shape):
    assert image_picture(saved(Image.new("RGB", size)), Encoder("", "", "", 1, 336, 28)).shape == (*shape, 3)
