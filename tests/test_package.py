import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_that_the_product_reads(wheel):
    homes = {"orchestrator": "", "inference": "", "export": "", "model_repository": "reelseek/engine/model_repository"}
    wanted = {
        Path(home, path.relative_to(ROOT / folder)).as_posix()
        for folder, home in homes.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert "reelseek/web/index.html" in wanted
    assert wanted - set(zipfile.ZipFile(wheel).namelist()) == set()
