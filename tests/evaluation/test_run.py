import copy
import json

import ir_measures
import pytest

from reelseek import Library, ModelError, UsageError
from reelseek.evaluation.cases import Case, Label
from reelseek.evaluation.naming import Names
from reelseek.evaluation.run import evaluate
from tests.conftest import Counting, run, unavailable

QUERIES = """id,query,video,start,end,kind
1,a red ball,V1.MP4,7,12,seen
2,a snowman,v3,,,seen
3,a new bakery,C:\\old\\talks\\v2.mp4,,,said
4,a volcano,gone.mp4,,,seen
"""


@pytest.fixture
def queries(tmp_path):
    (tmp_path / "q.csv").write_text(QUERIES)
    return tmp_path / "q.csv"


def test_the_command_counts_unknown_videos_as_misses_and_writes_a_run_that_trec_tools_read(indexed, queries, tmp_path):
    done = run("evaluate", queries, "--library", indexed.settings.library, "--run", tmp_path / "run", "--json")
    found = json.loads(done.stdout)
    assert (found["unknown_videos"], "1 labels name no video" in done.stderr) == (["gone.mp4"], True)
    recalls = {row["name"]: row["figures"]["R@1"]["value"] for row in found["rows"]}
    assert recalls == pytest.approx({"all": 0.75, "seen queries": 2 / 3, "said queries": 1}, abs=1e-3)
    assert found["rows"][0]["figures"]["moment IoU"]["value"] > 0.8
    ranked = ir_measures.read_trec_run(str(tmp_path / "run"))
    assert ir_measures.calc_aggregate([ir_measures.RR], {"1": {"V1.MP4": 1}, "2": {"v3": 1}}, ranked) == {
        ir_measures.RR: 1
    }
    assert run("evaluate", queries, "--library", indexed.settings.library, "--run", queries).returncode == 2
    assert queries.read_text() == QUERIES


def test_an_ablation_shows_what_each_part_is_worth_and_leaves_the_library_alone(indexed, queries, engine, model):
    before = indexed.search("a red ball")
    with Library(indexed.settings.library, engine=engine, llm_url=model.url, llm_model="m") as library:
        rows = {row.name: row for row in evaluate(library, queries, ablate=True, frames=[10]).rows}
    assert rows["without speech"].change.value < 0 == rows["reranked"].change.value
    assert rows["visual alone, a frame in 10 s"].figures["R@1"].value >= 0.25
    assert {"visual x0.5", "description alone"} <= rows.keys()
    assert indexed.search("a red ball") == before


def test_answers_are_scored_and_leave_no_thread(indexed, tmp_path):
    answer = "Next spring we will open a bakery near the station."
    steps = [{"text": answer, "timestamps": {"v2": [[8, 11.5]]}}, "Feed the parrot twice a day."]
    row = {"question": "Where will the bakery open?", "steps": steps, "timestamps": {"v2.txt": [[8, 11.5]]}}
    (tmp_path / "q.jsonl").write_text(json.dumps(row))
    threads, found = indexed.threads(), evaluate(indexed, tmp_path / "q.jsonl", answers=True)
    values = {name: figure.value for name, figure in found.answers.items()}
    assert (values["cited recall"], values["STEM missing"], values["STEM wrong videos"]) == (1, 0.5, 0)
    assert values["MTGS"] > 0.6 and 20 < found.bleu < 80
    assert indexed.threads() == threads


def test_a_model_that_is_away_gives_no_figures(indexed, engine, queries):
    with Library(indexed.settings.library, engine=Counting(engine)) as library, pytest.raises(ModelError):
        library.engine.faults["embed_query"] = unavailable
        evaluate(library, queries)


def test_labels_for_another_library_are_refused(library, queries):
    with pytest.raises(UsageError, match="none of the labelled videos"):
        evaluate(library, queries)


def test_a_name_that_fits_two_videos_is_unknown_unless_a_folder_tells_them_apart(indexed, tmp_path):
    video = indexed.videos().videos[0]
    names = Names(
        [copy.replace(video, video_id=topic, paths=[f"/v/{topic}/1.mp4"]) for topic in ("jam", "tea")], tmp_path
    )
    assert list(names.resolved(Case("", "", {"1.txt": Label()}, folder="tea")).labels) == ["tea"]
    assert list(names.resolved(Case("", "", {"1.mp4": Label(), "jam/1": Label()})).labels) == ["1.mp4", "jam"]
    assert names.unknown == ["1.mp4"]
