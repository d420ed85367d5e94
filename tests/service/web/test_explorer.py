import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browsing import DESKTOP, KEY, MARKUP, PHONE, drawn, pixels, place_of, sticking_out
from eigenserve import Model
from support import command, serving

PLACING = re.compile(r"/explorer/rows")
both_widths = pytest.mark.parametrize("page", [DESKTOP, PHONE], ids=["desktop", "phone"], indirect=True)


@pytest.fixture(scope="module")
def locked(penguin_bundle):
    with serving(penguin_bundle, EIGENSERVE_API_KEY=KEY) as server:
        yield server


@pytest.fixture
def explorer(page, locked):
    page.goto(locked.url)
    unlock(page, KEY)
    drawn(page)
    return page


@pytest.fixture
def new(penguins):
    return penguins[300:].copy()


def unlock(page, key):
    page.fill("#key", key)
    page.press("#key", "Enter")


def paste(page, text):
    page.fill("#rows", text)
    page.click("#place")


def upload(page, table, name="new.csv"):
    page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": table.to_csv(index=False).encode()})


def lines(page):
    return page.locator("#lines tbody tr")


def column(page, name):
    at = page.locator("#lines th").all_text_contents().index(name)
    return page.locator(f"#lines td:nth-child({at + 1})").all_text_contents()


def test_placed_rows_show_their_coordinates_and_download_as_embed_writes_them(explorer, new, penguin_bundle, tmp_path):
    new.loc[300, "tag"] = "=1+1"
    new.to_csv(tmp_path / "new.csv", index=False)
    command("embed", penguin_bundle, tmp_path / "new.csv", "-o", tmp_path / "expected.csv", "--predict")
    expect(explorer.get_by_label("Show", exact=True)).to_have_value("map")
    bare = pixels(explorer)
    explorer.set_input_files("#file", tmp_path / "new.csv")
    with explorer.expect_download() as download:
        explorer.click("#download")
    assert download.value.suggested_filename == "new-placed.csv"
    assert download.value.path().read_bytes() == (tmp_path / "expected.csv").read_bytes()

    expected = pd.read_csv(tmp_path / "expected.csv")
    lines(explorer).nth(2).click()
    explorer.keyboard.press("ArrowDown")
    expect(explorer.locator("#details h2")).to_have_text(new["tag"].iloc[3])
    names, values = (explorer.locator(f"#coordinates {tag}").all_text_contents() for tag in ("dt", "dd"))
    assert names == ["map_x", "map_y", *(f"dim_{at}" for at in range(12))]
    np.testing.assert_allclose(list(map(float, values)), expected.loc[3, names].astype(float), rtol=1e-2)
    assert column(explorer, "species in file") == list(new["species"])
    assert column(explorer, "Predicted") == list(expected["predicted"].fillna("–"))
    assert MARKUP in explorer.inner_text("#details table")

    explorer.click("#clear")
    expect(explorer.locator("#results")).to_be_hidden()
    assert np.mean(pixels(explorer) != bare) < 0.02


@both_widths
def test_a_spreadsheet_row_is_placed_and_a_refusal_fits_the_page_and_keeps_the_results(explorer, new):
    paste(explorer, new[:1].to_csv(sep="\t", header=False, index=False))
    expect(lines(explorer)).to_have_count(1)
    assert column(explorer, "Row") == [new["tag"].iloc[0]]
    paste(explorer, new[:3].assign(body_mass_g="W" * 200).to_csv(index=False))
    expect(explorer.locator("#problem")).to_contain_text("Line 2, column 'body_mass_g'")
    assert "--" not in explorer.inner_text("#problem")
    expect(lines(explorer)).to_have_count(1)
    assert not sticking_out(explorer)

    paste(explorer, new[:3].drop(columns="bill_depth_mm").to_csv(index=False))
    expect(explorer.locator("#problem")).to_contain_text("tick “Fill in gaps”")
    explorer.get_by_label("Fill in gaps").check()
    explorer.click("#place")
    expect(lines(explorer)).to_have_count(3)
    assert column(explorer, "Gaps filled") == ["1"] * 3
    expect(explorer.locator("#problem")).to_be_empty()


