"""The page as a reader uses it, in each browser."""

import re
import shutil
import subprocess

import polars as pl
import pytest
from homes.published.towns import labelled_town
from report.publications import (
    EVENT,
    MARKUP,
    count_table,
    displacement_table,
    flows_table,
    publication,
    squares,
    with_intervals,
)

import hometown
from hometown.report.figure import report_html
from hometown.report.outputs import publish

NAMES = ["Alpha", MARKUP, "Gamma", "São Bento", *(f"Ward {number}" for number in range(36))]
COUNT = count_table({"Alpha": 50, MARKUP: 100, "Gamma": 15, "(small zones)": 35})
WITHHELD = "Withheld: clear evidence from fewer than 5 accounts"
BRAZIL = ["AC", "AL", "AM", "AP", "BA", "CE", "ES", "GO", "MA", "MG", "MS", "MT"]
MONTHS = [f"{2013 + month // 12}-{month % 12 + 1:02}" for month in range(14)]
PAGES = {
    "count": publication(COUNT, NAMES, title=MARKUP),
    "months": publication(
        pl.concat(COUNT.with_columns(period=pl.lit(month)) for month in MONTHS if month != "2013-03"),
        NAMES,
        periods=MONTHS,
    ),
    "flows": publication(flows_table(), ["A", "B"], chart="matrix"),
    "displacement": publication(displacement_table(), ["A", "B"], chart="curves", event=EVENT),
}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, published in PAGES.items():
        publish(published, folder / f"{name}.html")
    return {name: folder / f"{name}.html" for name in PAGES}


def each(tab, selector, what="textContent"):
    return tab.run(f"[...document.querySelectorAll({selector!r})].map((found) => found.{what})")


def listed(tab):
    return each(tab, "tbody tr:not([hidden]) td:first-child")


def printed(tab, width_cm=21.0, height_cm=29.7):
    """The text of each sheet."""
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    command = ["pdftotext", "-layout", "-", "-"]
    text = subprocess.run(command, input=tab.pdf(width_cm, height_cm), capture_output=True).stdout
    return text.decode().split("\f")[:-1]


def is_outlined(tab, zone):
    shape = each(tab, f'[data-mark="{zone}"] path', "getAttribute('d')")
    return len(shape) == 1 and each(tab, ".marked-outline", "getAttribute('d')") == shape


@pytest.mark.parametrize("name", PAGES)
def test_a_page_loads_nothing_and_fits_a_phone(tab, pages, name):
    tab.resize(360, 700)
    tab.open(pages[name])
    assert not re.search(r"https?:|<img|src=\"", pages[name].read_text(encoding="utf-8"))
    assert tab.run("document.documentElement.scrollWidth") <= 360
    assert all(each(tab, "th, td:not(.bar)", "offsetWidth"))
    assert set(each(tab, ".listing", "tabIndex")) == {0}


def test_a_phone_shows_a_counts_every_column_without_scrolling(tab, pages):
    tab.resize(360, 700)
    tab.open(pages["count"])
    assert each(tab, "th") == ["zone", "share", "95% interval", "accounts"]
    assert tab.box("th:last-child")["right"] <= 360


def test_a_withheld_zone_is_found_by_name_in_the_table_and_on_the_map(tab, pages):
    tab.resize(1280, 900)
    tab.open(pages["count"])
    assert len(listed(tab)) == len(NAMES) + 1
    tab.click(".search input")
    tab.type("sao b")
    assert listed(tab) == ["São Bento"]
    assert tab.text("tr.marked .remark") == WITHHELD
    assert is_outlined(tab, "São Bento")
    tab.click('[data-mark="Ward 3"] path')
    assert each(tab, "#tooltip") == [f"Ward 3\n{WITHHELD}"]


