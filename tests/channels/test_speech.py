import io

import av
import numpy as np
import pytest

from examples.studio import RATE, chart, film, soundtrack, write
from reelseek import Filter, UsageError
from tests.conftest import unavailable

FERRY, WINTER = "The ferry leaves the harbour at seven every morning.", "In winter the crossing takes much longer."


def cue(start_s, end_s, text):
    return f"1\n00:00:{start_s:02},000 --> 00:00:{end_s:02},000\n{text}\n\n"


def transcribed(library, path):
    assert library.index(path, channels="speech").failed == []
    return library.transcript(path)


def start_of(lines, word):
    (start_s,) = [line.start_s for line in lines if word in line.text.lower()]
    return start_s


@pytest.fixture
def talk(tmp_path):
    return write(tmp_path / "talk.mkv", film((chart, 30), fps=1), soundtrack({1: FERRY, 22: WINTER}, 30), fps=1)


def embed_subtitles(path, text, **metadata):
    source = io.BytesIO(path.read_bytes())
    with av.open(source) as video, av.open(io.BytesIO(text.encode()), format="srt") as cues, av.open(path, "w") as out:
        streams = {stream: out.add_stream_from_template(stream) for stream in (*video.streams, *cues.streams)}
        streams[cues.streams[0]].metadata.update(metadata)
        for packet in (packet for packet in (*video.demux(), *cues.demux()) if packet.size):
            packet.stream = streams[packet.stream]
            out.mux(packet)


def test_times_hold_across_silences_and_blocks(library, tmp_path):
    audio = soundtrack({3: FERRY, 12: "Please keep your tickets.", 118: WINTER, 200: "Thank you for listening."}, 210)
    lines = transcribed(library, write(tmp_path / "a.flac", audio=audio))
    starts_s = [start_of(lines, word) for word in ("morning", "tickets", "winter", "listening")]
    assert starts_s == pytest.approx([3, 12, 118, 200], abs=1.2)
    assert library.video(tmp_path / "a.flac").language == "en"


def test_unbroken_speech_longer_than_a_window_is_all_heard(library, tmp_path):
    things = ["garden", "kitchen", "window", "river", "mountain", "table", "market", "island", "forest", "station"]
    text = " ".join(f"Then we walked slowly for a very long time and looked at the {thing}." for thing in things)
    said = " ".join(
        line.text for line in transcribed(library, write(tmp_path / "a.flac", audio=soundtrack({0: text}, 70)))
    )
    assert [said.lower().count(thing) for thing in things] == [1] * 10


def test_quiet_speech_beside_loud_is_heard(library, tmp_path):
    audio = soundtrack({0: FERRY}, 16) + soundtrack({9: WINTER}, 16) / 150
    assert start_of(transcribed(library, write(tmp_path / "a.flac", audio=audio)), "winter") == pytest.approx(
        9, abs=1.5
    )


