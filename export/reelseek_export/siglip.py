"""SigLIP2's two towers."""

import gc
import shutil
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize
from transformers import AutoTokenizer, SiglipConfig, SiglipModel, SiglipTextModel, SiglipVisionModel

from reelseek_export.checkpoint import ExportError, fingerprint
from reelseek_export.graphs import write_graph
from reelseek_export.parity import PROBES, check_graph, probe_images
from reelseek_export.reference import write_reference
from reelseek_inference.prepared import WEIGHTS, Card
from reelseek_inference.siglip import TOKENS, Siglip
from reelseek_inference.siglip_torch import TorchSiglip


def export(checkpoint: Path, out: Path, runtime: str) -> Card:
    if not (checkpoint / "tokenizer.model").exists():
        raise ExportError(f"{checkpoint} has no tokenizer.model. SigLIP2 checkpoints do; the first SigLIP's do not.")
    shutil.copyfile(checkpoint / "tokenizer.model", out / "tokenizer.model")
    if runtime == "openvino":
        _export_vision(checkpoint, out)
        gc.collect()  # the traced tower is held by cycles, and the next is as large
        _export_text(checkpoint, out)
        encoder: Siglip | TorchSiglip = Siglip(out)
    else:
        SiglipModel.from_pretrained(checkpoint, dtype=torch.bfloat16).save_pretrained(out / WEIGHTS)
        encoder, runtime = TorchSiglip(out), "torch"
    write_reference(encoder.embed_texts, out, takes_media=True)
    vision = SiglipConfig.from_pretrained(checkpoint).vision_config
    return Card("siglip", fingerprint(checkpoint, "siglip-1"), vision.hidden_size, vision.image_size, runtime=runtime)


def _export_vision(checkpoint: Path, out: Path) -> None:
    tower = SiglipVisionModel.from_pretrained(checkpoint, dtype=torch.float32)

    def embed(images: torch.Tensor) -> torch.Tensor:
        return normalize(tower(images.permute(0, 3, 1, 2).float() / 127.5 - 1).pooler_output)

    images = probe_images(tower.config.image_size)
    write_graph(tower, embed, [torch.from_numpy(images)], out / "vision.xml")
    expected = embed(torch.from_numpy(images))
    check_graph("picture encoder", out / "vision.xml", lambda: Siglip(out).embed_images(images), expected)


def _export_text(checkpoint: Path, out: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    ids = tokenizer(PROBES, padding="max_length", max_length=TOKENS, truncation=True, return_tensors="pt").input_ids
    del tokenizer
    tower = SiglipTextModel.from_pretrained(checkpoint, dtype=torch.float32)
    expected, example = tower(ids).pooler_output, tower.embeddings.token_embedding(ids)
    # Two thirds of the tower is this table. Outside the graph, only the rows that are used are ever in memory.
    np.save(out / "tokens.npy", tower.embeddings.token_embedding.weight.half().numpy())
    tower.embeddings.token_embedding.weight = None

    def embed(tokens: torch.Tensor) -> torch.Tensor:
        states = tower.encoder(inputs_embeds=tower.embeddings(inputs_embeds=tokens)).last_hidden_state
        return normalize(tower.head(tower.final_layer_norm(states[:, -1])))

    write_graph(tower, embed, [example], out / "text.xml")
    check_graph("query encoder", out / "text.xml", lambda: Siglip(out).embed_texts(PROBES), expected)
