"""A video keeps its id while its bytes change, and another recording at its path inherits nothing."""

import io
import shutil

import av
import pytest

from examples.studio import ball, boat, chart, film, night, soundtrack, write
from reelseek import NotFoundError, Report
from reelseek.media.probe import scan
from reelseek.media.signature import is_same_recording, sign
from tests.ingest.test_pipeline import again

FERRY, WINTER = "The ferry leaves the harbour at seven every morning.", "In winter the crossing takes much longer."
KEYED = {"g": "24"}


def remux(path, kind="mp4", **tags):
    with av.open(io.BytesIO(path.read_bytes())) as source, av.open(path, "w", kind) as target:
        target.metadata.update(tags)
        streams = {stream: target.add_stream_from_template(stream) for stream in source.streams}
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream = streams[packet.stream]
            target.mux(packet)


def talk(path, scenes=((boat, 4), (ball, 4)), words=FERRY, volume=1, **options):
    fps, length_s = options.get("fps", 12), sum(length_s for _, length_s in scenes)
    sound = volume * soundtrack({0.5: words}, length_s) if words else None
    return write(path, film(*scenes, fps=fps) if scenes[0][0] else None, sound, **{"options": KEYED} | options)


@pytest.fixture
def video(library, tmp_path):
    """Indexed and edited."""
    path = talk(tmp_path / "a.mp4")
    assert library.index(path).failed == []
    return library.edit(path, {"year": 2019})


@pytest.mark.parametrize("kind", ["mp4", "matroska"])
def test_new_tags_or_another_container_redo_only_the_description(library, video, tmp_path, kind):
    citation = library.ask("When does the ferry leave?", thread_id="t").citations[0]
    remux(tmp_path / "a.mp4", kind, title="Crossing")
    assert again(library, tmp_path / "a.mp4") == (Report(1, 0, []), {"embed_passages"})
    now = library.video(video.video_id)
    assert (now.path, now.metadata["title"], now.metadata["year"]) == (video.path, "Crossing", 2019)
    assert library.turns("t")[0].reply.citations[0] == citation
    assert library.frame(video.video_id, 1)


def test_a_recording_that_grows_keeps_its_id_and_is_found_to_its_new_end(library, video, tmp_path):
    library.index(talk(tmp_path / "a.mp4", ((boat, 4), (ball, 4), (night, 6))), channels="visual")
    hit = library.search("the moon and stars").results[0]
    assert (hit.video_id, hit.end_s) == (video.video_id, pytest.approx(14, abs=0.2))
    assert library.video(video.video_id).channels["speech"] == "pending"
    assert library.search("ferry", channels="speech").confident


def test_a_stream_that_is_gone_takes_its_vectors_along(library, video, tmp_path):
    library.index(talk(tmp_path / "a.mp4", ((None, 8),)))
    assert [(one.video_id, one.width) for one in library.videos().videos] == [(video.video_id, None)]
    assert library.search("a sailing boat", channels="visual").results == []


def test_another_recording_under_the_name_inherits_nothing(library, video, tmp_path):
    library.index(talk(tmp_path / "a.mp4", ((night, 4), (chart, 4)), WINTER), channels="description")
    (now,) = library.videos().videos
    assert (now.video_id != video.video_id, now.metadata, library.transcript(now.video_id)) == (True, {}, [])
    with pytest.raises(NotFoundError):
        library.video(video.video_id)


def test_the_first_bytes_at_another_path_do_not_take_the_id_back(library, video, tmp_path):
    first = (tmp_path / "a.mp4").read_bytes()
    library.index(talk(tmp_path / "a.mp4", size=(320, 180)), channels="description")
    (tmp_path / "b.mp4").write_bytes(first)
    library.index(tmp_path / "b.mp4", channels="description")
    assert library.video(tmp_path / "a.mp4").video_id == video.video_id != library.video(tmp_path / "b.mp4").video_id


def test_copies_stay_one_video_through_a_retag_and_part_when_one_grows(library, video, tmp_path):
    path, copy = tmp_path / "a.mp4", shutil.copy(tmp_path / "a.mp4", tmp_path / "b.mp4")
    library.index(copy, channels="description")
    remux(path, title="Crossing")
    library.index(path, copy, channels="description")
    assert library.video(video.video_id).paths == [str(path), str(copy)]
    library.index(talk(path, ((boat, 4), (ball, 8))), channels="description")
    assert library.video(video.video_id).paths == [str(copy)]
    assert (library.video(path).duration_s, library.video(path).metadata["year"]) == (pytest.approx(12, abs=0.2), 2019)


STILL, SOUND_ALONE = {"scenes": ((chart, 8),)}, {"scenes": ((None, 8),)}
CHANGES = {
    "smaller and coarser": ({}, {"size": (160, 90), "options": {"crf": "35"}}, True),
    "another codec and rate": ({}, {"codec": "mpeg4", "fps": 5, "options": {}}, True),
    "quieter": (STILL, STILL | {"volume": 0.3, "size": (320, 180)}, True),
    "muted": ({}, {"words": None, "size": (320, 180)}, True),
    "dubbed": ({}, {"words": WINTER, "size": (320, 180)}, True),
    "sound that grew": (SOUND_ALONE, {"scenes": ((None, 20),), "volume": 0.8}, True),
    "the same opening": ({}, {"scenes": ((boat, 2), (night, 6)), "words": WINTER}, False),
    "the same sound": ({}, {"scenes": ((night, 4), (chart, 4))}, False),
    "the same cover": (
        {"scenes": ((night, 8),), "fps": 1},
        {"scenes": ((night, 8),), "fps": 1, "words": WINTER},
        False,
    ),
    "other speech": (SOUND_ALONE, SOUND_ALONE | {"words": WINTER}, False),
    "a short excerpt": ({}, {"scenes": ((boat, 3),), "words": None}, False),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_recording_is_known_again_and_told_from_others(tmp_path, change):
    before, after, is_same = CHANGES[change]
    old, new = talk(tmp_path / "old.mp4", **before), talk(tmp_path / "new.mkv", **after)
    assert is_same_recording(sign(old, scan(old)), scan(old).media.duration_s, new, scan(new)) == is_same
