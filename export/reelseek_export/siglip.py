"""SigLIP2's two towers, and its vectors for the reference captions."""

import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import normalize
from transformers import AutoTokenizer, SiglipTextModel, SiglipVisionModel

from reelseek_export.checkpoint import ExportError, fingerprint
from reelseek_export.graphs import PROBES, check_parity, write_graph
from reelseek_inference.arrays import Pixels
from reelseek_inference.prepared import REFERENCE, Card
from reelseek_inference.siglip import TOKENS, Siglip


def export(checkpoint: Path, out: Path) -> Card:
    if not (checkpoint / "tokenizer.model").exists():
        raise ExportError(f"{checkpoint} has no tokenizer.model. SigLIP2 checkpoints do; the first SigLIP's do not.")
    shutil.copyfile(checkpoint / "tokenizer.model", out / "tokenizer.model")
    side = _export_vision(checkpoint, out)
    _export_text(checkpoint, out)
    captions = files("reelseek_export").joinpath("reference_captions.txt").read_text(encoding="utf-8").splitlines()
    model = Siglip(out)
    reference = np.concatenate([model.embed_texts(captions[at : at + 8]) for at in range(0, len(captions), 8)])
    np.save(out / REFERENCE, reference)
    return Card("siglip", fingerprint(checkpoint, "siglip-1"), reference.shape[1], side)


def _export_vision(checkpoint: Path, out: Path) -> int:
    tower = SiglipVisionModel.from_pretrained(checkpoint, dtype=torch.float32)

    def embed(images: torch.Tensor) -> torch.Tensor:
        return normalize(tower(images.permute(0, 3, 1, 2).float() / 127.5 - 1).pooler_output)

    side: int = tower.config.image_size
    images = _probe_images(side)
    write_graph(tower, embed, [torch.from_numpy(images)], out / "vision.xml")
    check_parity("picture encoder", Siglip(out).embed_images(images), embed(torch.from_numpy(images)))
    return side


def _export_text(checkpoint: Path, out: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    ids = tokenizer(PROBES, padding="max_length", max_length=TOKENS, truncation=True, return_tensors="pt").input_ids
    tower = SiglipTextModel.from_pretrained(checkpoint, dtype=torch.float32)

    def embed(tokens: torch.Tensor) -> torch.Tensor:
        return normalize(tower(tokens).pooler_output)

    write_graph(tower, embed, [ids], out / "text.xml")
    check_parity("query encoder", Siglip(out).embed_texts(PROBES), embed(ids))


def _probe_images(side: int) -> Pixels:
    fractal = Image.effect_mandelbrot((side, side), (-2, -1.5, 1, 1.5), 40)
    bands = [fractal, Image.linear_gradient("L").resize((side, side)), Image.radial_gradient("L").resize((side, side))]
    return np.stack([np.asarray(Image.merge("RGB", order)) for order in (bands, bands[::-1])])
