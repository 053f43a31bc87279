"""Training a tiny Qwen2-VL from random weights."""

import itertools
import json
import os
import random
import signal
import subprocess
import time

import pytest
import torch
from PIL import Image, ImageDraw

from benchmarks import random_qwen
from examples.studio import write
from reelseek import Library
from reelseek.evaluation.run import evaluate
from reelseek_export.contrast import info_nce
from reelseek_export.qwen import load
from tests.conftest import COMMAND, run

KINDS = list(itertools.product(("red", "green", "blue", "yellow", "orange"), ("black", "white")))


def frames(colour, ground, chance):
    x, y, step = chance.uniform(18, 38), chance.uniform(18, 38), chance.uniform(-3, 3)
    for at in range(2):
        ImageDraw.Draw(image := Image.new("RGB", (56, 56), ground)).circle(
            (x + step * at, y), chance.uniform(16, 22), colour
        )
        yield image


def clips(folder, each, seed):
    chance, rows = random.Random(seed), ["video;caption"]
    for number, (colour, ground) in enumerate(KINDS * each):
        write(folder / f"{number}.mp4", frames(colour, ground, chance), fps=1, size=(56, 56))
        rows.append(f"{number}.mp4;a {colour} ball on {ground}")
    (folder / "pairs.csv").write_text("\n".join(rows))
    return folder / "pairs.csv"


@pytest.fixture
def base(tmp_path):
    (random_qwen.save_tiny(tmp_path / "base") / "reelseek.toml").write_text('like = "varco"\nimage_side = 56')
    return tmp_path / "base"


def test_train_merge_export_reindex_and_search_run_as_one_chain(base, tmp_path, monkeypatch):
    monkeypatch.setenv("REELSEEK_MODEL_CACHE", str(tmp_path / "cache"))
    pairs, unseen = clips(tmp_path / "train", 8, seed=0), clips(tmp_path / "unseen", 1, seed=1)
    (tmp_path / "train/0.mp4").write_bytes(b"broken")
    words = ["export", "finetune", pairs, "--model", base, "--out", tmp_path / "tuned", "--json", "--frames", "2"]
    words += ["--epochs", "40", "--batch-size", "16", "--learning-rate", "1e-3", "--save-steps", "20"]
    with subprocess.Popen([COMMAND, *words], start_new_session=True) as first:
        while not list(tmp_path.glob("tuned/checkpoints/checkpoint-40")):
            assert first.poll() is None
            time.sleep(0.05)
        os.killpg(first.pid, signal.SIGKILL)
    trained = json.loads(run(*words).stdout)
    assert (trained["resumed"], trained["pairs"], trained["steps"], len(trained["failed"])) == (True, 79, 200, 1)

    merging = "--finetuned", tmp_path / "tuned", "--retrieval", base, "--base", base, "--out", tmp_path / "merged"
    assert run("export", "merge", *merging).returncode == 0
    assert run("export", "repository", tmp_path / "models", "--model", tmp_path / "merged").returncode == 0
    with Library(tmp_path / "library", visual_model=str(base)) as library:
        library.index(unseen.parent, channels="visual")
        before = evaluate(library, unseen).rows[0].figures["R@1"].value
        assert run("reindex", "--visual-model", tmp_path / "merged", "--library", tmp_path / "library").returncode == 0
        assert (before <= 0.3, evaluate(library, unseen).rows[0].figures["R@1"].value >= 0.9) == (True, True)


def test_lora_learns_from_preferences_in_two_processes(base, tmp_path):
    rows, chance = [], random.Random(0)
    for number, (colour, ground) in enumerate(KINDS):
        (tmp_path / f"v{number}").mkdir()
        for at, image in enumerate(frames(colour, ground, chance)):
            image.save(tmp_path / f"v{number}/c01_000{at}.jpeg")
        rows.append({"video": f"v{number}", "prompt": "<video>\nWhat colour?", "chosen": colour, "rejected": ground})
    (tmp_path / "dpo.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = "--lora", 4, "--processes", 2, "--batch-size", 3, "--learning-rate", 0.01, "--json"
    done = run("export", "finetune", tmp_path / "dpo.jsonl", "--model", base, "--out", tmp_path / "tuned", *options)
    assert (done.returncode, done.stdout and json.loads(done.stdout)["steps"]) == (0, 4), done.stderr
    old, new = (load(folder, torch.bfloat16).state_dict() for folder in (base, tmp_path / "tuned"))
    changed = {key for key in old if not torch.equal(old[key], new[key])}
    assert "language_model.layers.0.mlp.up_proj.weight" in changed
    assert not any("norm" in key or "embed_tokens" in key for key in changed)


def test_the_loss_counts_hard_negatives_but_no_text_that_is_right_for_the_video():
    chance = torch.Generator().manual_seed(0)
    videos, texts = torch.randn(3, 4, generator=chance), torch.randn(3, 2, 4, generator=chance)
    # The first and the last have the same text. Only the second has a hard negative.
    names = torch.tensor([[1, 7, 0], [2, 8, 9], [3, 7, 0]])
    rivals = [[(0, 0), (1, 0), (1, 1)], [(1, 0), (0, 0), (2, 0), (1, 1)], [(2, 0), (1, 0), (1, 1)]]
    losses = [
        -torch.stack([video @ texts[at] / 0.5 for at in row]).log_softmax(0)[0]
        for video, row in zip(videos, rivals, strict=True)
    ]
    assert info_nce(videos, texts, names, 0.5, both_ways=False) == pytest.approx(sum(losses) / 3)
