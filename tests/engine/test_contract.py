"""What both engines must do."""

import copy
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from examples.studio import applause, ball, boat, chart, picture, siren, soundtrack, titled, write
from reelseek import ModelError
from reelseek.engine.opening import open_engine
from reelseek.engine.repository import served_name
from reelseek.media.audio import sound
from reelseek.settings import DEFAULT_SOUND_MODEL as SOUND
from reelseek.settings import DEFAULT_TEXT_MODEL as TEXT
from reelseek.settings import DEFAULT_VISUAL_MODEL as VISUAL
from reelseek.settings import load_settings
from reelseek.types import AUDIO_RATE

WHISPER = "openai/whisper-tiny"
IMAGES = np.stack([picture(scene).resize((224, 224)) for scene in (ball, boat)])


@pytest.fixture(scope="module", params=["local", pytest.param("triton", marks=pytest.mark.stack)])
def either(request, engine):
    if request.param == "local":
        yield engine
        return
    (triton := request.getfixturevalue("triton")).add([SOUND])
    yield open_engine(load_settings(triton_url=triton.url))
    for folder in triton.repository.glob(served_name(SOUND, "*")):  # so that later starts need not load it
        shutil.rmtree(folder)


def test_siglip_agrees_with_transformers(either):
    import torch
    from transformers import AutoModel, AutoTokenizer

    model, tokenizer = (kind.from_pretrained(VISUAL) for kind in (AutoModel, AutoTokenizer))
    tokens = tokenizer(["ein segelboot"], padding="max_length", max_length=64, return_tensors="pt").input_ids
    with torch.no_grad():
        stock = model(tokens, torch.from_numpy(IMAGES).movedim(3, 1) / 127.5 - 1)
    assert np.vecdot(either.embed_images(VISUAL, IMAGES), stock.image_embeds.numpy()).min() > 0.99
    assert either.embed_query(VISUAL, "Ein Segelboot") @ stock.text_embeds[0].numpy() > 0.995


@pytest.mark.parametrize(("model", "dimensions", "side"), [(VISUAL, 768, 224), (TEXT, 384, 0), (WHISPER, 0, 0)])
def test_a_model_is_described_as_a_library_built_in_process_knows_it(either, engine, model, dimensions, side):
    assert either.describe(model) == copy.replace(engine.describe(model), dimensions=dimensions, image_side=side)


@pytest.mark.parametrize(("model", "shape"), [(VISUAL, (344, 768)), (TEXT, (0, 384))])
def test_an_encoder_has_its_reference(either, engine, model, shape):
    reference = either.reference(model)
    assert reference.captions.shape == shape
    assert reference.noise @ engine.reference(model).noise == pytest.approx(1)


def test_a_passage_has_the_same_vector_in_any_batch(either):
    texts = [f"{'a much longer sentence ' * (number % 7)}number {number}" for number in range(40)]
    alone = np.stack([either.embed_query(TEXT, text) for text in texts])
    assert np.vecdot(either.embed_passages(TEXT, texts), alone).min() > 0.999
    assert either.embed_passages(TEXT, []).shape == (0, 384)


@pytest.mark.parametrize("model", [VISUAL, TEXT])
def test_any_text_arrives_whole(either, engine, model):
    texts = ["", "a\0b\0", "停课 😀", "word " * 5000]
    vectors = [either.embed_query(model, text) for text in texts]
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=0.01)
    assert np.vecdot(vectors, [engine.embed_query(model, text) for text in texts]).min() > 0.99


def test_many_frames_keep_their_order_whatever_their_layout(either):
    order = np.random.default_rng(0).integers(2, size=66)
    backwards = IMAGES[order[::-1]][::-1]
    assert (either.embed_images(VISUAL, backwards) @ either.embed_images(VISUAL, IMAGES).T).argmax(1).tolist() == [
        *order
    ]