def test_a_chosen_file_stays_the_source_until_it_is_removed(explorer, new, tmp_path):
    title, path = explorer.locator("#results-title"), tmp_path / "new.csv"
    paste(explorer, json.dumps(new[:2].to_dict("records")))
    expect(title).to_have_text("2 pasted rows")
    assert column(explorer, "Row") == list(new["tag"][:2])
    for count in (5, 7):  # the second is a corrected file of the same name
        new[:count].to_csv(path, index=False)
        explorer.set_input_files("#file", path)
        expect(title).to_have_text(f"{count} rows from new.csv")
        assert explorer.input_value("#file") == ""
    with explorer.expect_response(PLACING):
        explorer.click("#place")
    expect(explorer.locator("#busy")).to_be_hidden()
    expect(title).to_have_text("7 rows from new.csv")
    expect(explorer.locator("#rows")).to_be_hidden()

    upload(explorer, new, "new.pdf")
    expect(explorer.locator("#problem")).to_contain_text("new.pdf cannot be read here")
    explorer.click("#remove-file")
    explorer.click("#place")
    expect(title).to_have_text("2 pasted rows")


@both_widths
def test_slow_and_failed_requests_show_and_lose_nothing(explorer, new):
    held, problem = [], explorer.locator("#problem")
    explorer.route(PLACING, lambda route: held.append(route))

    def sent(act):
        with explorer.expect_request(PLACING):
            act()
        expect(explorer.locator("#busy")).to_contain_text("Placing")
        while not held:
            explorer.wait_for_timeout(10)
        return held.pop()

    explorer.fill("#rows", new[:4].to_csv(index=False))
    slow = sent(lambda: explorer.dblclick("#place"))
    slow.continue_()
    expect(lines(explorer)).to_have_count(4)
    expect(explorer.locator("#busy")).to_be_hidden()
    assert not held

    for fail, said in [
        (lambda route: route.abort(), "cannot be reached"),
        (lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"), "status 502"),
        (lambda route: route.fulfill(status=429, body="{}"), "busy"),
    ]:
        fail(sent(lambda: explorer.click("#place")))
        expect(problem).to_contain_text(said)
        expect(lines(explorer)).to_have_count(4)

    overtaken, later = sent(lambda: upload(explorer, new[:9], "old.csv")), sent(lambda: upload(explorer, new[:6]))
    later.continue_()
    expect(lines(explorer)).to_have_count(6)
    overtaken.continue_()
    sent(lambda: explorer.click("#place"))
    explorer.click("#cancel")
    expect(explorer.locator("#busy")).to_be_hidden()
    expect(problem).to_be_empty()
    expect(explorer.locator("#results-title")).to_have_text("6 rows from new.csv")


@both_widths
def test_a_wrong_key_and_a_slow_or_failed_start_say_so_and_can_be_tried_again(page, locked):
    page.goto(locked.url)
    for wrong in ("wrong", "ключ"):
        unlock(page, wrong)
        expect(page.locator("#refusal")).to_have_text("That key was refused.")
        expect(page.locator("#unlock")).to_be_visible()
    held = []
    page.route("**/explorer/map", lambda route: held.append(route))
    unlock(page, KEY)
    expect(page.locator("#loading")).to_be_visible()
    while not held:
        page.wait_for_timeout(10)
    held[0].fulfill(status=500, json={"error": {"message": "it broke"}})
    expect(page.locator("#failed")).to_contain_text("It broke.")
    assert not sticking_out(page)
    page.unroute("**/explorer/map")
    page.click("#retry")
    page.click("#example")
    expect(lines(page)).to_have_count(3)
    expect(page.locator("#failed")).to_be_hidden()


def test_going_back_asks_for_the_key_again(explorer, locked):
    explorer.goto(f"{locked.url}/health/live")
    explorer.go_back()
    expect(explorer.locator("#unlock")).to_be_visible(timeout=5000)
    expect(explorer.locator("#work")).to_be_hidden()


@pytest.mark.parametrize(("path", "unlocked"), [("", "#work"), ("docs", "#swagger .info")])
def test_a_page_that_the_browser_keeps_for_going_back_forgets_all_that_it_showed(page, locked, path, unlocked):
    """Playwright turns the back/forward cache off, so the test sends the events that it would."""
    page.goto(f"{locked.url}/{path}")
    unlock(page, KEY)
    expect(page.locator(unlocked)).to_be_visible()
    page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide', { persisted: true }))")
    assert not page.inner_html("body")
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))")
    expect(page.locator("#unlock")).to_be_visible()
    expect(page.locator("#key")).to_have_value("")


