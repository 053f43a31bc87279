import io

import pytest

from examples.studio import ball, boat, chart, film, night, picture, snowman, write
from reelseek import Filter, Library, ModelError, UsageError
from tests.conftest import Counting, names, unavailable


@pytest.mark.parametrize(
    ("query", "name", "channel", "span"),
    [
        ("a sailing boat on the sea", "v1.mp4", "visual", (0, 7)),
        ("a red ball bouncing", "v1.mp4", "visual", (7, 12)),
        ("la luna y las estrellas", "v1.mp4", "visual", (12, 20)),
        ("a bar chart", "v2.mp4", "visual", (0, 13)),
        ("bakery", "v2.mp4", "speech", (8, 11.5)),
        ("revenue went up everywhere", "v2.mp4", "speech", (1, 3.5)),
        ("врач посоветовал пить воду", "v4.flac", "speech", (2, 5.5)),
        ("classes were cancelled because of snow", "v3.mp4", "speech", (2, 5)),
        ("停课", "v3.mp4", "speech", (2, 5)),
        ("annual review", "v2.mp4", "description", (0, 13)),
        ("norway", "v3.mp4", "description", (0, 10)),
    ],
)
def test_finds_the_moment_and_says_why(indexed, query, name, channel, span):
    found = indexed.search(query)
    hit = found.results[0]
    assert (names(found)[0], hit.evidence[0].channel, found.confident) == (name, channel, True)
    assert (hit.start_s, hit.end_s) == pytest.approx(span, abs=1.3)


def test_an_image_finds_its_scene(indexed):
    picture(ball, 1.3).save(image := io.BytesIO(), "JPEG")
    found = indexed.search(image=image.getvalue())
    assert (names(found)[0], found.confident) == ("v1.mp4", True)
    assert 6.5 < found.results[0].start_s < found.results[0].end_s < 12.5


def test_a_scene_that_recurs_gives_a_moment_each_time(library, tmp_path):
    shots = (boat, 25), (snowman, 9), (chart, 40), (night, 20), (snowman, 6), (ball, 15)
    library.index(write(tmp_path / "a.mp4", film(*shots, fps=4), fps=4), channels="visual")
    hits = library.search("a snowman", group_by="moment").results
    assert sorted((round(hit.start_s), round(hit.end_s)) for hit in hits[:2]) == [(25, 34), (94, 100)]
    slide = library.search("a bar chart", group_by="moment").results[0]
    assert (round(slide.start_s), round(slide.end_s)) == (34, 74)


def test_a_channel_that_does_not_match_changes_no_score(indexed):
    assert indexed.search("a snowman").results[0] == indexed.search("a snowman", channels=["visual"]).results[0]


def test_letter_case_and_spacing_change_nothing(indexed):
    assert indexed.search("  A Red  BALL\n") == indexed.search("a red ball")


def test_a_very_long_query_works(indexed):
    assert names(indexed.search("a snowman with a hat in the snow. " * 30_000))[0] == "v3.mp4"


@pytest.mark.parametrize("query", ["xqzvk jjhgf wwrtp", "asdfghjkl", "?!", "how to file a patent in brazil"])
def test_nonsense_is_no_good_match(indexed, query):
    found = indexed.search(query)
    assert found.results
    assert not found.confident


@pytest.mark.parametrize("syntax", ['"bakery', "bakery*", "NEAR(bakery", "-bakery", "bakery'; --", "bakery\0\ud800"])
def test_a_query_is_never_syntax(indexed, syntax):
    assert names(indexed.search(syntax))[0] == "v2.mp4"


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"language": "eng"}, {"v2.mp4", "v4.flac"}),
        ({"language": "zh-CN"}, {"v3.mp4"}),
        ({"min_duration_s": 9, "max_duration_s": 15}, {"v2.mp4", "v3.mp4"}),
        ({"metadata": {"tags": "TRAVEL", "uploader": ["other", "fjord"]}}, {"v3.mp4"}),
        ({"metadata": {"tags": "trav%"}}, set()),
    ],
)
def test_filters(indexed, wanted, expected):
    assert set(names(indexed.search("water", filter=Filter(**wanted)))) == expected


def test_a_folder_filter_matches_whole_names(indexed, footage):
    assert set(names(indexed.search("a boat", filter=Filter(folders=[footage / "talks"])))) == {"v2.mp4", "v4.flac"}
    assert indexed.search("a boat", filter=Filter(folders=[footage / "talk"])).results == []
    assert indexed.search("a boat", video_ids=[]).results == []


def test_weights_tip_the_balance(indexed):
    assert indexed.search("a red ball", weights={"visual": 0}) == indexed.search(
        "a red ball", channels="speech,description"
    )
    assert indexed.search("a red ball", weights={"speech": 1e9}).results[0].evidence[0].channel == "speech"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"query": " \n"}, "empty"),
        ({"query": "x", "top_k": 0}, "top_k"),
        ({"query": "x", "filter": Filter(language="English")}, "not a language code"),
        ({"query": "x", "channels": ["smell"]}, "smell"),
        ({"query": "x", "weights": {"visual": -1}}, "weight"),
        ({"image": b"x", "channels": ["speech"]}, "image"),
    ],
)
def test_a_wrong_request_is_named(indexed, options, message):
    with pytest.raises(UsageError, match=message):
        indexed.search(**options)


def test_without_its_models_a_library_still_answers_by_keyword(indexed, engine):
    with Library(indexed.settings.library, engine=Counting(engine)) as library:
        library.engine.faults["embed_query"] = unavailable
        found = library.search("bakery")
        assert (names(found), found.degraded) == (["v2.mp4"], ["description", "speech", "visual"])
        with pytest.raises(ModelError, match="no network"):
            library.search("a snowman")
