"""Sounds other than speech."""

import numpy as np
import pytest

from examples.studio import RATE, applause, boat, film, siren, soundtrack, write
from reelseek import Library
from reelseek.settings import Settings
from tests.conftest import names, run


def test_a_sound_is_found_at_its_time_with_the_default_channels(tmp_path, engine):
    audio = np.concatenate([np.zeros(11 * RATE), siren(8), np.zeros(12 * RATE), applause(9)])
    write(tmp_path / "videos/a.mp4", film((boat, 40), fps=2), audio, fps=2)
    write(tmp_path / "videos/b.mp4", film((boat, 3)))
    with Library(tmp_path / "library", engine=engine, channels=Settings.model_fields["channels"].default) as library:
        assert library.index(tmp_path / "videos").failed == []
        for query, span in {"a siren": (10, 20), "applause": (30, 40)}.items():
            found = library.search(query)
            best = found.results[0]
            assert (names(found)[0], best.evidence[0].channel, found.confident) == ("a.mp4", "sound", True)
            assert (best.start_s, best.end_s) == pytest.approx(span, abs=0.5)
        for query in ("a cat meows", "the annual budget", "qzxv wrtpk"):
            assert not library.search(query, channels="sound").confident
    assert "sound: the sound at 00:10-00:20" in run("search", "a siren", "--library", tmp_path / "library").stdout


def test_speech_and_silence_get_no_vector_and_cost_a_search_nothing(library, tmp_path):
    said = "The doctor told him to drink more water, and to rest until the end of the week."
    write(tmp_path / "videos/talk.flac", audio=soundtrack({0: said}, 15))
    write(tmp_path / "videos/click.wav", audio=siren(0.05))
    assert library.index(tmp_path / "videos", channels="sound").indexed == 2
    assert library.search("a woman speaks").results == []
    assert not {"embed_sounds", "embed_query"} & set(library.engine.calls)


def test_a_model_of_another_kind_is_refused(tmp_path, engine):
    with Library(tmp_path, engine=engine, sound_model="google/siglip2-base-patch16-224") as library:
        (failure,) = library.index(write(tmp_path / "a.wav", audio=siren(2)), channels="sound").failed
    assert "cannot embed what the sound channel finds" in failure.reason