def test_columns_sort_by_their_figures_and_a_row_marks_its_zone(tab, pages):
    tab.resize(1280, 900)
    tab.open(pages["count"])
    tab.click("th:last-child button")
    assert listed(tab)[:4] == [MARKUP, "Alpha", "(small zones)", "Gamma"]
    tab.click("th:last-child button")
    assert listed(tab)[:4] == ["Gamma", "(small zones)", "Alpha", MARKUP]
    tab.click('[data-marks="Gamma"] td')
    assert is_outlined(tab, "Gamma")
    tab.click("th:first-child button")
    assert listed(tab)[-2:] == ["Ward 34", "Ward 35"]


def test_the_keyboard_alone_reaches_the_map_and_the_rows(tab, pages):
    tab.resize(1280, 900)
    tab.open(pages["count"])
    tab.type(["Tab", "ArrowRight", "ArrowRight"])
    assert each(tab, "#tooltip") == [f"{MARKUP}\nShare: 50.0%\n95% interval: 48.0–52.0%\nAccounts: 100"]
    assert tab.text("tr.marked td") == MARKUP
    tab.type(["Tab", "Tab", "ArrowDown", "ArrowDown"])
    assert is_outlined(tab, "Alpha")


def test_the_methods_are_copied(browser, pages):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.goto(pages["count"].as_uri())
        page.click("#copy")
        page.get_by_text("Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == "We counted."


@pytest.mark.parametrize("paper_cm", [(21.0, 29.7), (21.59, 27.94)], ids=["A4", "Letter"])
def test_print_keeps_every_month_row_and_legend_even_after_a_search(tab, pages, paper_cm):
    tab.open(pages["months"])
    tab.click(".search input")
    tab.type("gamma")
    text = " ".join(" ".join(printed(tab, *paper_cm)).split())
    assert all(name in text for name in (*MONTHS, "Ward 35", "Not shown", "We counted."))
    # Over time, and then in full, for each of the 13 months that can be shown.
    assert len(re.findall(r"(?<![\d–])25\.0%", text)) == 2 * 13
    assert "No zone can be shown in 2013-03" in text
    # Browsers drop backgrounds in print, but not what a drawing fills.
    assert len(set(each(tab, ".legend path", "style.fill"))) > 4


def test_print_names_withheld_zones_once_and_repeats_a_tables_headings(tab, tmp_path):
    names = [f"Tract {number}" for number in range(600)]
    table = count_table(dict.fromkeys(names[:90], 50), all_accounts=100.0, rate=0.5)
    publish(
        publication(with_intervals(table, "rate"), squares(names, 25, 0.001), measure="rate"),
        tmp_path / "page.html",
    )
    tab.open(tmp_path / "page.html")
    sheets = printed(tab)
    assert len(sheets) <= 8 and len(re.findall(r"Tract\s+599", "".join(sheets))) == 1
    with_rows = [sheet for sheet in sheets if re.search(r"Tract \d+ +[\d.]+% +[\d.]+–", sheet)]
    assert len(with_rows) > 2 and all(re.search("zone .*95% interval", sheet) for sheet in with_rows)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_passes_an_automated_check_of_accessibility(tab, pages, name):
    tab.open(pages[name])
    assert tab.accessibility_faults() == {}


def test_a_zone_is_found_by_the_wider_place_that_holds_it(tab, tmp_path):
    boroughs = squares(NAMES).assign(borough=["Brooklyn", "Queens", "Brooklyn", *["Bronx"] * 37])
    states = count_table({"US-GA": 50, "AU-VIC": 20, **{f"BR-{code}": 5 for code in BRAZIL}})
    for published, typed, found in [
        (publication(COUNT, boroughs), "brooklyn", ["Alpha", "Gamma"]),
        (publication(states, "regions"), "united states", ["Georgia, US"]),
    ]:
        publish(published, tmp_path / "page.html")
        tab.open(tmp_path / "page.html")
        tab.click(".search input")
        tab.type(typed)
        assert listed(tab) == found


def test_a_private_page_says_so_before_all_else(tab, pages, tmp_path):
    publish(publication(COUNT, NAMES, min_count=0), tmp_path / "page.html")
    tab.open(tmp_path / "page.html")
    tab.run("scrollTo(0, 300)")
    assert tab.text(".alert").startswith("Do not publish") and tab.box(".alert")["top"] == 0
    assert tab.run("document.title") == "Private: Title"
    assert "Do not publish" not in pages["count"].read_text(encoding="utf-8")


def test_a_means_bar_runs_from_zero_to_either_side(tab, tmp_path):
    means = pl.Series([-0.4, 0.2])
    table = count_table({"Alpha": 90, "Gamma": 60}, mean=means, mean_low=means - 0.1, mean_high=means + 0.1)
    publish(publication(table, NAMES, measure="mean"), tmp_path / "page.html")
    tab.open(tmp_path / "page.html")
    below, above = (tab.box(f'[data-marks="{zone}"] .bar i') for zone in ("Alpha", "Gamma"))
    assert below["right"] == pytest.approx(above["left"], abs=0.5)
    assert below["width"] == pytest.approx(2 * above["width"], abs=1) and above["width"] > 5


@pytest.mark.slow
def test_two_thousand_zones_are_all_on_the_map_and_in_the_table(tab, tmp_path):
    names = [f"Tract {number}" for number in range(2_000)]
    zones = squares(names, columns=50, side=0.001)
    publish(publication(count_table(dict.fromkeys(names[::2], 5)), zones), tmp_path / "page.html")
    tab.open(tmp_path / "page.html")
    assert sorted(each(tab, "[data-mark]", "dataset.mark")) == sorted(listed(tab)) == sorted(names)


def with_census(census_shares):
    table = count_table({"Alpha": 50, "Gamma": 45, "Ward 1": 5}, census_share=pl.Series(census_shares))
    table = table.with_columns(representation=pl.col("share") / pl.col("census_share"), weight=1.0)
    return report_html(publication(with_intervals(table, "representation", 0.2), NAMES))


def test_representation_has_intervals_and_leaves_out_a_zone_that_only_excess_could_show():
    census = with_census([0.5, 0.48, 0.01]).partition("Against the census")[2]
    assert "Map of each zone's ratio" in census
    assert "Alpha\nRatio: 1.00×\n95% interval: 0.80–1.20×" in census
    assert "Ward 1\nRatio: –" in census


def test_there_is_no_map_of_representation_where_the_threshold_decides_it():
    census = with_census([0.2, 0.2, 0.02]).partition("Against the census")[2]
    assert "hold only 42.0% of the population" in census
    assert "<svg" not in census and "2.50×" not in census


def test_a_real_count_names_its_group_and_nobody(world, plain_homes, tmp_path):
    users = [user for zone, people in enumerate([40, 25, 15, 4, 4, 4]) for user in world.settle(zone, people)]
    for user in users[::2]:
        world.stay(user, (18.2, -66.5), [61])
    zones = world.zones(
        [{"name": name, "pop": 9_000} for name in ("A", "B", "C", "D", "Hideout", "Hermitage")]
    )
    visit = {"visited": "-67,17,-65,19", "visited_start": "2016-02-01"}
    hometown.count(world.posts(), zones=zones, population="pop", **visit, report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for part in ("-67,17,-65,19", "2016-02-01", "<dt>(small zones)</dt>", "Rows read", "Hermitage"):
        assert part in page
    assert "The group" not in page and "person-" not in page and str(tmp_path) not in page


def test_a_lone_zone_is_outlined_too(tab, tmp_path):
    publish(publication(count_table({"Alpha": 50}), ["Alpha"]), tmp_path / "page.html")
    tab.open(tmp_path / "page.html")
    tab.click('[data-marks="Alpha"] td')
    assert is_outlined(tab, "Alpha")


def test_an_evaluations_ten_columns_fit_the_width_of_a4(browser, tmp_path):
    posts, known = labelled_town(80, seed=3, median_posts=25)
    hometown.evaluate("homes", posts, known=known, method=["svm", "last-of-day"]).write_report(
        tmp_path / "page.html"
    )
    with browser.new_context(viewport={"width": round((210 - 28) / 25.4 * 96), "height": 900}) as context:
        page = context.new_page()
        page.emulate_media(media="print")
        page.goto((tmp_path / "page.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
