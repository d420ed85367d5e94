"""The explorer's answers to why, and the map in a notebook."""

import numpy as np
import pytest
from playwright.sync_api import expect

from browsing import DESKTOP, PHONE, drawn, pixels, place_of, sticking_out
from eigenserve import Model
from support import serving


@pytest.fixture(scope="module")
def url(penguin_bundle):
    with serving(penguin_bundle) as server:
        yield server.url


@pytest.fixture(scope="module")
def birds(penguin_bundle):
    return Model.load(penguin_bundle)


def place(page, text):
    page.fill("#rows", text)
    with page.expect_response("**/explorer/rows*"):
        page.click("#place")
    expect(page.locator("#busy")).to_be_hidden()


@pytest.mark.parametrize("page", [DESKTOP, PHONE], indirect=True, ids=["desktop", "phone"])
def test_a_wrong_unit_is_named_for_the_row_and_for_the_file(page, url, penguins):
    page.goto(url)
    new = penguins[300:].rename(columns={"tag": "ring"})
    place(page, new.to_csv(index=False))
    expect(page.locator("#shift")).to_be_empty()
    expect(page.locator("#lines th").nth(1)).to_have_text("Predicted")
    expect(page.locator("#lines tbody tr").first.locator("td").nth(2)).to_be_in_viewport(ratio=1)
    expect(page.locator("#details h2")).to_have_text(new["ring"].iloc[0])  # the file's own ids, under another name
    expect(page.locator("#details > p").first).to_contain_text("Predicted species")
    assert len(set(page.locator("#lines td:first-child").all_text_contents())) == len(new)

    place(page, new.assign(body_mass_g=new["body_mass_g"] / 1000).to_csv(index=False))
    expect(page.locator("#shift")).to_contain_text("body_mass_g")
    expect(page.locator("#details li").first).to_contain_text(
        f"body_mass_g is {new['body_mass_g'].iloc[0] / 1000:g} (usually"
    )
    expect(page.locator("#details dl .outlier dt")).to_have_text("body_mass_g")
    assert sticking_out(page) == []


def test_a_cluster_or_an_outline_lists_its_rows_and_what_sets_them_apart(page, url, birds):
    page.goto(url)
    page.get_by_label("Colour by").select_option(label="Cluster")
    page.locator(".classes button").first.click()
    first = birds.describe_clusters()[0]
    expect(page.locator("#training h2")).to_have_text(f"Cluster 0: {first.size} rows")
    expect(page.locator("#training li")).to_have_text(list(map(str, first.columns)))
    expect(page.locator("#training tbody tr")).to_have_count(first.size)
    page.get_by_role("button", name="Close").click()

    page.get_by_role("button", name="Select").click()
    box = drawn(page).bounding_box()
    left = page.evaluate(
        "half => map.everyDot.filter((at) => map.viewport.pixel(map.pair, at)[0] < half).length",
        half := box["width"] // 2,
    )
    page.mouse.move(box["x"] + 2, box["y"] + 2)
    page.mouse.down()
    for x, y in (half, 2), (half, box["height"] - 2), (2, box["height"] - 2):
        page.mouse.move(box["x"] + x, box["y"] + y)
    page.mouse.up()
    expect(page.locator("#training h2")).to_have_text(f"Selected: {left} rows")


def test_an_id_leads_to_its_dot_and_any_column_colours_the_map(page, url, penguins):
    page.goto(url)
    page.fill("#find-id", penguins["tag"][17])
    page.press("#find-id", "Enter")
    expect(page.locator(".tooltip b")).to_have_text(penguins["tag"][17])
    expect(page.locator("#training dl")).to_contain_text(f"body_mass_g{penguins['body_mass_g'][17]:.0f}")
    place(page, penguins[300:301].to_csv(index=False))
    (neighbour := page.locator("#details td button").first).click()
    expect(page.locator(".tooltip b")).to_have_text(neighbour.text_content())

    before = pixels(page)
    page.get_by_label("Colour by").select_option(label="island")
    expect(page.locator(".classes button span")).to_have_text(["Biscoe", "Dream", "Torgersen"])
    assert (pixels(page) != before).any()
    page.get_by_label("Colour by").select_option(label="flipper_length_mm")
    low, bar, high = (page.locator(".key > *").nth(at).bounding_box() for at in range(3))
    assert low["x"] < bar["x"] < high["x"] and low["y"] == high["y"]


def test_placing_keeps_the_view_and_leaves_nearer_dots_their_pointer(page, url, penguins):
    page.goto(url)
    page.locator("#expects summary").click()
    expect(page.locator("#expects p")).to_contain_text("body_mass_g, sex")
    expect(page.get_by_role("link", name="API")).to_have_attribute("target", "_blank")
    page.get_by_role("button", name="Zoom in").click()
    before = place_of(page, 0)
    place(page, penguins[300:].to_csv(index=False))
    assert place_of(page, 0) == before
    wrong = page.evaluate(
        """map.everyDot.filter((at) => {
          const place = map.viewport.pixel(map.pair, at), mark = map.overlay.at(place, 9);
          return mark && Math.hypot(mark.place[0] - place[0], mark.place[1] - place[1]) > 4;
        }).map((at) => map.rowAt(map.viewport.pixel(map.pair, at), 9).lines[0].startsWith("New row"))"""
    )
    assert wrong and not any(wrong)


@pytest.mark.parametrize("gap", [0, -1])
def test_a_pasted_row_may_start_or_end_with_a_gap(server, unseen, gap):
    (cells := unseen[:2].astype(str))[0, gap] = ""
    text = "\n".join(map("\t".join, cells))
    assert "Fill in gaps" in server.post("/explorer/rows", content=text).json()["error"]["message"]
    assert server.post("/explorer/rows?fill_missing=true", content=text).json()["filled"] == [1, 0]


def test_the_plot_draws_new_rows_with_no_request(page, birds, penguins):
    page.set_content(birds.plot(penguins[300:].assign(body_mass_g=4))._repr_html_())
    frame = page.frame_locator("iframe")
    expect(frame.locator("#new-rows")).to_contain_text("33 new rows")
    expect(canvas := frame.locator("canvas")).to_have_attribute("aria-busy", "false")
    assert (np.abs(pixels(page, canvas) - [0xC8, 0x1E, 0x1E]).sum(axis=2) < 20).any()
