import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reelseek import InputError
from reelseek.core.scope import WHOLE_LIBRARY
from reelseek.ingest.manifest import read_manifest
from reelseek.text import tidy

SAME = {
    "clean": 'path,title,tags\nin/a.mp4,"Café, 007",sea;boats\n',
    "semicolons": 'path;title;tags\r\nin/a.mp4;Café, 007;"sea;boats"\r\n',
    "excel hint": "sep=;\nPath;Title;Tags\nin\\a.mp4;Café, 007;sea, boats\n",
    "tabs": "File Name\tTITLE\ttags\nin/a.mp4\tCafé, 007\tsea|boats",
    "title and empty rows": 'My videos,,\n,,\n path , title, tags,,\n\nin/a.mp4, "Café, 007", sea;boats,,\n,,\n',
    "json lines": '{"path": "in/a.mp4", "Title": "Café, 007", "tags": ["sea", "boats"], "note": null}\n\n',
    "json array": '[\n {"file": "in/a.mp4",\n  "title": "Caf\\u00e9, 007", "tags": "sea, boats"}\n]',
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.mp4").touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "manifest.csv").write_bytes(text.encode(encoding))
        rows, problems = read_manifest(tmp_path / "manifest.csv", WHOLE_LIBRARY)
        return rows.get(tmp_path / "in/a.mp4"), problems

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_alike(read, form, encoding):
    assert read(SAME[form], encoding) == ({"title": "Café, 007", "tags": ["sea", "boats"]}, [])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text('aé雪 ,;"|\t\n=0', min_size=1).filter(str.strip), st.sampled_from(",;\t"))
def test_any_title_survives_a_spreadsheet(read, title, delimiter):
    csv.writer(sheet := io.StringIO(), delimiter=delimiter).writerows([["path", "title"], ["in/a.mp4", title]])
    assert read(sheet.getvalue(), "utf-8-sig") == ({"title": tidy(title)}, [])


def test_rows_that_cannot_be_used_are_named_and_the_rest_kept(read):
    assert read("path,title\nin/a.mp4,One\nb.mp4,Two\n,Three\nin/a.mp4,Four\n") == (
        {"title": "One"},
        [
            "line 3 names b.mp4, which does not exist.",
            "line 4 names no file.",
            "line 5 names in/a.mp4 again with other values; the first row is used.",
        ],
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,title\nin/a.mp4,x", "no column names the videos"),
        ("path,title\nin/a.mp4,Fish, chips", "line 2 has more cells"),
        ("path,title,Title\nin/a.mp4,x,y", "two columns are called title"),
        ('path,title\nin/a.mp4,"Fish\nb.mp4,Chips\n', "not valid CSV"),
        ('{"path": "in/a.mp4"}\n{"path": }', "line 2 is not valid JSON"),
    ],
)
def test_an_ambiguous_file_names_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
