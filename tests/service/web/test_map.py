"""The map that both pages share, tried in the report, which needs no server; and the report's own layout."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from browsing import DESKTOP, MARKUP, PHONE, broken_words, drawn, pixels, place_of, sticking_out
from support import fit, sheet

ZOOM = "map.viewport.zoom"


def opened(page, bundle):
    page.goto((bundle / "report.html").as_uri())
    drawn(page).scroll_into_view_if_needed()
    return page


@pytest.fixture
def report(page, penguin_bundle):
    return opened(page, penguin_bundle)


def coloured(page):
    return np.count_nonzero(np.ptp(pixels(page), axis=2) > 60)


def test_the_legend_the_menus_the_mouse_and_the_keys_all_work(report, penguins):
    canvas, everything = drawn(report), coloured(report)
    entry = report.locator(".classes button", has_text=MARKUP)
    expect(entry).to_have_text(f"{MARKUP}({sum(penguins['species'][:300] == MARKUP)})")
    entry.click()
    assert 0.2 * everything < coloured(report) < 0.6 * everything
    report.get_by_text("Show all").click()
    assert coloured(report) == pytest.approx(everything, rel=0.02)

    canvas.hover(position=place_of(report, 0))
    expect(report.locator(".tooltip b")).to_have_text(report.evaluate("map.points.ids[0]"))
    top = report.evaluate("scrollY")
    report.mouse.wheel(0, 60)
    report.wait_for_function(f"() => scrollY > {top}")
    assert report.evaluate(ZOOM) == 1
    before = place_of(report, 0)
    canvas.hover(position=before)
    report.keyboard.down("Control")
    report.mouse.wheel(0, -100)
    report.keyboard.up("Control")
    report.wait_for_function(f"() => {ZOOM} > 1.5")
    assert place_of(report, 0) == pytest.approx(before, abs=2)
    for key in ("0", "ArrowLeft", "Enter"):
        canvas.press(key)
    assert place_of(report, 0) == pytest.approx({"x": before["x"] + 40, "y": before["y"]})

    report.get_by_label("Colour by").select_option(label="Cluster")
    expect(report.locator(".classes button span").first).to_have_text("0")
    report.get_by_label("Show", exact=True).select_option("coordinates")
    report.get_by_label("Up", exact=True).select_option(label="dim_11")
    expect(report.locator(".axis.up")).to_have_text("dim_11")
    assert coloured(report) > 0


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_a_tap_picks_two_fingers_zoom_and_one_scrolls_the_page(report):
    canvas, device = drawn(report), report.context.new_cdp_session(report)

    def touch(*steps):
        box = canvas.bounding_box()
        for at, fingers in enumerate([*steps, []]):
            kind = "touchEnd" if not fingers else "touchMove" if at else "touchStart"
            points = [{"x": box["x"] + x, "y": box["y"] + y} for x, y in fingers]
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    expect(report.get_by_text("Two fingers")).to_be_visible()
    canvas.tap(position=place_of(report, 5))
    expect(report.locator(".tooltip b")).to_have_text(report.evaluate("map.points.ids[5]"))
    assert not sticking_out(report)
    top = report.evaluate("scrollY")
    touch(*([(150, 170 - apart), (150, 170 + apart)] for apart in (30, 50, 70, 90)))
    report.wait_for_function(f"() => {ZOOM} > 2.5")
    assert report.evaluate("scrollY") == top
    before = place_of(report, 5)
    touch(*([(150, y)] for y in (250, 200, 150, 100)))
    report.wait_for_function(f"() => scrollY > {top}")
    assert place_of(report, 5) == before


def test_many_classes_get_their_own_colours_and_a_measurement_a_scale(page, tmp_path):
    rows = sheet(400)
    fit(rows, tmp_path / "classes", [f"class {at % 80}" for at in range(400)])
    opened(page, tmp_path / "classes")
    expect(page.get_by_label("Show", exact=True)).to_be_hidden()  # it has no map, and opens on its coordinates
    expect(page.locator(".axis.across")).to_have_text("dim_0")
    assert len(set(page.evaluate("map.colours"))) == 80
    expect(page.locator(".classes")).to_contain_text("and 20 more")
    assert len(page.evaluate("map.anchors")) < 20  # most are scattered, and so have no place to be named at
    page.get_by_label("Find a class").fill("class 79")
    page.locator(".classes button").first.click()
    assert page.evaluate("map.shown.length") == 5

    fit(rows, tmp_path / "measured", [f"{value:.4f}" for value in rows[:, 0]])
    expect(opened(page, tmp_path / "measured").locator(".scale")).to_be_visible()
    values, colours = page.evaluate("[map.values, map.colours]")
    greens = [int(re.findall(r"\d+", colour)[1]) for colour in colours]
    assert np.corrcoef(values, greens)[0, 1] > 0.98


@pytest.mark.parametrize("page", [DESKTOP, PHONE], ids=["desktop", "phone"], indirect=True)
def test_the_report_opens_with_its_verdict_and_explains_each_figure(page, bundle, model):
    page.goto((bundle / "report.html").as_uri())
    expect(page.locator("#verdict h2")).to_be_in_viewport()
    expect(page.locator("h1")).to_have_text("Training report: digits.csv")
    expect(page.locator("#about")).to_contain_text(re.compile(r"\d+ \w+ 2\d\d\d"))
    expect(page.locator("#findings")).to_contain_text(f"{model.manifest.fidelity['dnn']['nrmse']:.1%}")
    expect(page.locator("#findings .target")).to_have_text([re.compile(r"Good is \d")] * 5)
    expect(page.locator("#withheld")).to_contain_text(model.manifest.fidelity["withheld"])
    expect(page.locator("#roles")).to_contain_text("10 classes")
    assert not re.search("NRMSE|undefined|null|NaN", page.inner_text("main"))
    expect(charts := page.locator("#charts svg")).to_have_count(4)
    for chart in charts.all():
        assert [bool(title) for title in chart.locator(".title").all_text_contents()] == [True, True]
        assert chart.locator(".tick").first.text_content() in ("0", "0%")
    assert charts.nth(1).locator(".tick").last.text_content() == "100%"
    assert not sticking_out(page)
    assert not broken_words(page)
    page.add_style_tag(content="* { word-break: break-all }")
    assert broken_words(page)


def test_in_print_nothing_covers_the_map_and_the_legend_keeps_its_colours(report):
    report.emulate_media(media="print")
    report.set_viewport_size({"width": 700, "height": 1000})  # A4, within its margins
    canvas = drawn(report).bounding_box()
    for other in report.locator(".card:not(:has(canvas))").filter(visible=True).all():
        box = other.bounding_box()
        assert box["y"] >= canvas["y"] + canvas["height"] or box["y"] + box["height"] <= canvas["y"]
    assert not sticking_out(report)
    expect(report.locator(".toolbar")).to_be_hidden()
    report.add_style_tag(content="* { background: none !important }")  # as printers leave them out
    swatches = [pixels(report, each)[5, 5] for each in report.locator(".classes .swatch").all()]
    assert np.array_equal(swatches, [[0, 114, 178], [230, 159, 0], [0, 158, 115]])
