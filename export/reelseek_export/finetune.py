"""Training a Qwen-VL checkpoint to retrieve videos, as V-Agent does. Each of accelerate's processes runs this."""

import copy
import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer

from reelseek.types import Encoder
from reelseek_export.checkpoint import ExportError, fetch
from reelseek_export.command import answer
from reelseek_export.contrast import Objective
from reelseek_export.pairs import read_pairs
from reelseek_export.qwen import load, recipe_of
from reelseek_inference.qwen.patches import GEOMETRIES, MERGE
from reelseek_inference.qwen.prompts import Prompter
from reelseek_inference.runtimes import has_gpu

_WORK = "checkpoints"
_WINDOW = 4


def finetune(model: str, data: str, videos: str, out: str, save_steps: int, **how: Any) -> dict[str, object]:
    """`how` has lora, frames, epochs, batch_size, learning_rate, temperature and seed."""
    checkpoint, work = fetch(model), Path(out, _WORK)
    kind = json.loads((checkpoint / "config.json").read_bytes()).get("model_type")
    recipe = recipe_of(model, checkpoint, kind, "varco")
    recipe = copy.replace(recipe, window=recipe.window if recipe.window > 1 else _WINDOW)  # it learns clips, not frames
    encoder = Encoder(model, kind, "", 0, recipe.image_side, GEOMETRIES[kind].patch * MERGE)
    pairs, failed = read_pairs(Path(data), Path(videos), encoder)
    if len(pairs) < 2:
        cause = f" {failed[0]['path']}: {failed[0]['reason']}" if failed else ""
        raise ExportError(f"{data} gives fewer than two pairs to train on.{cause}")
    arguments = _arguments(work, save_steps, how)
    with arguments.main_process_first(local=False):
        resumed = _take_up(work, hashlib.sha256(repr((model, pairs, how, arguments.world_size)).encode()).hexdigest())

    transformers.set_seed(how["seed"])
    # Small steps vanish in bf16, so the weights that are trained are in float32.
    plain = load(checkpoint, torch.bfloat16 if how["lora"] and has_gpu() else torch.float32)
    adapters = (
        LoraConfig(r=how["lora"], lora_alpha=2 * how["lora"], target_modules="all-linear") if how["lora"] else None
    )
    trained = get_peft_model(plain, adapters) if adapters else plain
    prompter = Prompter(Tokenizer.from_file(str(checkpoint / "tokenizer.json")), recipe, kind)
    # A search goes from text to video. An answer alone does not tell which question it belongs to.
    objective = Objective(
        prompter, encoder, how["frames"], how["temperature"], not any(pair.question for pair in pairs)
    )

    class Trainer(transformers.Trainer):  # type: ignore[misc]
        def compute_loss(self, model: Any, inputs: dict[str, Any], *_: object, **__: object) -> torch.Tensor:
            return objective.loss(model, plain, inputs)

    trainer = Trainer(trained, arguments, objective.collate, pairs)
    done = trainer.train(resumed)
    trainer.accelerator.wait_for_everyone()
    if trainer.is_world_process_zero():
        if not all(weights.isfinite().all() for weights in trained.parameters()):
            raise ExportError("training diverged. Give a lower --learning-rate, and a new folder.")
        shutil.copyfile(checkpoint / "tokenizer.json", Path(out, "tokenizer.json"))
        recipe.write(Path(out))
        (trained.merge_and_unload() if adapters else plain).to(torch.bfloat16).save_pretrained(
            out, max_shard_size="4GB"
        )
        shutil.rmtree(work)
    return {"model": out, "pairs": len(pairs), "steps": done.global_step, "resumed": bool(resumed), "failed": failed}


def _arguments(work: Path, save_steps: int, how: dict[str, Any]) -> Any:
    return transformers.TrainingArguments(
        str(work),
        num_train_epochs=how["epochs"],
        per_device_train_batch_size=how["batch_size"],
        learning_rate=how["learning_rate"],
        seed=how["seed"],
        lr_scheduler_type="cosine",
        warmup_steps=0.05,
        save_steps=save_steps,
        save_total_limit=2,
        use_cpu=not has_gpu(),
        bf16=has_gpu(),
        activation_checkpointing=has_gpu(),
        activation_checkpointing_kwargs={"use_reentrant": False},
        dataloader_num_workers=min((os.cpu_count() or 1) // 4, 8),
        ddp_broadcast_buffers=False,
        ddp_find_unused_parameters=False,
        remove_unused_columns=False,
        logging_steps=0.05,
        report_to="none",
    )


def _take_up(work: Path, run: str) -> str | None:
    """The last whole checkpoint of this same run, if it was begun."""
    mark = work / "run.txt"
    if not mark.exists():
        if any(path != work for path in work.parent.glob("*")):
            raise ExportError(f"{work.parent} is not empty. Name a new folder.")
        work.mkdir(parents=True, exist_ok=True)
        mark.write_text(run, encoding="ascii")
    if mark.read_text(encoding="ascii") != run:
        raise ExportError(
            f"{work.parent} holds an unfinished run with other data or options. Repeat those, or name a new folder."
        )
    states = (
        state for state in work.glob("checkpoint-*/trainer_state.json") if state.read_bytes().rstrip().endswith(b"}")
    )
    return max((str(state.parent) for state in states), key=lambda name: int(name.rpartition("-")[2]), default=None)


if __name__ == "__main__":
    answer(finetune)
