import asyncio
import base64
import io
import os

from mcp import Client, StdioServerParameters
from PIL import Image

from reelseek import mcp
from tests.conftest import COMMAND


def talk(server, conversation):
    async def run():
        async with Client(server) as client:
            await conversation(client)

    asyncio.run(run())


def test_the_official_client_calls_each_tool(indexed):
    async def conversation(client):
        assert {tool.name for tool in (await client.list_tools()).tools} == {"search", "transcript", "frame", "ask"}
        hit = (await client.call_tool("search", {"query": "a new bakery"})).structured_content["results"][0]
        assert hit["title"] == "Annual review"
        video = {"video_id": hit["video_id"]}
        said = (await client.call_tool("transcript", video | {"start_s": 7})).structured_content["segments"]
        assert ["bakery" in line["text"] for line in said] == [True]
        (picture,) = (await client.call_tool("frame", video | {"time_s": 8, "side": 240})).content
        assert Image.open(io.BytesIO(base64.b64decode(picture.data))).size == (240, 135)
        reply = (await client.call_tool("ask", {"question": "Where will the bakery open?"})).structured_content
        assert ("station" in reply["answer"], reply["citations"][0]["video_id"]) == (True, hit["video_id"])
        refusal = await client.call_tool("frame", {"video_id": "/etc/hostname", "time_s": 0})
        assert (refusal.is_error, "no videos in the library match" in refusal.content[0].text) == (True, True)

    words = ["mcp", "--library", str(indexed.settings.library)]
    talk(StdioServerParameters(command=COMMAND, args=words, env=dict(os.environ)), conversation)


def test_a_long_transcript_comes_in_pages(indexed, footage, monkeypatch):
    monkeypatch.setattr(mcp, "_PAGE_CHARACTERS", 1)

    async def conversation(client):
        start_s, pages = 0, []
        while start_s is not None:
            asked = {"video_id": indexed.video(footage / "talks/v2.mp4").video_id, "start_s": start_s}
            page = (await client.call_tool("transcript", asked)).structured_content
            start_s, pages = page["next_start_s"], [*pages, page["segments"]]
        assert pages == [[vars(line)] for line in indexed.transcript(footage / "talks/v2.mp4")]

    talk(mcp.create_server(indexed), conversation)


def test_a_tool_keeps_to_its_collections_and_refuses_what_it_does_not_know(indexed):
    async def conversation(client):
        for limit in ({"collections": ["other"]}, {"collections": []}, {"video_ids": []}):
            assert (await client.call_tool("search", {"query": "bakery"} | limit)).structured_content["results"] == []
            assert (await client.call_tool("ask", {"question": "bakery"} | limit)).structured_content["results"] == []
        assert (await client.call_tool("search", {"query": "bakery", "tenant": "other"})).is_error

    async def elsewhere(client):
        video = {"video_id": indexed.videos().videos[0].video_id}
        assert (await client.call_tool("search", {"query": "bakery"})).structured_content["results"] == []
        assert (await client.call_tool("transcript", video)).is_error
        assert (await client.call_tool("frame", video | {"time_s": 0})).is_error

    talk(mcp.create_server(indexed), conversation)
    talk(mcp.create_server(indexed.only("other")), elsewhere)
