"""What the browser tests ask of a page with a map."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

MARKUP = "</script><img src=x onerror=alert(1)>"
KEY = "sesame"
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}


def drawn(page):
    """The canvas, once it has been painted."""
    expect(canvas := page.locator("canvas")).to_have_attribute("aria-busy", "false")
    return canvas


def pixels(page, part=None):
    """(height, width, 3): the map, or another `part` of the page, as it is seen."""
    return np.asarray(Image.open(io.BytesIO((part or drawn(page)).screenshot())).convert("RGB"), int)


def place_of(page, at, points="map"):
    """Where a row is drawn, in pixels from the canvas's corner. The new rows are the `points` of `map.overlay`."""
    drawn(page)
    return dict(zip("xy", page.evaluate(f"map.viewport.pixel({points}.pair, {at})"), strict=True))


def sticking_out(page):
    """The cards, messages and controls that pass the window's edge, or are too narrow for what they hold."""
    return page.evaluate(
        """width => [...document.querySelectorAll("html, .card, .problem, .tooltip, select, textarea")]
          .filter((node) => node.getBoundingClientRect().right > width + 1
            || (node.matches("html, .card, .problem") && node.scrollWidth > node.clientWidth + 1))
          .map((node) => node.id || node.className || node.tagName)""",
        page.viewport_size["width"],
    )


def broken_words(page):
    """The plain words that start on one line and end on the next."""
    return page.evaluate(
        """() => {
          const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
          const broken = [], range = new Range();
          while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/[a-z]{2,20}/gi)) {
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
          }
          return broken;
        }"""
    )
