"""Makes the README's picture of the page: python -m examples.screenshot"""

import tempfile
from pathlib import Path

from benchmarks.browser import chromium
from benchmarks.measure import COMMAND, serving

HERE = Path(__file__).parent

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as library,
        serving([COMMAND, "serve", HERE, "--port", 0, "--json", "--library", library], {}) as url,
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 880})
        page.goto(url)
        page.get_by_role("searchbox").fill("schools closed by snow")
        page.locator("#results .thumb").first.click()
        page.get_by_label("Question", exact=True).fill("When will the bakery open?")
        page.keyboard.press("Enter")
        page.wait_for_selector(".sources a")
        page.wait_for_timeout(1200)
        page.screenshot(path=HERE.parent / "docs/page.png")
