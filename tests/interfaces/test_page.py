"""The page, in real Chromium."""

import base64
import html
import io
import json
import re
import shutil

import av
import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium
from benchmarks.scripted import Scripted
from examples.studio import ball, boat, film, night, picture, snowman, write
from reelseek import Library
from tests.agents.conftest import subtitled
from tests.interfaces.test_api import serving

TITLE = '<img src=x onerror="window.hit=1"> & <b>Zeppelin</b>'
SAID = "The zeppelin landed <script>window.hit=1</script> <img src=x onerror=alert(1)> at dawn."
ARABIC = "هبطت الطائرة في المطار عند الفجر"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def folder(indexed, engine, tmp_path_factory):
    home = tmp_path_factory.mktemp("page")
    subtitled(home / "videos/html.mp4", night, ["Good morning to you all.", html.escape(SAID), ARABIC])
    (home / "videos/html.info.json").write_text(json.dumps({"title": TITLE}))
    write(home / "videos/old.avi", film((boat, 100), (ball, 20), fps=2), fps=2, codec="mpeg4")
    with Library(shutil.copytree(indexed.settings.library, home / "library"), engine=engine) as library:
        assert library.index(home / "videos", channels="description,speech").failed == []
    return home


@pytest.fixture(scope="module")
def client(folder):
    with serving(folder / "library", REELSEEK_LOG_LEVEL="error") as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def blank(browser):
    """No script may fail, run from a video's text, break the content policy, or reach another host."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: re.search("Security Policy|Trusted", said.text) and faults.append(said.text))
        page.on(
            "request", lambda sent: re.match(r"(blob:)?http://127\.0\.0\.1:|data:", sent.url) or faults.append(sent)
        )
        yield page
        assert (faults, page.evaluate("window.hit")) == ([], None)


@pytest.fixture
def page(blank, client):
    blank.goto(str(client.base_url))
    expect(blank.locator("#found")).to_contain_text("Type in any language")
    return blank


def first_result(page, query, title):
    page.get_by_role("searchbox").fill(query)
    expect(page.locator("#results h3").first).to_have_text(title)
    return page.locator("#results li").first


def plays(page, after_s, before_s):
    """Until it has been seen to play within that stretch."""
    page.locator("video").evaluate(
        """(video, [after, before]) => new Promise((seen, never) => {
            setTimeout(() => never(new Error(`at ${video.currentTime}`)), 60000);
            setInterval(() => {
                const at = video.currentTime, runs = !video.paused && !video.seeking && video.readyState > 2;
                if (runs && after < at && at < before) seen();
            }, 20);
        })""",
        [after_s, before_s],
    )


def drop(page, name, kind, data):
    page.evaluate(
        """([name, type, data]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name, { type }));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [name, kind, base64.b64encode(data).decode()],
    )


def test_a_result_shows_why_it_matched_and_plays_from_there(page):
    card = first_result(page, "BAKERY", "Annual review")
    expect(card.locator("mark")).to_have_text("bakery")
    expect(card.locator(".channel").first).to_have_text("said")
    expect(card.locator("img")).to_have_js_property("naturalWidth", 480)
    card.get_by_role("link").click()
    plays(page, 7.5, 12)
    expect(page.locator("#transcript [aria-current]")).to_contain_text("bakery")
    expect(page.locator("#strip").get_by_label("Good match at 0:0")).to_be_visible()
    page.locator("#transcript button").first.click()
    plays(page, 0.5, 5)
    expect(page.locator("#transcript [aria-current]")).to_contain_text("Sales")


def test_html_in_a_title_and_a_transcript_stays_text(page):
    card = first_result(page, "zeppelin landed", TITLE)
    expect(card).to_contain_text("<script>window.hit=1</script>")
    card.get_by_role("checkbox").check()
    card.get_by_role("link").click()
    expect(page.locator("#playing")).to_have_text(TITLE)
    expect(page.locator("#transcript span")).to_have_text(["Good morning to you all.", SAID, ARABIC])
    assert page.locator("#transcript span").last.evaluate("line => getComputedStyle(line).direction") == "rtl"
    page.get_by_label("Question", exact=True).fill("When did the <i>zeppelin</i> land?")
    page.keyboard.press("Enter")
    expect(page.locator("ol.sources")).to_contain_text(TITLE)
    page.get_by_role("button", name="Library").click()
    expect(page.locator("#videos")).to_contain_text(TITLE)
    assert page.locator("body :is(b, i, script, [onerror])").count() == 0


def test_a_moment_has_a_link_and_a_clip(page):
    first_result(page, "a red ball", "v1").get_by_role("link").click()
    plays(page, 7, 11)
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#toast")).to_contain_text("Copied")
    link = page.evaluate("navigator.clipboard.readText()")
    page.goto("about:blank")
    page.goto(link)
    page.get_by_role("button", name="Clip…").click()
    assert 6.5 < page.locator("video").evaluate("video => video.currentTime") < 12.5
    page.get_by_label("From second").fill("7")
    page.get_by_label("to", exact=True).fill("9")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download clip").click()
    assert download.value.suggested_filename == "v1 00.07-00.09.mp4"
    assert av.open(download.value.path()).duration == 2_000_000


