"""A second passage encoder, with the default's shape and other weights."""

import functools
import tempfile
from pathlib import Path

from reelseek.engine.local import LocalEngine

_FOLDER = tempfile.TemporaryDirectory(prefix="reelseek-other-")


@functools.cache
def other_encoder():
    """Its name, and the engine that has exported it."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    folder, words = Path(_FOLDER.name, "other"), ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "boat", "ball"]
    torch.manual_seed(0)
    shape = {"hidden_size": 384, "num_hidden_layers": 1, "intermediate_size": 128}
    BertModel(BertConfig(vocab_size=len(words), **shape)).save_pretrained(folder)
    BertTokenizer({word: at for at, word in enumerate(words)}).save_pretrained(folder)
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    return str(folder), LocalEngine(Path(_FOLDER.name, "cache"))
