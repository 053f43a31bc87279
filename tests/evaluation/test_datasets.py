import json

import pytest

from reelseek import InputError
from reelseek.evaluation.cases import Label
from reelseek.evaluation.datasets import read_dataset
from reelseek.types import Span


def read(folder, text, encoding="utf-8", name="q.csv", **more):
    (folder / name).write_bytes(text.encode(encoding))
    return read_dataset(folder / name, **more)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("query,video,start_s,end_s\nun café,a.mp4,61.5,7.0E+01\n", "utf-8"),
        ("sep=;\r\n Query ;VIDEO;Start;End;;\r\n;;;;;\r\n\r\nun café ;a.mp4;61,5;70;;\r\n;;;;;\r\n", "utf-8-sig"),
        ("Query\tFile\tStart_s\tEnd_s\r\nun café\ta.mp4\t1:01.5\t0:01:10\r\n", "utf-16"),
        ('{"Query": "un cafe\\u0301", "file": "a.mp4", "start_s": 61.5, "end_s": 70}\n\n', "utf-8"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (case,) = read(tmp_path, text, encoding).cases.values()
    assert (case.query, case.labels) == ("un café", {"a.mp4": Label(1, [Span(61.5, 70)])})


def test_msr_vtt_keeps_two_queries_of_the_same_words_apart(tmp_path):
    found = read(tmp_path, "key,vid_key,video_id,sentence\nret0,msr1,video1,a kite\nret1,msr2,video2,a kite\n")
    assert {key: list(case.labels) for key, case in found.cases.items()} == {"ret0": ["video1"], "ret1": ["video2"]}


def test_multivent_is_joined_by_id_and_what_does_not_join_is_reported(tmp_path):
    rows = [(7, "x", 3), ("7", "y", 0), (9, "z", 1)]
    lines = (json.dumps({"query_id": key, "doc_id": name, "relevance": grade}) for key, name, grade in rows)
    (tmp_path / "j.jsonl").write_text("\n".join(lines))
    found = read(tmp_path, 'Query_id,query\n7,"floods, 2019"\n8,a fire\n', judgements=tmp_path / "j.jsonl")
    assert found.cases["7"].labels == {"x": Label(3), "y": Label(0)}
    assert found.problems == [
        "j.jsonl: line 3 judges a query that is not in q.csv.",
        "the query 'a fire' has no right video.",
    ]


def test_avhaystacks_topics_may_share_ids_and_hold_empty_spans(tmp_path):
    (tmp_path / "QA").mkdir()
    row = {
        "id": "1",
        "question": "How?",
        "answer": "1) Mix 2.5 cups. 2) Bake.",
        "timestamps": {"1.txt": [[3, 9], [4, 4]]},
    }
    for topic in ("bread", "cake"):
        (tmp_path / f"QA/{topic}.json").write_text(json.dumps([row], indent=2))
    found = read_dataset(tmp_path)
    assert (list(found.cases), found.problems) == (["bread/1", "cake/1"], ["[4, 4] in 1.txt is no span of time."] * 2)
    assert found.cases["cake/1"].spans == {"1.txt": [Span(3, 9)]}
    assert [step.text for step in found.cases["cake/1"].steps] == ["Mix 2.5 cups.", "Bake."]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no column names the queries"),
        ("query\na kite\n", "no query with a right video"),
        ("query,video\n,a.mp4\n", "line 2 has no query"),
        ("query,video\na kite, red,a.mp4\n", "more cells than the header"),
        ("id,query,video\n1,a,a.mp4\n1,b,b.mp4\n", "line 3 gives the id 1 to a second query"),
        ("query,video,relevance\na,a.mp4,high\n", "no whole number"),
        ("query,video,start,end\na,a.mp4,9,3\n", "two rising times"),
        ('{"query": "a", "timestamps": [1, 2]}', "timestamps should give"),
    ],
)
def test_a_file_that_cannot_be_meant_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"q.csv.*{cause}"):
        read(tmp_path, text)
