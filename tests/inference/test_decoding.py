"""DALI against PyAV, on the same chunks: VP9 on a CPU, and every codec that is sent to NVDEC on a GPU."""

import dataclasses

import av
import numpy as np
import pytest
import torch
from PIL import ImageDraw

from examples.studio import boat, picture, write
from reelseek.channels.footage import OnGrid
from reelseek.errors import InputError
from reelseek.media.probe import probe
from reelseek.types import Coded, Encoder
from reelseek_inference.decoding import Decoder
from reelseek_inference.footage import DecodingError, embed_footage
from reelseek_inference.runtimes import decoded_codecs, has_gpu

DECODER, CODECS = Decoder(), decoded_codecs("torch")
ENCODERS = {"vp9": "libvpx-vp9", "h264": "libx264", "hevc": "libx265", "av1": "libsvtav1"}
ENCODER = Encoder("any", "any", "any", 3, 112, 28)
FPS = 12


def numbered(count=10 * FPS):
    """Each frame shows its number in binary, so that a neighbour cannot pass for it."""
    for number in range(count):
        image = picture(boat, number / FPS)
        draw = ImageDraw.Draw(image)
        for bit in range(8):
            draw.rectangle((60 * bit, 0, 60 * bit + 60, 70), "white" if number >> bit & 1 else "black")
        yield image


