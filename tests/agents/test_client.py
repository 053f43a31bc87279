import pytest
from aiohttp import web

from reelseek import ModelError
from reelseek.llm.client import LanguageModels, token_limit
from reelseek.settings import load_settings


def test_each_endpoint_gets_the_token_limit_by_the_name_that_it_takes():
    urls = "https://api.openai.com/v1", "https://own.openai.azure.com/openai/v1", "http://localhost:8080/v1"
    assert [next(iter(token_limit(url, 50))) for url in urls] == ["max_completion_tokens"] * 2 + ["max_tokens"]


def test_a_reply_that_is_all_thinking_is_an_error_and_not_empty_text(model):
    cut_off = {"choices": [{"message": {"content": None}, "finish_reason": "length"}]}
    model.script["text"] = lambda given: web.json_response(cut_off)
    models = LanguageModels(load_settings(llm_url=model.url, llm_model="large"))
    with pytest.raises(ModelError, match="thinking"):
        list(models.each(lambda part: models.tell("caption", "caption", [part], 50), [{"type": "text", "text": "{}"}]))
    models.background.close()