def test_queries_from_many_threads_each_get_their_own_vector(either):
    encoder, queries = either.describe(VISUAL), [*(f"{number} red boats" for number in range(14)), *IMAGES]
    alone = np.stack([either.start_query(encoder, query).result() for query in queries])
    with ThreadPoolExecutor(8) as pool:
        started = list(pool.map(lambda query: either.start_query(encoder, query), queries))
    assert (np.stack([future.result() for future in started]) @ alone.T).argmax(1).tolist() == [*range(16)]
    assert np.vecdot(alone[14:], either.embed_images(VISUAL, IMAGES)).min() > 0.99


def test_a_bad_query_fails_alone(either):
    encoder = either.describe(VISUAL)
    started = [either.start_query(encoder, image) for image in (*IMAGES, IMAGES[0, :50], *IMAGES)]
    assert [future.exception() is not None for future in started] == [False, False, True, False, False]


def test_a_query_that_is_given_up_holds_up_no_other(either):
    encoder = either.describe(VISUAL)
    started = [either.start_query(encoder, f"query {number}") for number in range(30)]
    assert any([future.cancel() for future in started[1:-1]])  # noqa: C419
    assert started[-1].result(60) @ either.embed_query(VISUAL, "query 29") > 0.99


def test_other_weights_are_refused(either):
    with pytest.raises(ModelError, match=r"built with .* as other, but that name now gives sentences-1"):
        either.start_query(copy.replace(either.describe(TEXT), fingerprint="other"), "a boat").result()


def test_a_model_that_cannot_be_had_or_cannot_do_it_is_a_model_error(either, tmp_path):
    with pytest.raises(ModelError, match="missing"):
        either.describe(str(tmp_path / "missing"))
    with pytest.raises(ModelError, match="MiniLM"):
        either.embed_images(TEXT, IMAGES)


def test_speech_is_found_and_transcribed(either, footage):
    ((_, audio),) = sound(footage / "talks/v2.mp4", block_s=60)
    stretches = either.find_speech(audio)
    assert stretches[:, 0] / AUDIO_RATE == pytest.approx([1, 8], abs=1)
    for language in (None, "en"):
        heard = either.transcribe(WHISPER, [audio[first:last] for first, last in stretches], language)
        assert [spoken for spoken, _ in heard] == ["en", "en"]
        assert "region" in heard[0][1][0].text
        assert "station" in heard[1][1][-1].text
    assert either.find_speech(np.zeros(AUDIO_RATE, np.float32)).shape == (0, 2)


def test_whisper_translates_on_request(either, tmp_path):
    words = "[[mˈuːtʃɑːs ɡɹˈɑːsiɑːs, sɛnjˈoːɹ. bwˈɛnoʊs dˈiːɑːs, ɑːmˈiːɡoʊs.]]"  # Spanish, for an English voice
    ((_, audio),) = sound(write(tmp_path / "a.flac", audio=soundtrack({0.5: words}, 6)), block_s=60)
    (plain,), (english,) = (either.transcribe(WHISPER, [audio], "es", translate) for translate in (False, True))
    assert "señor" in plain[1][0].text.lower()
    assert english[1][0].text.isascii()


def test_text_is_found_and_read(either):
    page = np.asarray(picture(titled(chart, "Quarterly figures", "Oslo, 2031")))
    boxes = either.find_text(page)
    read = dict(zip((text for text, _ in either.read_text(page, boxes)), boxes.min(1).tolist(), strict=True))
    assert read["Quarterly figures"] == pytest.approx([78, 9], abs=7)
    assert "Oslo, 2031" in read
    assert either.find_text(np.zeros_like(page)).shape == (0, 4, 2)


def test_sounds_and_their_names_meet(either, tmp_path):
    files = (write(tmp_path / f"{make.__name__}.wav", audio=make(5)) for make in (siren, applause))
    sounds = np.stack([next(sound(file, block_s=9, rate=48_000))[1][:200_000] for file in files])
    names = np.stack([either.embed_query(SOUND, name) for name in ("a siren wails", "people clapping")])
    assert (names @ either.embed_sounds(SOUND, sounds).T).argmax(1).tolist() == [0, 1]
    assert either.describe(SOUND).medium == "sound"


def test_an_encoder_of_pictures_embeds_passages_too(either):
    assert either.embed_passages(VISUAL, ["a red boat"])[0] @ either.embed_query(VISUAL, "a red boat") > 0.99
