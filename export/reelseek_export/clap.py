"""CLAP's two towers."""

import shutil
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize
from transformers import AutoTokenizer, ClapFeatureExtractor, ClapModel

from reelseek_export.checkpoint import ExportError, fingerprint
from reelseek_export.graphs import write_graph
from reelseek_export.parity import PROBES, check_graph, probe_sound
from reelseek_export.reference import write_reference
from reelseek_inference.clap import FFT, HOP, RATE, SAMPLES, Clap
from reelseek_inference.prepared import Card
from reelseek_inference.sentences import TOKENS


def export(checkpoint: Path, out: Path) -> Card:
    extractor, model = ClapFeatureExtractor.from_pretrained(checkpoint), ClapModel.from_pretrained(checkpoint).float()
    recipe = extractor.sampling_rate, extractor.nb_max_samples, extractor.fft_window_size, extractor.hop_length
    if recipe != (RATE, SAMPLES, FFT, HOP):
        raise ExportError(f"{checkpoint} does not take 10 s of sound at 48 kHz, as LAION's CLAP models do.")
    filters = extractor.mel_filters if extractor.truncation == "fusion" else extractor.mel_filters_slaney
    np.save(out / "mel.npy", filters.astype(np.float32))
    shutil.copyfile(checkpoint / "tokenizer.json", out / "tokenizer.json")

    def hear(mel: torch.Tensor) -> torch.Tensor:
        # No window is over 10 s. The extractor would mark one as longer all the same, at random.
        states = model.audio_model(mel[:, None], is_longer=torch.zeros(1, 1, dtype=torch.bool))
        return normalize(model.audio_projection(states.pooler_output))

    def read(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        # Padding is masked, so positions may run on through it.
        positions = torch.ones_like(ids).cumsum(1) + model.config.text_config.pad_token_id
        return normalize(model.text_projection(model.text_model(ids, mask, position_ids=positions).pooler_output))

    sound = probe_sound(4, RATE)
    mel = extractor(sound, sampling_rate=RATE, return_tensors="pt").input_features[:, 0].float()
    expected_sound = hear(mel)
    # Fusion is for longer sounds alone, and its branch on their number cannot be exported.
    encoder = model.audio_model.audio_encoder
    encoder.enable_fusion = encoder.patch_embed.enable_fusion = False
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    texts = tokenizer(PROBES, padding=True, truncation=True, max_length=TOKENS, return_tensors="pt")
    write_graph(
        torch.nn.ModuleList([model.audio_model, model.audio_projection]), hear, [mel], out / "audio.xml", free_axes=0
    )
    text_tower = torch.nn.ModuleList([model.text_model, model.text_projection])
    write_graph(text_tower, read, [texts.input_ids, texts.attention_mask], out / "text.xml", free_axes=2)

    check_graph("sound encoder", out / "audio.xml", lambda: Clap(out).embed_sounds(sound[None]), expected_sound)
    expected = model.get_text_features(**texts).pooler_output
    check_graph("query encoder", out / "text.xml", lambda: Clap(out).embed_texts(PROBES), expected)
    write_reference(Clap(out).embed_texts, out, takes_media=True)
    return Card("clap", fingerprint(checkpoint, "clap-1"), model.config.projection_dim, audio_rate=RATE)
