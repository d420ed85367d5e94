"""The docs' screenshots, and how quickly the pages draw with every speech frame behind them. Needs Chromium."""

import shutil
import time
from typing import Any

import numpy as np
import pandas as pd
import servers
from data import CACHE, fashion, speech
from fitting import quick_model
from harness import DOCS, EIGENSERVE, measured, report
from playwright.sync_api import sync_playwright

KINDS = ["T-shirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"]
REDRAW = """async () => {
  const start = performance.now();
  for (let turn = 0; turn < 20; turn++) {
    document.querySelector("canvas").dispatchEvent(new WheelEvent("wheel", { deltaY: turn % 2 ? 50 : -50 }));
    await new Promise(requestAnimationFrame);
  }
  return (performance.now() - start) / 20;
}"""


def screenshots(page: Any) -> None:
    images, labels = fashion()
    if not (bundle := CACHE / "pictured").exists():
        ids, kinds = [f"item-{at:05d}" for at in range(20_000)], np.array(KINDS)[labels[:20_000]]
        np.savez(data := CACHE / "pictured.npz", pixels=images[:20_000], item=ids, kind=kinds)
        options = "--id", "item", "--label", "kind", "--pca", 64, "--effort", "quick"
        measured([*EIGENSERVE, "train", data, "-o", bundle, *options])
    page.goto((bundle / "report.html").as_uri())
    page.wait_for_selector("canvas[data-drawn]")
    page.screenshot(path=DOCS / "images/report.png", full_page=True)
    rows = np.vstack([images[-5:], images[-1, np.random.default_rng(0).permutation(784)]])
    pd.DataFrame(rows).assign(item=[*(f"new-{at}" for at in range(5)), "scrambled"]).to_csv(CACHE / "new.csv")
    with servers.eigenserve(bundle) as server:
        page.goto(server.url.removesuffix("embed"))
        page.wait_for_selector("canvas[data-drawn]")
        page.set_input_files("#file", CACHE / "new.csv")
        page.wait_for_selector("#near td")
        page.wait_for_timeout(300)
        page.screenshot(path=DOCS / "images/explorer.png", full_page=True)


def responsiveness(page: Any) -> None:
    rows, bundle, table = quick_model(len(speech()))[0].manifest.rows, CACHE / f"quick-{len(speech())}", []
    with servers.eigenserve(bundle) as server:
        for name, url in ("report", (bundle / "report.html").as_uri()), ("explorer", server.url.removesuffix("embed")):
            start = time.perf_counter()
            page.goto(url)
            page.wait_for_selector("canvas[data-drawn]")
            drawn = time.perf_counter() - start
            table.append({"page": name, "rows": rows, "first drawn, s": drawn, "ms to redraw": page.evaluate(REDRAW)})
    report("pages", table)


if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        screenshots(tab := browser.new_page(viewport={"width": 1280, "height": 720}))
        responsiveness(tab)