def test_300_rows_leave_the_map_in_sight_and_can_be_counted_sorted_filtered_and_pointed_at(explorer, penguins):
    crowd = penguins[:300].assign(tag=[f"new {at}" for at in range(300)])  # each lies on a training row
    crowd.loc[[7, 120], "body_mass_g"] = 90_000
    upload(explorer, crowd)
    expect(explorer.locator("#results-title")).to_have_text("300 rows from new.csv")
    outliers = [at for at, said in enumerate(column(explorer, "Outlier")) if said != "no"]
    assert {7, 120} <= set(outliers)
    expect(explorer.locator("#outlier-count")).to_contain_text(f"({len(outliers)})")
    seen = pixels(explorer)
    assert np.mean(seen.max(axis=2) < 80) < 0.012
    place = place_of(explorer, 120, "map.overlay")
    assert list(seen[int(place["y"]), int(place["x"])]) == [200, 30, 30]

    drawn(explorer).click(position=place_of(explorer, 200, "map.overlay"))
    expect(explorer.locator(".tooltip b")).to_have_text("new 200")
    expect(explorer.locator("#lines [aria-selected=true]")).to_contain_text("new 200")
    expect(explorer.locator("#lines [aria-selected=true]")).to_be_in_viewport()

    for _ in range(2):
        explorer.get_by_role("button", name="Row", exact=False).first.click()
    assert column(explorer, "Row")[:2] == ["new 299", "new 298"]
    explorer.check("#outliers-only")
    assert column(explorer, "Row") == [f"new {at}" for at in reversed(outliers)]
    explorer.fill("#filter", "NEW 120")
    expect(explorer.locator("#shown-count")).to_have_text("1 of 300 shown")
    expect(explorer.locator("#details")).to_contain_text("An outlier.")
    assert explorer.evaluate("map.overlay.listed") == [120]


def test_a_model_with_a_network_shows_each_rows_expected_error(page, server, model, digits, unseen):
    page.goto(server.url)
    drawn(page)
    np.save(file := io.BytesIO(), unseen[:5])
    page.set_input_files("#file", {"name": "rows.NPY", "mimeType": "", "buffer": file.getvalue()})
    expect(lines(page)).to_have_count(5)
    for at, expected in enumerate(model.embed(unseen[:5]).expected_error):
        lines(page).nth(at).click()
        shown = re.search(r"coordinates may be off by about ([\d.]+)%", page.inner_text("#details"))[1]
        assert float(shown) / 100 == pytest.approx(expected, abs=6e-3)
    page.get_by_label("Show", exact=True).select_option("coordinates")
    drawn(page)


def test_a_measurement_is_shown_with_its_interval(page, penguins, new, tmp_path):
    penguins[:300].to_csv(tmp_path / "rows.csv", index=False)
    command("train", tmp_path / "rows.csv", "-o", tmp_path / "model", "--label", "bill_length_mm", "--no-network")
    said = Model.load(tmp_path / "model").predict(new[:1])
    with serving(tmp_path / "model") as server:
        page.goto(server.url)
        drawn(page)
        upload(page, new[:1])
        expect(page.locator("#details")).to_contain_text("Predicted bill_length_mm: ")
        shown = re.search(r"between ([\d.]+) and (\d+(?:\.\d+)?)", page.inner_text("#details")).groups()
    assert list(map(float, shown)) == pytest.approx([said.low[0], said.high[0]], abs=0.06)
