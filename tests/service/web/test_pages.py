import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import cli, serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = "</script><img src=x onerror=alert(1)>"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")


@pytest.fixture
def page():
    """A page that fails the test on a script error, or a request for anything but its own server or file."""
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith(("http://127.0.0.1", "file:", "data:")) or problems.append(r.url))
        expect.set_options(timeout=30_000)
        yield page
        assert not problems
        assert page.locator("img").count() == 0


@pytest.fixture(scope="module")
def marked_up(digits, tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("markup"), digits[:300]
    table.assign(name=MARKUP + table["name"], digit=MARKUP + table["digit"]).to_csv(folder / "rows.csv", index=False)
    cli("train", folder / "rows.csv", "-o", folder / "model", "--no-network", "--id", "name", "--label", "digit")
    return folder / "model"


def test_the_report_draws_everything(page, bundle, model, marked_up):
    page.goto((bundle / "report.html").as_uri())
    expect(page.locator("canvas")).to_have_attribute("data-drawn", "1400")
    expect(page.locator("#charts h2")).to_have_text(["Spectrum", "Degrees", "Error bars", "Labels"])
    expect(page.locator("#tiles")).to_contain_text(f"{model.manifest.fidelity['dnn']['nrmse']:.1%}")
    page.goto((marked_up / "report.html").as_uri())
    expect(page.locator("#map .legend span").first).to_have_text(MARKUP + "0")


def test_the_explorer_places_pasted_and_uploaded_rows(page, server, digits, tmp_path):
    table, lines = digits[1400:1403].copy(), page.locator("#results tbody tr")
    table.iloc[2, :64] *= -1
    page.goto(server.url)
    page.fill("#rows", table[table.columns[::-1]].to_csv(sep="\t", index=False))
    page.click("#place")
    expect(lines).to_have_count(3)
    expect(lines.nth(0).locator("td").last).to_contain_text(f"{table['digit'].iloc[0]} (")
    expect(lines.nth(2)).to_contain_text("outlier")
    lines.nth(1).click()
    expect(page.locator("#near h2")).to_contain_text("1401")
    digits[:7].to_csv(tmp_path / "rows.csv", sep=";", decimal=",")
    page.set_input_files("#file", tmp_path / "rows.csv")
    expect(lines).to_have_count(7)
    page.fill("#rows", table.drop(columns="p3").to_csv())
    page.click("#place")
    expect(page.locator("#problem")).to_contain_text("missing column 'p3'")


def test_the_pages_ask_for_the_key_and_show_ids_as_text(page, marked_up):
    with serving(marked_up, EIGENSERVE_API_KEY="sesame") as server:
        page.goto(server.url)
        page.fill("#key", "wrong")
        page.press("#key", "Enter")
        expect(page.locator("#unlock")).to_contain_text("refused")
        page.fill("#key", "sesame")
        page.press("#key", "Enter")
        page.click("#example")
        expect(page.locator("#near td").first).to_contain_text(MARKUP)
        assert page.locator("img").count() == 0
