"""The commands that make a new encoder. Each runs in a process of its own, which alone imports torch."""

import json
import math
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from reelseek.cli.options import Folder, Json
from reelseek.cli.output import say, say_json, short, warn
from reelseek.errors import ModelError, UsageError

Out = Annotated[Path, Option(metavar="DIR", resolve_path=True, file_okay=False, help="A new folder for the model.")]


def finetune(
    data: Annotated[Path, Argument(exists=True, dir_okay=False, help="Videos with texts, or ShareGPTVideo's file.")],
    model: Annotated[str, Option(metavar="NAME", help="The Qwen-VL checkpoint to start from.")],
    out: Out,
    videos: Annotated[Path | None, Option(exists=True, file_okay=False, help="Default: the folder of DATA.")] = None,
    lora: Annotated[int, Option(min=0, metavar="RANK", help="Train adapters of this rank. 0 trains every weight.")] = 0,
    frames: Annotated[int, Option(min=1, help="Even frames from each video.")] = 8,
    epochs: Annotated[float, Option(min=0.001)] = 2,
    batch_size: Annotated[int, Option(min=2, help="Videos for each GPU in a step.")] = 8,
    learning_rate: Annotated[float | None, Option(min=0, help="Default: 1e-5, or 1e-4 with --lora.")] = None,
    temperature: Annotated[float, Option(min=0.001)] = 0.05,
    save_steps: Annotated[int, Option(min=1, help="Steps between checkpoints.")] = 200,
    processes: Annotated[int | None, Option(min=1, help="Default: one for each GPU.")] = None,
    seed: int = 0,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Train an encoder on videos and their texts. Run it again to go on from its last checkpoint."""
    if not (find_spec("peft") and find_spec("accelerate")):
        raise UsageError("training needs Reelseek's `train` extra: pip install 'reelseek[train]'")
    several = ["--num_processes", str(processes), *(["--multi_gpu"] if processes > 1 else [])] if processes else []
    done = _ask(
        ["accelerate.commands.launch", "--quiet", *several, "--module", "reelseek_export.finetune"],
        model=model,
        data=str(data),
        videos=str(videos or data.parent),
        out=str(out),
        save_steps=save_steps,
        lora=lora,
        frames=frames,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate or (1e-4 if lora else 1e-5),
        temperature=temperature,
        seed=seed,
    )
    for failure in done["failed"]:
        warn(f"{short(failure['path'])}: {failure['reason']}")
    say_json(done) if as_json else say(f"Trained on {done['pairs']} pairs for {done['steps']} steps, into {out}")
    raise Exit(1 if done["failed"] else 0)


def merge(
    finetuned: Annotated[str, Option(metavar="NAME", help="The checkpoint that was trained on videos.")],
    retrieval: Annotated[
        str, Option(metavar="NAME", help="An embedder that was made from the same base, such as GME.")
    ],
    base: Annotated[str, Option(metavar="NAME", help="The checkpoint that both were made from.")],
    out: Out,
    scale: float = 1,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Write FINETUNED + SCALE x (RETRIEVAL - BASE)."""
    if not math.isfinite(scale):
        raise UsageError(f"--scale is {scale}; it must be a number.")
    done = _ask(
        ["reelseek_export.merge"], finetuned=finetuned, retrieval=retrieval, base=base, out=str(out), scale=scale
    )
    say_json(done) if as_json else say(f"Merged {done['tensors']} tensors into {out}")


def _ask(module: list[str], **options: object) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", *module, str(reply := Path(scratch, "reply.json")), json.dumps(options)]
        environment = os.environ | {"PYTHONSAFEPATH": "1"}  # no file in the working directory may shadow a module
        status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=2, env=environment, check=False).returncode
        if not reply.exists():
            raise ModelError(f"it ended with status {status}. Check what it printed above, free memory and disk space.")
        outcome = json.loads(reply.read_bytes())
    if "error" in outcome:
        raise ModelError(outcome["error"])
    return outcome["result"]
