"""Qwen-VL with random weights, at the published shapes or a tiny one, and a tokenizer to go with it."""

import random
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

_NAMES = ("endoftext", "im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad")
SPECIAL = [f"<|{name}|>" for name in _NAMES]
_CAPTIONS = Path(__file__).parents[1] / "export/reelseek_export/reference_captions.txt"
_PROMPT_WORDS = "system\nuser\nassistant\nYou are a helpful assistant.\nFind an image that matches the given text."
_KEYS = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
_TEXT = {"2B": (1536, 8960, 28, 12, 2), "7B": (3584, 18944, 28, 28, 4), "tiny": (64, 96, 2, 4, 2)}


def captions(count: int, seed: int) -> list[str]:
    return random.Random(seed).choices(_CAPTIONS.read_text(encoding="utf-8").splitlines(), k=count)


def tokenizer() -> Tokenizer:
    """Byte-level like Qwen's, and trained until each word of the captions is one token, as most are in Qwen's."""
    made = Tokenizer(models.BPE())
    made.pre_tokenizer, made.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=4096, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    made.train_from_iterator([_CAPTIONS.read_text(encoding="utf-8"), _PROMPT_WORDS], trainer)
    return made


def model(size: str, *, generation: int = 2, dtype: torch.dtype = torch.float32, seed: int = 0):
    """Made on torch's default device. Qwen3-VL comes only in the tiny size."""
    tiny = size == "tiny"
    text = dict(zip(_KEYS, _TEXT[size], strict=True))
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [2, 3, 3] if tiny else [16, 24, 24]}
    text |= {"vocab_size": 4096 if tiny else 152_064, "rms_norm_eps": 1e-6, "rope_parameters": rope}
    text |= {"bos_token_id": 0, "eos_token_id": 2}
    vision = {"depth": 2, "num_heads": 2} if tiny else {}
    if generation == 2:
        vision |= {"hidden_size": text["hidden_size"], "embed_dim": 32 if tiny else 1280}
    else:
        text |= {"head_dim": 16}
        vision |= {"hidden_size": 32, "intermediate_size": 64, "out_hidden_size": 64, "deepstack_visual_indexes": [0]}
    if tiny:  # at the usual 0.02, attention in so narrow a model is flat, and a wrong position would go unnoticed
        text["initializer_range"] = vision["initializer_range"] = 0.15
    ids = {"vision_start_token_id": 3, "vision_end_token_id": 4, "image_token_id": 5, "video_token_id": 6}
    config = transformers.AutoConfig.for_model(f"qwen{generation}_vl", text_config=text, vision_config=vision, **ids)
    torch.manual_seed(seed)
    made = transformers.AutoModel.from_config(config, dtype=dtype).eval().requires_grad_(False)
    for name, values in made.named_parameters():
        if values.ndim == 1:  # transformers starts biases at 0 and norms at 1, where leaving one out changes nothing
            values += 0.02 * torch.randn_like(values) * (5 if tiny or "norm" in name else 1)
    return made


def save_tiny(folder: Path, *, generation: int = 2, seed: int = 0) -> Path:
    model("tiny", generation=generation, seed=seed).save_pretrained(folder)
    tokenizer().save(str(folder / "tokenizer.json"))
    return folder
