"""Translations and captions, which are made from other channels."""

import pytest
from aiohttp import web

from examples.studio import ball, boat, film, night, picture, soundtrack, write
from reelseek import Library, NotFoundError
from reelseek.types import Line
from tests.agents.conftest import subtitled
from tests.conftest import names, real_language_model, run

ENGLISH = {"Der Zug fällt heute aus.": "The train is cancelled today.", "Nehmen Sie den Bus.": "Take the bus."}


def translate(given):
    return {"lines": [{"line": one["line"], "english": ENGLISH.get(one["text"], "So.")} for one in given["lines"]]}


@pytest.fixture
def opened(tmp_path, engine, model):
    model.script["Translations"] = translate
    return lambda **settings: Library(tmp_path / "library", engine=engine, llm_url=model.url, **settings)


def german(folder, lines):
    subtitled(path := folder / "a.mp4", boat, lines)
    path.with_suffix(".srt").replace(path.with_suffix(".de.srt"))
    return path


def test_a_translation_is_kept_beside_the_original_and_follows_it(opened, model, tmp_path):
    path = german(tmp_path, [*ENGLISH, *["Also."] * 30])
    with opened(llm_model="m") as library:
        library.index(path, channels="speech")
        with pytest.raises(NotFoundError, match="has not been translated"):
            library.transcript(path, english=True)
        assert library.index(path, channels="translation").indexed == 1
        assert library.transcript(path)[:1] == [Line(0, 3, "Der Zug fällt heute aus.")]
        assert library.transcript(path, english=True)[1::30] == [Line(4, 7, "Take the bus."), Line(124, 127, "So.")]
        assert library.search("cancelled", channels="translation").confident
        assert (library.video(path).language, library.index(path, channels="translation").unchanged) == ("de", 1)
        path.with_suffix(".de.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nNehmen Sie den Bus.\n")
        library.index(path, channels="translation")
    assert (
        run("transcript", path, "--english", "--library", tmp_path / "library").stdout == "00:01-00:02  Take the bus.\n"
    )


@pytest.mark.parametrize("reply", [{"lines": [{"line": 2, "english": "x"}]}, "{", web.Response(status=400)])
def test_a_model_that_fails_or_skips_lines_costs_only_the_translation(opened, model, tmp_path, reply):
    model.script["Translations"] = lambda given: reply
    with opened(llm_model="m") as library:
        (failure,) = library.index(path := german(tmp_path, list(ENGLISH)), channels="translation").failed
        assert "the language model failed" in failure.reason
        assert library.video(path).channels == {"speech": "done", "translation": "failed"}


def test_english_is_not_translated(opened, model, footage):
    with opened(llm_model="m") as library:
        library.index(path := footage / "talks/v4.flac", channels="translation")
        assert library.transcript(path, english=True) == library.transcript(path) != []
    assert model.calls == []


def test_whisper_translates_where_no_language_model_is_named(library, tmp_path):
    """The tests' voice speaks only English, so subtitles and a stated language stand for the original."""
    path = write(tmp_path / "a.flac", audio=soundtrack({0.5: "The train is cancelled today."}, 4))
    path.with_suffix(".de.srt").write_text("1\n00:00:00,000 --> 00:00:04,000\nDer Zug fällt heute aus.\n")
    (manifest := tmp_path / "languages.csv").write_text("path,language\na.flac,de\n")
    assert library.index(path, manifest=manifest, channels="translation").failed == []
    assert library.transcript(path)[0].text == "Der Zug fällt heute aus."
    assert "train" in library.transcript(path, english=True)[0].text


@pytest.mark.parametrize(
    ("whisper", "cause"), [("whisper-large-v3-turbo", "cannot translate"), ("any", "hears nothing")]
)
def test_what_whisper_cannot_translate_is_refused(opened, tmp_path, whisper, cause):
    with opened(speech_model=whisper) as library:
        assert cause in library.index(german(tmp_path, list(ENGLISH)), channels="translation").failed[0].reason


def test_scenes_are_captioned_only_where_there_is_no_description(opened, model, tmp_path):
    captions = iter(["A yacht crosses the bay.", "Stars over a field."])
    model.script["text"] = lambda given: next(captions)
    write(tmp_path / "videos/a.mp4", film((boat, 9), (night, 8)))
    write(tmp_path / "videos/b.mp4", film((ball, 4)), tags={"comment": "Practice in the gym."})
    with opened(llm_caption_model="eyes") as library:
        assert library.index(tmp_path / "videos", channels="caption").failed == []
        spans = [(hit.start_s, hit.end_s) for q in ("yacht", "stars") for hit in library.search(q, top_k=1).results]
    assert sorted(spans) == [pytest.approx((0, 9), abs=0.3), pytest.approx((9, 17), abs=0.3)]
    assert [(call["body"]["model"], call["content"][0]["type"]) for call in model.calls] == [("eyes", "image_url")] * 2


def test_captions_with_no_model_name_the_setting(library, footage):
    assert "REELSEEK_LLM_CAPTION_MODEL" in library.index(footage / "v1.mp4", channels="caption").failed[0].reason


def test_a_real_vision_model_writes_a_caption_that_is_found(tmp_path, engine):
    write(tmp_path / "videos/a.mp4", [picture(boat)] * 3, fps=1)
    with (
        real_language_model("HuggingFaceTB/SmolVLM-256M-Instruct", tmp_path / "log") as settings,
        Library(tmp_path / "library", engine=engine, **settings) as library,
    ):
        assert library.index(tmp_path / "videos", channels="caption").failed == []
        found = library.search("a boat", channels="caption")
    assert (names(found), found.confident) == (["a.mp4"], True)
