import pytest

from reelseek import Filter, UsageError
from tests.conftest import names


def test_edits_outlast_manifests_and_indexing(library, videos):
    (videos / "manifest.csv").write_text("path,title,year\nv3.mp4,From the table,1999")
    library.index(videos, channels="description")
    video = library.edit(videos / "v3.mp4", {"Title": "Midnight sun", "uploader": None, "Shot in": 2020})
    expected = {"title": "Midnight sun", "tags": ["Travel", "Norway"], "year": "1999", "shot_in": 2020}
    assert (video.metadata, video.channels) == (expected, {"description": "done"})
    assert names(library.search("Mitternachtssonne"))[0] == "v3.mp4"
    assert library.index(videos, channels="description").indexed == 0
    (videos / "manifest.csv").write_text("path,title,year\nv3.mp4,Another,2001")
    library.index(videos, channels="description")
    assert library.video(video.video_id).metadata == expected | {"year": "2001"}


def test_a_video_on_an_unplugged_disk_can_be_edited(library, videos):
    library.index(videos, channels="description")
    videos.rename(videos.with_name("away"))
    assert library.edit(videos / "v3.mp4", {"title": "Quokka"}).metadata["uploader"] == "fjord"
    assert names(library.search("quokka", filter=Filter(metadata={"title": "quokka"}))) == ["v3.mp4"]


def test_an_edit_during_indexing_is_not_undone(library, videos):
    def edit(step, done, total):
        if step == "description" and not library.video(videos / "v3.mp4").metadata:
            library.edit(videos / "v3.mp4", {"title": "Quokka"})

    assert library.index(videos / "v3.mp4", channels="description", progress=edit).failed == []
    assert library.video(videos / "v3.mp4").title == "Quokka"


@pytest.mark.parametrize("fields", [{"": 1}, {"a": 1, "A": 2}, {"a": {"b": 1}}, {"title": ["a"]}, {"a": float("nan")}])
def test_what_cannot_be_stored_is_refused(library, footage, fields):
    with pytest.raises(UsageError):
        library.index(footage, metadata=fields)
