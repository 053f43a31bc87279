"""A sentence-transformers model with mean pooling."""

import json
from pathlib import Path

import torch
from torch.nn.functional import normalize
from transformers import AutoModel, AutoTokenizer

from reelseek_export.checkpoint import ExportError, fingerprint
from reelseek_export.graphs import write_graph
from reelseek_export.parity import PROBES, check_parity
from reelseek_export.reference import write_reference
from reelseek_inference.prepared import Card
from reelseek_inference.sentences import TOKENS, SentenceEncoder


def export(checkpoint: Path, out: Path) -> Card:
    pooling = checkpoint / "1_Pooling/config.json"
    if not pooling.exists() or not json.loads(pooling.read_bytes()).get("pooling_mode_mean_tokens"):
        raise ExportError(f"{checkpoint} is not a sentence-transformers model with mean pooling.")
    model = AutoModel.from_pretrained(checkpoint, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    tokenizer.backend_tokenizer.save(str(out / "tokenizer.json"), pretty=False)

    def embed(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return normalize((model(ids, attention_mask=mask).last_hidden_state * mask[..., None]).sum(1))

    def tokenize(texts: list[str]) -> list[torch.Tensor]:
        batch = tokenizer(texts, padding=True, truncation=True, max_length=TOKENS, return_tensors="pt")
        return [batch.input_ids, batch.attention_mask]

    write_graph(model, embed, tokenize(PROBES[:2]), out / "text.xml", free_axes=2)
    check_parity("passage encoder", SentenceEncoder(out).embed_texts(PROBES), embed(*tokenize(PROBES)))
    write_reference(SentenceEncoder(out).embed_texts, out, takes_media=False)
    return Card("sentences", fingerprint(checkpoint, "sentences-1"), model.config.hidden_size)
