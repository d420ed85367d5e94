import json

import numpy as np
import pytest
from playwright.sync_api import expect

from browsing import KEY, drawn
from support import close, serving


@pytest.fixture(scope="module")
def two(bundle, penguin_bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    (folder / "digits").symlink_to(bundle)
    (folder / "penguins <b>#1").symlink_to(penguin_bundle)
    with serving(folder, EIGENSERVE_API_KEY=KEY) as server:
        yield server


def unlock(page, url):
    page.goto(url)
    page.fill("#key", KEY)
    page.press("#key", "Enter")


@pytest.mark.parametrize("start", ["/", "/models/digits/"])
def test_the_explorer_changes_its_model_without_asking_for_the_key_again(page, two, start):
    unlock(page, two.url + start)
    expect(page.locator("#about")).to_contain_text("64 columns")
    page.select_option("#models", label="penguins <b>#1")
    expect(page.locator("#about")).to_contain_text("300 training rows")
    drawn(page)
    page.click("#example")
    expect(page.locator("#lines")).to_contain_text("Chinstrap")
    assert page.evaluate("document.getElementById('api').href") == f"{two.url}/models/penguins%20%3Cb%3E%231/docs"


def test_swagger_ui_calls_the_chosen_model(page, two):
    unlock(page, two.url + "/docs")
    page.select_option("#models", label="penguins <b>#1")
    expect(page.locator(".servers")).to_contain_text("penguins")
    page.click(".opblock-summary-path[data-path='/predict']")
    page.click("button.execute")
    expect(page.locator(".live-responses-table tbody")).to_contain_text("Chinstrap")


def test_swagger_ui_downloads_an_npy_reply_whole(page, two, model):
    unlock(page, two.url + "/models/digits/docs")
    page.click(".opblock-summary-path[data-path='/embed']")
    page.locator(".responses-wrapper select.content-type").first.select_option("application/x-npy")
    sent = json.loads(page.input_value("textarea.body-param__text"))
    page.click("button.execute")
    with page.expect_download() as download:
        page.get_by_text("Download file").click()
    close(np.load(download.value.path()), model.embed(sent["inputs"]).embeddings, 1e-5)
