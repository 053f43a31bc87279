"""Text on screen."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as some
from PIL import Image, ImageDraw

from examples.studio import ball, boat, chart, film, night, picture, titled, write
from reelseek.channels import screen
from reelseek.channels.layout import paragraphs, timed
from reelseek.channels.reading import Writing
from reelseek.types import Line
from tests.conftest import names, unavailable


def first(library, query, **options):
    hit = library.search(query, **options).results[0]
    return hit.evidence[0].channel, hit.evidence[0].text, pytest.approx((hit.start_s, hit.end_s), abs=1.3)


def test_text_is_found_by_keyword_and_by_meaning_for_as_long_as_it_stays(library, tmp_path):
    shots = (boat, 6), (titled(boat, "Harbour closed until", "further notice"), 7), (titled(ball, "Invoice XK-4471"), 5)
    write(tmp_path / "videos/a.mp4", film(*shots, (ball, 4)))
    write(tmp_path / "videos/b.mp4", film((night, 5)))
    assert library.index(tmp_path / "videos", channels="visual,screen").failed == []
    assert first(library, "xk-4471") == ("screen", "Invoice XK-4471", (13, 18))
    closed = first(library, "der Hafen ist geschlossen", channels="screen")
    assert closed == ("screen", "Harbour closed until further notice", (6, 13))
    assert names(library.search("the moon at night"))[0] == "b.mp4"
    assert library.transcript(tmp_path / "videos/a.mp4") == []


def test_a_slide_is_read_once_however_long_it_stays(library, tmp_path):
    library.index(
        write(tmp_path / "a.mp4", film((titled(chart, "Minutes for Monday"), 90), fps=2), fps=2), channels="screen"
    )
    assert library.engine.calls.count("read_text") == 1
    assert first(library, "minutes") == ("screen", "Minutes for Monday", (0, 90))


def test_words_that_stand_apart_in_one_picture_are_found_together(library, tmp_path):
    apart = titled(chart, "Kirkwall", "", "", "", "Timetable", size=18)
    write(tmp_path / "videos/a.mp4", film((apart, 3)))
    write(tmp_path / "videos/b.mp4", film((titled(chart, "Kirkwall"), 4), (chart, 6), (titled(chart, "Timetable"), 4)))
    library.index(tmp_path / "videos", channels="screen")
    together, in_turn = library.search("kirkwall timetable").results
    assert (together.title, together.score > in_turn.score + 0.03) == ("a", True)


def test_small_text_in_a_large_picture_is_read(library, tmp_path):
    page = Image.new("RGB", (1920, 1080), "white")
    lines = ["def rotate_keys(vault):", "    return vault.renew(grace_days=14)", "Build 20931 passed on staging"]
    ImageDraw.Draw(page).text((90, 300), "\n\n\n".join(lines), "black", font_size=17)
    library.index(write(tmp_path / "a.mp4", [page] * 8, fps=1, size=page.size), channels="screen")
    assert first(library, "build 20931")[1] == lines[2]


def test_a_single_frame_that_stays_up_is_read(library, tmp_path):
    library.index(write(tmp_path / "a.mp4", [picture(titled(chart, "Back in five minutes"))], fps=1), channels="screen")
    assert first(library, "five minutes")[1] == "Back in five minutes"


def test_a_video_with_no_text_is_decoded_once_and_only_glanced_at(library, tmp_path, monkeypatch):
    monkeypatch.setattr(screen, "sights", lambda *_, **__: pytest.fail("decoded again"))
    path = write(tmp_path / "a.mp4", film((boat, 10), (ball, 10)))
    assert library.index(path, channels="visual,screen").failed == []
    assert library.engine.calls.count("find_text") <= 12
    assert library.video(path).channels == {"visual": "done", "screen": "done"}


def test_a_reader_that_fails_costs_only_its_own_channel(library, tmp_path):
    library.engine.faults["find_text"] = unavailable
    library.index(path := write(tmp_path / "a.mp4", film((boat, 6), (night, 6))), channels="visual,screen")
    assert library.video(path).channels == {"visual": "done", "screen": "failed"}
    assert library.search("the moon at night").results[0].end_s == pytest.approx(12)


def row(text, left=0, line=0):
    return Writing(left, 24 * line, left + 10 * len(text), 24 * line + 20, text)


def test_columns_stay_apart_and_words_of_a_row_join():
    page = [row("Costs", 400), row("Annual"), row("income", 70), row("fell", 400, 1), row("Page 3", line=9)]
    assert list(paragraphs(page)) == ["Annual income", "Costs fell", "Page 3"]


def test_typed_text_is_one_passage_and_near_twins_are_two():
    pages = [[row(text)] for text in ("git re", "git rebase", "GIT REBASE.", "Step 1", "Step 2")]
    assert timed(pages, range(6)) == [Line(0, 3, "git rebase"), Line(3, 4, "Step 1"), Line(4, 5, "Step 2")]


@given(some.lists(some.sampled_from(["", "north", "south gate", "gate"]), max_size=20))
def test_whatever_was_shown_is_in_a_passage_of_that_time(texts):
    edges_s = [2.0 * at for at in range(len(texts) + 1)]
    lines = timed([[row(text)] if text else [] for text in texts], edges_s)
    for text, (start_s, end_s) in zip(texts, itertools.pairwise(edges_s), strict=True):
        assert not text or any(text in one.text and one.start_s <= start_s and end_s <= one.end_s for one in lines)


def test_a_slide_with_a_moving_corner_is_searched_there_alone_and_new_text_is_still_read(library, tmp_path):
    def frames():
        for at, corner in enumerate(film((ball, 30), fps=4)):
            page = Image.new("RGB", (1280, 720), "white")
            ImageDraw.Draw(page).text((80, 60), "Tides and the moon", "black", font_size=48)
            page.paste(corner.reduce(2), (1020, 565))
            if at >= 80:
                ImageDraw.Draw(page).text((900, 480), "Questions later", "black", font_size=40)
            yield page

    library.index(write(tmp_path / "a.mp4", frames(), fps=4, size=(1280, 720)), channels="screen")
    assert first(library, "questions later") == ("screen", "Questions later", (20, 30))
    assert first(library, "tides") == ("screen", "Tides and the moon", (0, 30))