def number_in(pixels):
    height, width, _ = pixels.shape
    return sum(int(pixels[height // 8, (2 * bit + 1) * width // 16, 1] > 128) << bit for bit in range(8))


def clip(path, codec="vp9", group=20, **options):
    quick = {"cpu-used": "8", "deadline": "realtime"} | ({"preset": "10"} if codec == "av1" else {})
    settings = {"g": str(group), "keyint_min": str(group), "sc_threshold": "0", **quick, **options.pop("options", {})}
    return write(path, numbered(), codec=ENCODERS[codec], options=settings, **options)


def frames_of(path, codecs, *, exact=True, interval_s=1.3):
    batches = list(OnGrid(None, ENCODER, interval_s, exact).footage(path, probe(path), codecs))
    assert all(isinstance(frames, Coded) == bool(codecs) for frames, _ in batches)
    pixels = [DECODER.decode(**vars(frames)).cpu().numpy() if codecs else frames for frames, _ in batches]
    return np.concatenate(pixels), [time_s for _, times_s in batches for time_s in times_s]


def assert_same(path, **options):
    (ours, times_s), (theirs, their_times_s) = (
        frames_of(path, CODECS, **options),
        frames_of(path, (), **options),
    )
    assert times_s == their_times_s and ours.shape == theirs.shape
    assert np.abs(ours.astype(int) - theirs).mean((1, 2)).max() < 3
    return ours, times_s


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("codec", CODECS)
def test_dali_and_pyav_give_the_frames_that_the_times_name(tmp_path, codec, exact):
    starts_s = {"a.mp4": 0, "b.mkv": 3} | ({"c.ts": 7} if codec in ("h264", "hevc") else {})
    for name, start_s in starts_s.items():
        pixels, times_s = assert_same(clip(tmp_path / name, codec, start_s=start_s), exact=exact)
        assert list(map(number_in, pixels)) == [round(time_s * FPS) for time_s in times_s]
        assert len(times_s) == 8


def test_more_chunks_than_dali_takes_at_once_keep_their_order(tmp_path):
    pixels, _ = assert_same(clip(tmp_path / "a.webm", group=3), interval_s=0.25)
    assert list(map(number_in, pixels)) == list(range(1, 120, 3))


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (180, False), (270, False), (0, True), (90, True)])
def test_both_turn_a_frame_upright(tmp_path, degrees, mirrored):
    path = clip(tmp_path / "a.mp4", prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored))
    pixels, times_s = assert_same(path)
    stored = np.rot90(pixels[3, :, ::-1] if mirrored else pixels[3], -degrees // 90)
    assert stored.shape == (84, 140, 3) and number_in(stored) == round(times_s[3] * FPS)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(("space", "levels"), [(1, 1), (1, 2), (6, 2), (9, 1)])
def test_both_read_the_streams_colours(tmp_path, codec, space, levels):
    def label(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = space, levels

    assert_same(clip(tmp_path / "a.mp4", codec, prepare=label))


def test_a_variable_frame_rate_is_decoded(tmp_path):
    with av.open(clip(tmp_path / "even.webm")) as even, av.open(tmp_path / "a.webm", "w") as uneven:
        stream = uneven.add_stream_from_template(even.streams.video[0], opaque=True)
        for number, packet in enumerate(packet for packet in even.demux() if packet.size):
            packet.pts = packet.dts = number**2 + 10 * number
            packet.stream = stream
            uneven.mux(packet)
    pixels, times_s = assert_same(tmp_path / "a.webm")
    assert [(number**2 + 10 * number) / 1000 for number in map(number_in, pixels)] == pytest.approx(times_s)


def test_what_nvdec_would_misread_is_decoded_by_pyav(tmp_path):
    path = clip(tmp_path / "a.mp4", prepare=lambda stream: setattr(stream.codec_context, "pix_fmt", "yuv444p"))
    ((pixels, times_s),) = OnGrid(None, ENCODER, 2, True).footage(path, probe(path), CODECS)
    assert list(map(number_in, pixels)) == [round(time_s * FPS) for time_s in times_s] == [12, 36, 60, 84, 108]


def test_a_failed_decode_is_an_error_and_the_next_one_works(tmp_path):
    path = clip(tmp_path / "a.mp4")
    ((coded, times_s),) = OnGrid(None, ENCODER, 2, True).footage(path, probe(path), CODECS)
    for chunks, wanted in (([b"not a video"], [[0]]), (coded.chunks[:1], [[500]]), ([coded.chunks[0][:900]], [[0]])):
        with pytest.raises(DecodingError):
            DECODER.decode(**vars(dataclasses.replace(coded, chunks=chunks, wanted=wanted)))
        assert len(DECODER.decode(**vars(coded))) == len(times_s)


class Numbers:
    """An engine whose vector is the numbers that the frames show, and whose decoder fails."""

    def decodes(self, model):
        return ["vp9"]

    def embed_footage(self, model, frames, times_s, window):
        if isinstance(frames, Coded):
            raise InputError("no NVDEC")
        return embed_footage(self, frames, times_s, window)

    def embed_images(self, images):
        return np.array([[number_in(torch.as_tensor(image).cpu().numpy())] for image in images])

    def embed_clips(self, clips, times_s):
        return np.array(
            [[self.embed_images(clip)[0, 0], len(clip), at[-1]] for clip, at in zip(clips, times_s, strict=True)]
        )


def test_a_video_that_the_engine_cannot_decode_is_decoded_here(tmp_path):
    path = clip(tmp_path / "a.webm")
    vectors, edges_s = OnGrid(Numbers(), ENCODER, 2, True).embed(path, probe(path), lambda _: None)
    assert np.ravel(vectors).tolist() == [12, 36, 60, 84, 108] and edges_s == pytest.approx(
        [0, 2, 4, 6, 8, 10], abs=0.01
    )


def test_repeats_are_dropped_and_the_rest_go_in_windows():
    shown = np.stack([np.asarray(image) for image in numbered(5)])[[0, 0, 1, 2, 2, 2, 2, 2, 2, 3, 4]]
    frames, times_s = torch.tensor(shown, device="cuda" if has_gpu() else "cpu"), [2.0 * at for at in range(11)]
    firsts, vectors = embed_footage(Numbers(), frames, times_s, 1)
    assert firsts.tolist() == [0, 2, 3, 9, 10] and vectors.ravel().tolist() == [0, 1, 2, 3, 4]
    firsts, vectors = embed_footage(Numbers(), frames, times_s, 4)
    assert firsts.tolist() == [0, 9] and vectors.tolist() == [[0, 3, 6], [3, 2, 2]]
