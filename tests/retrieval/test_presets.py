"""The papers' methods."""

import numpy as np
import pytest

from examples.studio import applause, ball, boat, film, night, picture, siren, write
from reelseek import Library
from reelseek.retrieval.calibration import TEXT_TO_FRAMES
from tests.channels.test_derived import ENGLISH, german, translate
from tests.conftest import names


def odds(scored):
    return np.log(scored.score / (1 - scored.score))


def test_v_agent_scores_the_mean_of_two_cosines_and_reranks(tmp_path, model, rival):
    encoder = rival["visual_model"]
    videos = tmp_path / "videos"
    german(videos, list(ENGLISH) * 4)
    write(videos / "b.mp4", film((night, 4), (ball, 4)), tags={"title": "Nehmen Sie den Bus."})
    model.script |= {"Translations": translate, "Ranking": lambda given: {"videos": [{"video": 2, "summary": "It."}]}}
    settings = {"preset": "v-agent", "channels": "visual,document", "llm_url": model.url, "llm_model": "m"}
    with Library(tmp_path / "library", **rival, **settings) as library:
        engine, shown = library.engine, {}
        embed = engine.embed_footage

        def watched(name, frames, times_s, window):
            shown[round(times_s[-1])] = np.diff(times_s), (answer := embed(name, frames, times_s, window))[1]
            return answer

        engine.embed_footage = watched
        assert library.index(videos).failed == []
        plain = library.search("a train", rerank=False)
        assert names(library.search("a train")) == names(plain)[::-1]
        query, scale = engine.embed_query(encoder, "a train"), TEXT_TO_FRAMES["qwen2-vl"]
        documents = {"a.mp4": " ".join(list(ENGLISH.values()) * 4), "b.mp4": "Take the bus."}
        for hit, name in zip(plain.results, names(plain), strict=True):
            gaps_s, (seen,) = shown[32 if name == "a.mp4" else 8]
            (said,) = engine.embed_passages(encoder, [documents[name]])
            assert (len(gaps_s), np.ptp(gaps_s)) == (47, pytest.approx(0, abs=0.51))
            assert odds(hit) == pytest.approx(scale.odds(0.5 * seen @ query + 0.5 * said @ query), abs=0.02)


def test_av_rag_scores_the_mean_of_media_and_caption(tmp_path, engine, model):
    model.script["text"] = lambda given: "A drawing."
    for name, audio in {"a": siren(5), "b": applause(5), "c": None}.items():
        write(tmp_path / f"videos/{name}.mp4", [picture(boat)] * 5, audio, fps=1)
    settings = {"preset": "av-rag", "channels": "visual,sound,caption", "llm_url": model.url, "llm_model": "m"}
    with Library(tmp_path / "library", engine=engine, **settings) as library:
        assert library.index(tmp_path / "videos").failed == []
        found = library.search("a boat, and a crowd clapping")
        weighed = library.search("a boat, and a crowd clapping", weights={"caption": 3}).results[0]
    assert names(found).index("b.mp4") < names(found).index("a.mp4")
    for hit in found.results:
        parts = {one.channel: odds(one) for one in hit.evidence}
        caption = parts.pop("caption")
        assert parts.keys() == ({"visual"} if hit.path.endswith("c.mp4") else {"visual", "sound"})
        assert odds(hit) == pytest.approx((np.mean(list(parts.values())) + caption) / 2, abs=0.01)
        if hit.video_id == weighed.video_id:
            assert odds(weighed) == pytest.approx((np.mean(list(parts.values())) + 3 * caption) / 4, abs=0.01)


def test_a_video_that_one_channel_proposes_is_scored_in_the_other(tmp_path, engine, footage, monkeypatch):
    monkeypatch.setattr("reelseek.retrieval.passages.shortlist", lambda nearest, query, budget: nearest(1)[0].tolist())
    with Library(tmp_path, engine=engine, fusion="mean") as library:
        library.index(*footage.glob("*.mp4"), channels="visual,description")
        found = library.search("a snowman")
    assert [len(hit.evidence) for hit in found.results if hit.title == "Oslo diary"] == [2]