@pytest.mark.parametrize("level", [0, 0.3], ids=["silence", "tune"])
def test_no_speech_is_invented(library, tmp_path, level):
    clock = np.arange(20 * RATE) / RATE
    assert (
        transcribed(library, write(tmp_path / "a.flac", audio=level * np.sin(clock * 1500 * (1 + clock // 1 % 3))))
        == []
    )


def test_subtitles_that_cover_the_speech_replace_whisper(library, talk):
    talk.with_name("talk.en.srt").write_text(cue(1, 5, "At seven.") + cue(22, 26, "Much longer."))
    assert [line.text for line in transcribed(library, talk)] == ["At seven.", "Much longer."]
    assert library.engine.calls.count("transcribe") == 1  # the first speech, to tell its language
    assert library.video(talk).language == "en"


def test_a_translation_is_searched_but_is_not_the_transcript(library, talk):
    talk.with_name("talk.es.srt").write_text(cue(1, 5, "Sale a las siete.") + cue(22, 26, "Tarda muchísimo."))
    assert start_of(transcribed(library, talk), "winter") == pytest.approx(22, abs=1.2)
    assert library.search("muchísimo").results[0].evidence[0].text == "Tarda muchísimo."
    assert library.video(talk).language == "en"


def test_subtitles_with_the_words_heard_win_whatever_their_label(library, talk):
    talk.with_name("talk.srt").write_text(cue(1, 5, "Um sieben.") + cue(22, 26, "Viel länger."))
    talk.with_name("talk.fr.srt").write_text(cue(1, 5, FERRY) + cue(22, 26, WINTER))
    assert [line.text for line in transcribed(library, talk)] == [FERRY, WINTER]


def test_a_quotation_keeps_to_one_language(library, talk):
    english = cue(1, 3, "The ferry leaves the harbour at seven.") + cue(3, 5, "Tickets are sold on board the ship.")
    german = cue(1, 3, "Die Fähre verlässt den Hafen um sieben.") + cue(3, 5, "Fahrkarten gibt es an Bord des Schiffs.")
    talk.with_name("talk.de.srt").write_text(german + cue(22, 26, "Im Winter dauert es viel länger."))
    talk.with_name("talk.en.srt").write_text(english + cue(22, 26, WINTER))
    assert transcribed(library, talk)[0].text == "The ferry leaves the harbour at seven."
    assert library.ask("When does the ferry leave the harbour?").citations[0].text in (
        "The ferry leaves the harbour at seven. Tickets are sold on board the ship.",
        "Die Fähre verlässt den Hafen um sieben. Fahrkarten gibt es an Bord des Schiffs.",
    )
    summary = library.ask("Summarise it.", video_ids=[library.video(talk).video_id]).answer
    assert "ferry" in summary and "Fähre" not in summary


def test_an_edited_language_is_shown_filtered_on_and_chooses_the_transcript(library, tmp_path):
    path = write(tmp_path / "a.mp4", film((chart, 6), fps=1), fps=1)
    (tmp_path / "a.de.srt").write_text(cue(1, 5, "Um sieben."))
    (tmp_path / "a.en.srt").write_text(cue(1, 5, "At seven."))

    def found_as():
        return [code for code in ("de", "en") if library.search("seven", filter=Filter(language=code)).results]

    assert (transcribed(library, path)[0].text, found_as()) == ("Um sieben.", ["de"])
    assert (library.edit(path, {"language": "en-GB"}).language, found_as()) == ("en", ["en"])
    assert transcribed(library, path)[0].text == "At seven."
    library.edit(path, {"language": None})
    assert (transcribed(library, path)[0].text, found_as()) == ("Um sieben.", ["de"])
    with pytest.raises(UsageError, match="must be a code"):
        library.edit(path, {"language": "Englisch"})


def test_subtitles_work_where_whisper_cannot_be_had(library, talk):
    library.engine.faults["transcribe"] = unavailable
    talk.with_suffix(".srt").write_text(cue(1, 5, "At seven.") + cue(22, 26, "Much longer."))
    assert (len(transcribed(library, talk)), library.video(talk).language) == (2, None)


def test_embedded_subtitles_replace_whisper(library, talk):
    embed_subtitles(talk, cue(1, 5, "If a < b {or} c > d.") + cue(22, 26, r"Open C:\new."), language="eng")
    assert [(line.start_s, line.text) for line in transcribed(library, talk)] == [
        (pytest.approx(1, abs=0.1), "If a < b {or} c > d."),
        (pytest.approx(22, abs=0.1), r"Open C:\new."),
    ]
    assert library.video(talk).language == "en"


def test_whisper_fills_in_what_subtitles_leave_out(library, talk):
    talk.with_suffix(".srt").write_text(cue(1, 5, "As subtitled."))
    first, second = transcribed(library, talk)
    assert first.text == "As subtitled."
    assert "winter" in second.text.lower()


@pytest.mark.parametrize("embedded", [False, True])
def test_a_forced_or_signs_track_does_not_replace_whisper(library, talk, embedded):
    signs = cue(1, 5, "PIER 9") + cue(22, 26, "NO SWIMMING")
    if embedded:
        embed_subtitles(talk, signs, title="Signs & Songs")
    else:
        talk.with_name("talk.en.forced.srt").write_text(signs)
    assert start_of(transcribed(library, talk), "winter") == pytest.approx(22, abs=1.2)


def test_a_second_language_is_searched_but_not_mixed_into_the_transcript(library, talk):
    talk.with_name("talk.srt").write_text(cue(1, 5, "At seven.") + cue(22, 26, "Much longer."))
    talk.with_name("talk.de.srt").write_text(cue(1, 5, "Um sieben.") + cue(22, 26, "Fahrplanwechsel."))
    assert [line.text for line in transcribed(library, talk)] == ["At seven.", "Much longer."]
    assert library.search("Fahrplanwechsel").results[0].start_s == 22
    assert library.video(talk).language == "en"
