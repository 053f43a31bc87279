import re
import subprocess
import sys
from pathlib import Path


def test_the_tiny_run_prints_every_row():
    script = Path(__file__).parents[2] / "benchmarks/gpu.py"
    table = subprocess.run([sys.executable, script, "--tiny"], capture_output=True, text=True, check=True).stdout
    assert len(re.findall(r"\| \d+\.\d\dx: ", table)) == 3 and table.count("x real time") == 4
    assert float(re.search(r"least cosine.*\| ([\d.]+) \|", table)[1]) > 0.99
