"""The tuned forward pass against transformers, on random weights. It runs on the GPU where there is one."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies
from PIL import Image
from transformers import Qwen2VLImageProcessorPil

from benchmarks import random_qwen
from reelseek_inference.device import DEVICE, halving
from reelseek_inference.qwen.embedder import Embedder
from reelseek_inference.qwen.packing import Shape, pack
from reelseek_inference.qwen.patches import GEOMETRIES
from reelseek_inference.qwen.prompts import SEEN, Prompter
from reelseek_inference.qwen.recipe import Recipe, RecipeError, published, recipe_for
from reelseek_inference.qwen.stock import Stock
from reelseek_inference.qwen.tuned import Tuned, bucket, towers

TOKENIZER = random_qwen.tokenizer()


def prompter(name="gme", kind="qwen2_vl", **changes):
    return Prompter(random_qwen.tokenizer(), Recipe(**published(name, kind) | changes), kind)


def noise(*shape):
    return torch.randint(256, (*shape, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)).to(DEVICE)


def mixed(prompting):
    unit = 2 * prompting.geometry.patch
    frames, texts = noise(9, 2 * unit, 3 * unit), prompting.texts(["a dog", "", "今天的天气很好", "on and on " * 15])
    pictures = [prompting.picture(frames[0]), prompting.picture(frames[1, :unit])]
    return [*texts[:2], *pictures, prompting.clip(frames, range(9)), *texts[2:], prompting.clip(frames[:2], [0, 1])]


@pytest.mark.parametrize("name", ["gme", "varco"])
@pytest.mark.parametrize(("dtype", "least"), [(torch.float32, 0.9999), (torch.bfloat16, 0.999)])
def test_the_tuned_pass_agrees_with_transformers_alone_and_in_a_mixed_batch(name, dtype, least):
    model, prompting = random_qwen.model("tiny", dtype=dtype).to(DEVICE), prompter(name)
    prompts, stock = mixed(prompting), Embedder(prompting, Stock(model, prompting))
    expected = np.concatenate([stock.embed([prompt]) for prompt in prompts])
    assert (expected @ expected.T - np.eye(len(prompts))).max() < least - 0.005
    torch.compiler.reset()
    tuned = Embedder(prompting, Tuned(model, prompting))
    texts = [at for at, prompt in enumerate(prompts) if prompt.frames is None]
    for rows in [*([at] for at in range(len(prompts))), texts, texts[:3], list(range(len(prompts)))]:
        assert np.vecdot(tuned.embed([prompts[at] for at in rows]), expected[rows]).min() > least
        assert np.vecdot(halving(tuned.forward, [prompts[at] for at in rows]), expected[rows]).min() > least


def test_qwen3_gives_the_same_vector_in_any_batch():
    prompting = prompter("Qwen3-VL-Embedding-2B", "qwen3_vl")
    stock = Stock(random_qwen.model("tiny", generation=3).to(DEVICE), prompting)
    alone = np.concatenate([halving(stock, [prompt]) for prompt in mixed(prompting)])
    assert np.vecdot(halving(stock, mixed(prompting)), alone).min() > 0.9999


def test_qwen3_is_told_the_time_of_each_pair_of_frames():
    ids = prompter("any", "qwen3_vl").clip(noise(3, 32, 32), [0, 2.5, 5]).ids
    text = TOKENIZER.decode(np.where(ids == SEEN, 6, ids).tolist(), skip_special_tokens=False)
    seen = "<|vision_start|><|video_pad|><|vision_end|>"
    assert text == f"<1.2 seconds>{seen}<5.0 seconds>{seen}<|im_end|>\n<|im_start|>assistant\n"


def test_patches_are_those_of_the_stock_processor():
    image = noise(1, 84, 140)
    stock = Qwen2VLImageProcessorPil()(Image.fromarray(image[0].cpu().numpy()), return_tensors="pt")
    ours = GEOMETRIES["qwen2_vl"].cut([image], torch.float32)[0].cpu()
    torch.testing.assert_close(ours, stock.pixel_values, atol=1e-5, rtol=0)


@pytest.fixture(scope="module")
def packed():
    return towers(random_qwen.model("tiny").to(DEVICE), prompter())


@given(strategies.lists(strategies.text(max_size=30), min_size=1, max_size=9))
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
def test_filling_a_bucket_changes_no_vector(packed, texts):
    prompts, prefixes = packed.prompter.texts(texts), packed.prompter.prefixes
    shape = bucket(Shape.of(prompts, prefixes))
    filled = packed.language(packed.nothing_seen, *shape.unpack(pack(prompts, prefixes, shape).to(DEVICE)))
    torch.testing.assert_close(filled[: len(texts)], packed(prompts), atol=1e-4, rtol=0)


def test_an_overlong_query_is_cut_before_its_pooling_token():
    prompting = prompter(max_tokens=60)
    (prompt,) = prompting.texts(["a dog " * 500])
    assert len(prompting.prefixes[0]) + len(prompt.ids) == 60
    text = TOKENIZER.decode(prompt.ids.tolist(), skip_special_tokens=False)
    assert text.startswith("a dog a dog") and text.endswith("<|im_end|>\n<|im_start|>assistant\n<|endoftext|>")


def test_special_tokens_in_a_query_stay_text():
    plain, typed = prompter().texts(["x", " ".join(random_qwen.SPECIAL)])
    assert [token for token in typed.ids if token < 7] == [token for token in plain.ids if token < 7]


def test_running_out_of_memory_splits_the_batch(packed):
    def cramped(prompts, room):
        if len(prompts) > room:
            raise torch.OutOfMemoryError
        return packed(prompts)

    prompts = packed.prompter.texts(random_qwen.captions(11, 0))
    assert np.vecdot(halving(lambda some: cramped(some, 2), prompts), halving(packed, prompts)).min() > 0.9999
    with pytest.raises(torch.OutOfMemoryError):
        halving(lambda some: cramped(some, 0), prompts)


@pytest.mark.parametrize(
    ("name", "flat", "window"),
    [
        ("gme-Qwen2-VL-2B-Instruct", True, 1),
        ("gme-Qwen2-VL-7B-Instruct", True, 1),
        ("GME-VARCO-VISION-Embedding", False, 4),
    ],
)
def test_a_published_name_has_its_recipe(tmp_path, name, flat, window):
    recipe = recipe_for(name, tmp_path, "qwen2_vl")
    assert (recipe.flat_positions, recipe.window) == (flat, window)


@pytest.mark.parametrize("text", ['like = "varco"\nwindow = 8', '\ufefflike = "VARCO"\r\nwindow = 8\r\n'])
def test_a_folder_can_bring_its_own_recipe(tmp_path, text):
    (tmp_path / "reelseek.toml").write_bytes(text.encode())
    assert recipe_for("my-gme", tmp_path, "qwen2_vl") == Recipe(**published("varco", "qwen2_vl") | {"window": 8})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not known how mine is prompted"),
        ("like = gme", "cannot be read as TOML"),
        ('like = "gme"\nwindows = 2', "has the key 'windows'"),
        ('like = "gme"\nwindow = 0', "whole number from 1"),
        ('like = "gme"\nflat_positions = "no"', "true or false"),
    ],
)
def test_a_recipe_is_never_guessed(tmp_path, text, cause):
    (tmp_path / "reelseek.toml").write_text(text)
    with pytest.raises(RecipeError, match=cause):
        recipe_for("mine", tmp_path, "qwen2_vl")
