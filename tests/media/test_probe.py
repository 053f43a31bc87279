import socket

import pytest

from examples.studio import ball, film, soundtrack, write
from reelseek import InputError
from reelseek.media.probe import probe


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_duration_and_size(tmp_path, name, codec):
    media = probe(write(tmp_path / name, film((ball, 3)), codec=codec))
    assert (media.duration_s, media.width, media.height, media.has_audio) == (
        pytest.approx(3, abs=0.1),
        480,
        270,
        False,
    )


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_tags_that_are_not_utf8_keep_their_readable_part(tmp_path, name, codec):
    path = write(tmp_path / name, film((ball, 1)), codec=codec, tags={"title": "Caf# au lait"})
    path.write_bytes(path.read_bytes().replace(b"Caf#", "Café".encode("latin-1")))
    assert probe(path).tags["title"] == "Caf au lait"


def test_a_clock_that_starts_late_adds_nothing(tmp_path):
    assert probe(write(tmp_path / "a.ts", film((ball, 3)), start_s=600)).duration_s == pytest.approx(3, abs=0.1)


def test_joined_broadcasts_play_one_after_the_other(tmp_path):
    parts = [write(tmp_path / f"{at}.ts", film((ball, 3)), start_s=at).read_bytes() for at in (500, 20, 9000)]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    assert probe(tmp_path / "joined.ts").duration_s == pytest.approx(9, abs=0.3)


def test_a_live_recording_with_no_length_in_its_header(tmp_path):
    path = write(tmp_path / "a.mkv", film((ball, 3)), container_options={"live": "1"})
    assert probe(path).duration_s == pytest.approx(3, abs=0.1)


def test_sound_alone_has_no_size(tmp_path):
    media = probe(write(tmp_path / "a.flac", audio=soundtrack({}, 2)))
    assert (media.width, media.has_audio) == (None, True)


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_half_copied_file_says_so(tmp_path, name, options):
    path = write(tmp_path / name, film((ball, 8)), container_options=options, codec="mpeg4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="still being copied"):
        probe(path)


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"<html>Not found</html>", "not a video")])
def test_other_content_names_the_cause(tmp_path, content, cause):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        probe(tmp_path / "a.mp4")


def test_a_playlist_opens_no_other_file_or_url(tmp_path):
    write(tmp_path / "other.mp4", film((ball, 1)))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlists = {
            "a.mp4": "ffconcat version 1.0\nfile other.mp4\n",
            "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(InputError, match="not a video"):
                probe(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_frames_past_the_limit_are_refused_before_they_are_decoded(tmp_path):
    (path := tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W15000 H15000 F25:1 C420\nFRAME\n" + bytes(100))
    with pytest.raises(InputError, match="15000x15000; the most is 140,000,000 pixels"):
        probe(path)
