import re
import subprocess
import sys
from pathlib import Path

import pytest

from reelseek.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / name).resolve() if name else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def test_every_setting_is_described():
    assert [name for name in Settings.model_fields if not any(f"`{name}`" in text for text in PAGES.values())] == []


def test_the_python_example_runs(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", PAGES[ROOT / "docs/usage.md"], re.DOTALL)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    assert "reel.mp4" in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).splitlines()[0]