def test_search_by_a_dropped_picture_by_likeness_and_with_filters(page):
    picture(snowman).resize((2400, 1350)).save(image := io.BytesIO(), "PNG")
    drop(page, "snow.png", "image/png", image.getvalue())
    expect(page.locator("#results h3").first).to_have_text("Oslo diary")
    page.locator("#results li", has_text="Annual review").get_by_role("button", name="More like this").click()
    expect(page.locator("#results h3").first).to_have_text("Annual review")
    page.get_by_text("Filters").click()
    page.get_by_label("Metadata").fill("tags=Norway")
    page.keyboard.press("Tab")
    expect(page.locator("#results h3")).to_have_text(["Oslo diary"])


def test_a_format_that_browsers_refuse_is_converted_from_wherever_it_is_sought(page):
    page.get_by_role("button", name="Library").click()
    page.get_by_label("Play old").click()
    plays(page, 0.2, 10)
    shown = """video => {
        const canvas = new OffscreenCanvas(48, 27).getContext("2d");
        canvas.drawImage(video, 0, 0, 48, 27);
        const [red, , blue] = canvas.getImageData(2, 25, 1, 1).data;
        return [video.duration, red > blue ? "floor" : "sea"];
    }"""
    for time_s, scene in ((105, "floor"), (40, "sea")):
        page.locator("video").evaluate("(video, at) => { video.currentTime = at }", time_s)
        plays(page, time_s + 0.2, time_s + 10)
        assert page.locator("video").evaluate(shown) == [pytest.approx(120, abs=0.3), scene]


def test_it_works_by_keyboard_at_phone_width_and_in_the_dark(page):
    page.set_viewport_size({"width": 340, "height": 700})
    light = page.evaluate(ground := "getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(ground) != light
    page.keyboard.type("zeppelin")
    expect(page.locator("#results h3").first).to_have_text(TITLE)
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    plays(page, 0, 12)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.keyboard.press("Escape")
    expect(page.locator("#results .thumb").first).to_be_focused()
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_upload_fail_retry_edit_and_delete(page, client, tmp_path):
    subtitled(tmp_path / "Walrus.mp4", ball, ["The walrus sleeps on the ice."])
    page.get_by_role("button", name="Library").click()
    page.locator("#files").set_input_files([tmp_path / "Walrus.mp4", tmp_path / "Walrus.srt"])
    drop(page, "<b>bad.mp4", "video/mp4", b"nonsense")
    failure = page.locator("#jobs li", has_text="<b>bad.mp4")
    expect(failure).to_contain_text("damaged, incomplete or not a video")
    with page.expect_response("**/retry") as retried:
        failure.get_by_role("button", name="Retry").click()
    assert retried.value.status == 202
    failure.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#jobs li")).to_have_count(0)

    page.get_by_label("Edit Walrus").click()
    page.get_by_label("Title").fill("Tusks")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Play Tusks")).to_be_visible()
    expect(first_result(page, "walrus sleeps", "Tusks")).to_contain_text("on the ice")
    page.get_by_role("button", name="Library").click()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_label("Delete Tusks").click()
    expect(page.locator("#videos")).not_to_contain_text("Tusks")
    assert "Tusks" not in client.get("/v1/videos").text


def test_behind_a_key_an_answer_streams_and_its_citation_plays(blank, folder):
    page = blank
    with Scripted().serving() as model:
        settings = {"REELSEEK_API_KEY": "sésame", "REELSEEK_LLM_URL": model.url, "REELSEEK_LLM_MODEL": "large"}
        with serving(folder / "library", REELSEEK_LOG_LEVEL="error", **settings) as client:
            page.goto(str(client.base_url))
            for key in ("wrong", "sésame"):
                page.get_by_label("Key", exact=True).fill(key)
                page.keyboard.press("Enter")
                expect(page.locator("#key-note")).to_have_text("That is not the key.")
            card = first_result(page, "bakery", "Annual review")
            expect(card.locator("img")).to_have_js_property("naturalWidth", 480)
            card.get_by_role("checkbox").check()
            page.evaluate("""() => {
                window.seen = new Set();
                const turns = document.getElementById("turns"), note = () => seen.add(turns.lastChild.textContent);
                new MutationObserver(note).observe(turns, { childList: true, subtree: true });
            }""")
            page.get_by_label("Question", exact=True).fill("How did sales go?")
            page.keyboard.press("Enter")
            page.locator(".answer p a").first.click()
            plays(page, 0, 13)
            expect(page.locator("#playing")).to_have_text("Annual review")
            assert page.evaluate("seen.size") > 3
            assert len(model.asked("Reading")) == 1
            page.get_by_role("button", name="Library").click()
            expect(page.locator("#videos li").first).not_to_contain_text("Delete")
