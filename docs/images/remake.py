"""Redraw the pictures in this folder: python -m docs.images.remake"""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from oddrow import plot
from oddrow.cli import main
from oddrow.demo_ledger import demo_ledger
from oddrow.report.plots.style import render
from oddrow.review.serving import review_file
from tests.report.chromium import launch

HERE = Path(__file__).resolve().parent
WIDTH, REVIEWED = 1200, 24


def report() -> bytes:
    """The demo's report, from its top to its third row, with the first one open."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), sync_playwright() as playwright:
        if main(["demo"]):
            raise SystemExit("the demo failed")
        page = launch(playwright).new_page(viewport={"width": WIDTH, "height": 2000}, device_scale_factor=1.5)
        page.goto(Path("oddrow-demo/report.html").resolve().as_uri())
        page.locator("#listing .why").first.click()
        height = page.locator("#listing .row").nth(3).bounding_box()["y"]
        return page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": height})


def review() -> bytes:
    """The demo's ledger after two dozen verdicts, which its planted answers give."""
    frame = demo_ledger()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), sync_playwright() as playwright:
        frame.drop("planted").write_csv("ledger.csv", float_precision=2)
        with review_file("ledger.csv") as served, served.in_background():
            page = launch(playwright).new_page(viewport={"width": 1280, "height": 880}, device_scale_factor=1.5)
            page.goto(served.address)
            page.locator("[data-noun=case]:enabled").wait_for()
            for _ in range(REVIEWED):
                page.keyboard.press(
                    "c" if frame["planted"][page.evaluate("review.turn.then(() => review.id)")] else "f"
                )
                page.evaluate("review.turn")
                page.locator("#listing[aria-busy=false]").wait_for()
            return page.screenshot()


def score_maps() -> bytes:
    rng = np.random.default_rng(0)
    blobs = np.vstack([rng.normal((0, 10), 1, (500, 2)), rng.normal((10, 0), 1, (500, 2))])
    return render(plot.score_maps(blobs), "png")


if __name__ == "__main__":
    for name, image in ("report", report()), ("review", review()), ("score-maps", score_maps()):
        small = Image.open(io.BytesIO(image)).convert("RGB").quantize(256, dither=Image.Dither.NONE)
        small.save(HERE / f"{name}.png", optimize=True)
