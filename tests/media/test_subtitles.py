import html

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as some

from reelseek import InputError
from reelseek.media.subtitles import sidecar_track
from reelseek.types import Line

SRT = "1\n00:00:01,000 --> 00:00:02,500\nFish & chips,\nplease.\n\n2\n00:01:03,000 --> 00:01:04,000\nIs 2 < 3?\n"
VTT = "WEBVTT\n\n00:01.000 --> 00:02.500\nFish &amp; chips,\nplease.\n\n01:03.000 --> 01:04.000\nIs 2 &lt; 3?\n"
ASS = r"""[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:01:03.00,0:01:04.00,Default,,0,0,0,,Is 2 < 3?
Dialogue: 0,0:00:00.00,0:00:09.00,Default,,0,0,0,,{\p1}m 0 0 l 100 0 100 100
Comment: 0,0:00:05.00,0:00:06.00,Default,,0,0,0,,not shown
Dialogue: 0,0:00:01.00,0:00:02.50,Default,,0,0,0,,{\i1}Fish & chips,{\i0}\Nplease.
"""
SAME = {
    "srt": SRT,
    "windows line ends": SRT.replace("\n", "\r\n"),
    "old mac line ends": SRT.replace("\n", "\r"),
    "no numbers": SRT.replace("1\n00", "00").replace("2\n00", "00"),
    "padded and joined": SRT.replace("please.", "please.\0").replace("\n2\n", "\n\ufeff2\n"),
    "no blank line": SRT.replace("\n\n", "\n"),
    "stray spaces": "\n\n" + SRT.replace("\n", " \n  "),
    "loose times": SRT.replace("00:00:02,500", "0:0:2.5").replace(" --> 00:01", "->00:01"),
    "styled": SRT.replace("Fish", '{\\an8}<font color="red"><i>Fish</i></font>'),
    "vtt": VTT,
    "vtt voices": VTT.replace("Fish", "<v Cook><c.loud>Fish</c>").replace("02.500", "02.500 align:start line:0%"),
    "vtt blocks": VTT.replace("\n\n00", "\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nintro\n00").replace(
        "\n\n01:03", "\n\nNOTE check\nthis\n\nNOTE\nand this\n\nsecond cue\n01:03"
    ),
    "ass": ASS,
}


def read(tmp_path, text, encoding="utf-8", labels=()):
    (tmp_path / "a.srt").write_bytes(text.encode(encoding))
    return sidecar_track(tmp_path / "a.srt", labels)


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_alike(tmp_path, form):
    assert read(tmp_path, SAME[form]).lines == [Line(1, 2.5, "Fish & chips, please."), Line(63, 64, "Is 2 < 3?")]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8-sig", "Où est la gare ?"),
        ("utf-16", "Où est la gare ?"),
        ("utf-32", "Où est la gare ?"),
        ("gb18030", "今天我们来学习怎么做一个简单的家常菜，首先要准备好需要的材料和工具。"),
        ("cp949", "오늘은 날씨가 좋아서 친구들과 함께 공원에 가서 산책을 하기로 했습니다."),
        ("cp1251", "Сегодня мы поговорим о том, как правильно готовить этот простой и вкусный суп."),
    ],
)
def test_encodings(tmp_path, encoding, text):
    assert read(tmp_path, f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n", encoding).lines == [Line(1, 2, text)]


def test_rolling_captions_appear_once(tmp_path):
    text = (
        "WEBVTT\n\n00:00.000 --> 00:02.000\n \nwe<00:00:00.500><c> set</c><00:00:01.000><c> sail</c>\n\n"
        "00:02.000 --> 00:02.010\nwe set sail\n \n\n"
        "00:02.010 --> 00:04.000\nwe set sail\nat<00:00:03.000><c> dawn</c>\n"
    )
    assert read(tmp_path, text).lines == [Line(0, 2, "we set sail"), Line(2.01, 4, "at dawn")]


def test_words_said_again_after_a_pause_are_kept(tmp_path):
    text = "1\n00:00:01,000 --> 00:00:02,000\nNo.\n\n2\n00:00:03,000 --> 00:00:04,000\nNo.\n"
    assert len(read(tmp_path, text).lines) == 2


def test_labels_give_language_and_kind(tmp_path):
    tracks = [read(tmp_path, SRT, labels=labels) for labels in ([], ["pt-br"], ["eng", "forced"], ["sdh", "de"])]
    assert [(t.language, t.partial) for t in tracks] == [(None, False), ("pt", False), ("en", True), ("de", False)]


@pytest.mark.parametrize("text", ["", "WEBVTT\n"])
def test_an_empty_file_has_no_lines(tmp_path, text):
    assert read(tmp_path, text).lines == []


@pytest.mark.parametrize(
    ("text", "cause"), [("<html>Not found</html>", "no timed subtitles"), (SRT.replace("01:04", "01:x4"), "01:x4")]
)
def test_a_wrong_file_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


PIECES = [
    "a",
    "b",
    "c",
    "<",
    ">",
    "->",
    "-->",
    "<=",
    "{",
    "}",
    "{x}",
    "\\",
    "\\n",
    "\\N",
    r"C:\new",
    "&",
    "R&D",
    "&copy",
]
PIECES += ["9:00", "10:30", "1", "<div>", "<3", "a<b", "x>y", "List<String>", "NOTE", "WEBVTT", "%s", "[x]", "Ünï"]
WORDS = some.lists(some.sampled_from(PIECES), min_size=1, max_size=8).map(" ".join)


@given(some.lists(WORDS, min_size=1, max_size=4), some.booleans())
@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_what_people_write_is_never_taken_for_syntax(tmp_path, texts, is_vtt):
    if is_vtt:
        cues = (f"00:{at}0.000 --> 00:{at}5.000\n{html.escape(text)}\n\n" for at, text in enumerate(texts))
    else:
        cues = (f"{at + 1}\n00:00:{at}0,000 --> 00:00:{at}5,000\n{text}\n\n" for at, text in enumerate(texts))
    lines = read(tmp_path, "WEBVTT\n\n" * is_vtt + "".join(cues)).lines
    assert lines == [Line(10 * at, 10 * at + 5, text) for at, text in enumerate(texts)]


@pytest.mark.parametrize("row", ["9:00 -> 10:30", "9:00 --> 10:30 is the workshop", "if a <b and c> d", "42"])
@pytest.mark.parametrize("place", [0, 1])
def test_a_row_that_looks_like_a_timing_or_a_tag_is_text(tmp_path, row, place):
    rows = ["Next:"]
    rows.insert(place, row)
    lines = read(tmp_path, SRT.replace("Fish & chips,\nplease.", "\n".join(rows))).lines
    assert [line.text for line in lines] == [" ".join(rows), "Is 2 < 3?"]


def test_ass_keeps_what_is_not_its_markup(tmp_path):
    text = ASS.replace("Is 2 < 3?", r"a < b, \{c\} > d{a comment}")
    assert read(tmp_path, text).lines[1].text == "a < b, {c} > d"
