"""Decoded frames and still images as the upright pictures that an encoder takes."""

import io

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps

from reelseek.errors import UsageError
from reelseek.types import Encoder, Pixels

_IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")
_MOST_PIXELS = 64_000_000
_LONGEST_SIDE = 65_535
_WORKING_SIDE = 2048


def displayed_size(frame: av.VideoFrame, pixel_aspect: av.AVRational) -> tuple[int, int]:
    width = round(frame.width * (pixel_aspect or 1))
    return (frame.height, width) if orientation(frame)[0] else (width, frame.height)


def frame_picture(frame: av.VideoFrame, size: tuple[int, int], scaler: VideoReformatter) -> Pixels:
    """`size` is the width and height once the frame is upright."""
    swapped, across, down = orientation(frame)
    width, height = size[::-1] if swapped else size
    scaled = scaler.reformat(frame, width, height, "rgb24", interpolation="BICUBIC", threads=1)
    pixels: Pixels = scaled.to_ndarray()  # type: ignore[assignment]
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if swapped else pixels)[::down, ::across])


def within(width: int, height: int, side: int) -> tuple[int, int]:
    """The size of the same shape that is at most `side` across."""
    scale = min(side / max(width, height), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def jpeg(pixels: Pixels) -> bytes:
    with io.BytesIO() as file:
        Image.fromarray(pixels).save(file, "JPEG", quality=80)
        return file.getvalue()


def image_picture(data: bytes, encoder: Encoder) -> Pixels:
    try:
        with Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS) as image:
            image.draft("RGB", (encoder.image_side * 2, encoder.image_side * 2))
            if image.width * image.height > _MOST_PIXELS or max(image.size) > _LONGEST_SIDE:
                raise Image.DecompressionBombError
            # Each step below makes a copy. This one picks pixels, and so works in any mode with no copy of its own.
            small = image.resize(within(*image.size, _WORKING_SIDE), Image.Resampling.NEAREST)
            upright = ImageOps.exif_transpose(small)
            if upright.mode.startswith("I;16"):  # converting would clip it to white
                upright = upright.point(lambda level: level / 257)
            on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
    except Image.DecompressionBombError as error:
        raise UsageError(
            f"the image is too large. The most is {_MOST_PIXELS:,} pixels (in JPEG, 178 million), "
            f"and {_LONGEST_SIDE:,} on a side."
        ) from error
    except (OSError, ValueError, SyntaxError) as error:
        raise UsageError(f"the image is damaged, or not one of {', '.join(_IMAGE_FORMATS)}.") from error
    return np.asarray(on_white.convert("RGB").resize(encoder.fit(*on_white.size), Image.Resampling.BICUBIC))


def orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Whether the display matrix swaps the axes, and then the direction of x and of y. PyAV applies none of it."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 1, 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    swapped = abs(b) > abs(a)
    across, down = (c, b) if swapped else (a, d)
    return swapped, -1 if across < 0 else 1, -1 if down < 0 else 1
