import os

from reelseek.core.scope import WHOLE_LIBRARY
from reelseek.ingest.discovery import discover, sidecars_in


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()


def test_only_visible_media_is_found_and_links_do_not_loop(tmp_path):
    touch(tmp_path, "a.MP4", "deep/b.mkv", "notes.txt", "._a.mp4", ".trash/c.mp4", "d.mp4.part", "deep/Manifest.csv")
    (tmp_path / "deep/again").symlink_to(tmp_path)
    found = discover([tmp_path, tmp_path / "a.MP4", tmp_path / "notes.txt"], WHOLE_LIBRARY)
    assert [path.name for path in found.files] == ["a.MP4", "b.mkv"]
    assert (found.manifests, found.failed) == ([tmp_path / "deep/Manifest.csv"], [])


def test_what_cannot_be_a_file_is_reported(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    (tmp_path / "dangling.mp4").symlink_to(tmp_path / "gone")
    reasons = [failure.reason for failure in discover([tmp_path, tmp_path / "typo"], WHOLE_LIBRARY).failed]
    assert reasons == [
        "there is no such file or folder.",
        "it is not a regular file.",
        "there is no such file or folder.",
    ]


def test_each_sidecar_goes_to_its_own_video(tmp_path):
    touch(tmp_path, "talk.mp4", "talk.extra.mp4", "cafe\u0301.mkv", "talk2.mp4")
    touch(tmp_path, "talk.en.vtt", "Talk.SRT", "talk.info.json", "talk.extra.srt", "talk.part2.srt", "café.mkv.ass")
    assert {video: [file.path.name for file in files] for video, files in sidecars_in(tmp_path).items()} == {
        "talk.mp4": ["Talk.SRT", "talk.info.json", "talk.en.vtt"],
        "talk.extra.mp4": ["talk.extra.srt"],
        "cafe\u0301.mkv": ["café.mkv.ass"],
    }
