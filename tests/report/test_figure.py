import struct
from xml.etree import ElementTree

import h3
import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from report.publications import (
    EVENT,
    MARKUP,
    count_table,
    displacement_table,
    flows_table,
    opened,
    publication,
    squares,
    with_intervals,
)

import hometown
from hometown.report.canvas import Marks, letters_without_font
from hometown.report.charts.map import draw_ranking
from hometown.report.colours import WITHHELD, classes_of
from hometown.report.drawing import Drawing
from hometown.report.outputs import publish

NAMES = ["A", MARKUP, "B", "Hideout"]
COUNT = count_table({"A": 50, MARKUP: 30, "B": 15, "(small zones)": 5})
KINDS = {"map": COUNT, "matrix": flows_table(), "curves": displacement_table()}


def texts_of(path):
    return [element.text for element in ElementTree.parse(path).iterfind(".//{*}text")]


def marks_of(ax):
    return next(artist for artist in ax.collections if isinstance(artist, Marks))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_written_in_every_format_and_again_the_same(kind, tmp_path):
    published = publication(KINDS[kind], NAMES, chart=kind, title=MARKUP + "\x07", event=EVENT)
    for name in ("a.png", "a.svg", "a.pdf", "b.svg", "b.pdf"):
        publish(published, tmp_path / name)
    assert struct.unpack(">4s12xII", (tmp_path / "a.png").read_bytes()[:24]) == (b"\x89PNG", 2400, 1350)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert f"{MARKUP} " in texts_of(tmp_path / "a.svg")
    for suffix in ("svg", "pdf"):
        assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("suffix", [".png", ".html"])
def test_an_empty_table_is_still_drawn(kind, suffix, tmp_path):
    publish(
        publication(KINDS[kind].clear(), NAMES, chart=kind, event=EVENT), path := tmp_path / f"empty{suffix}"
    )
    assert path.stat().st_size > 5_000


@pytest.mark.parametrize("zones", [NAMES, "h3:8"])
def test_a_map_with_nothing_to_show_says_so(zones, tmp_path):
    advice = "Try `--zones h3:6`."
    publish(publication(count_table({"(small zones)": 50}), zones, advice=advice), tmp_path / "map.svg")
    assert {"No zone can be shown", "Try --zones h3:6."} <= set(texts_of(tmp_path / "map.svg"))


@pytest.mark.parametrize("name", ["map.png", "map.svg", "map.pdf", "map.html"])
def test_exact_figures_are_private(name, tmp_path):
    publish(publication(COUNT, NAMES, min_count=0), tmp_path / name)
    assert (tmp_path / name).stat().st_mode & 0o077 == 0


def test_names_that_no_font_has_become_ids_in_a_picture_but_not_in_svg(tmp_path, caplog):
    ancient = "\U00013000\U00012000"  # a hieroglyph and a cuneiform sign
    if not letters_without_font([ancient]):
        pytest.skip("this machine has fonts for ancient scripts")
    published = publication(count_table({"1": 5}), squares([ancient]).assign(id=["1"]))
    publish(published, tmp_path / "map.svg")
    assert ancient in texts_of(tmp_path / "map.svg") and not caplog.records
    publish(published, tmp_path / "map.png")
    assert "gives those zones' ids" in caplog.text
    publish(publication(count_table({"1": 5}), squares(["1"])), tmp_path / "ids.png")
    assert (tmp_path / "map.png").read_bytes() == (tmp_path / "ids.png").read_bytes()


def test_a_figure_says_which_periods_it_leaves_out(tmp_path):
    months = [f"2013-{month:02}" for month in range(1, 13)] + ["2014-01", "2014-02"]
    table = pl.concat(count_table({"A": 50, "B": 50}, period=pl.lit(month)) for month in months[1:])
    publish(publication(table, NAMES, periods=months), tmp_path / "map.svg")
    texts = texts_of(tmp_path / "map.svg")
    assert {"2013-01", "2014-02", "No zone can be shown"} <= set(texts)
    assert any("12 of the 14 periods are mapped" in text for text in texts)


def test_plot_colours_the_callers_axes_and_leaves_their_settings():
    before, ax = dict(matplotlib.rcParams), Figure().add_subplot()
    assert hometown.plot(COUNT.to_pandas(), squares(NAMES), ax) is ax
    assert dict(matplotlib.rcParams) == before
    marks = marks_of(ax)
    darkness = dict(zip(marks.names, -marks.get_facecolor()[:, :3].sum(axis=1), strict=True))
    assert darkness["A"] > darkness[MARKUP] > darkness["B"]
    assert matplotlib.colors.to_hex(marks.get_facecolor()[3]) == WITHHELD
    assert marks.tooltips[0] == "A\nShare: 50.0%\n95% interval: 48.0–52.0%\nAccounts: 50"
    ax.figure.canvas.draw()


def test_plot_takes_what_count_returns(world, plain_homes):
    world.settle(0, 20), world.settle(1, 10)
    zones, ax = squares(["A", "B"]), Figure().add_subplot()
    hometown.plot(hometown.count(world.posts(), zones=zones), zones, ax)
    assert "Share: 66.7%" in marks_of(ax).tooltips[0]


def test_plot_gives_a_panel_for_each_period():
    matplotlib.use("agg")
    table = pl.concat(count_table({"A": 50}, period=pl.lit(period)) for period in ("2013", "2014"))
    assert [ax.get_title() for ax in hometown.plot(table, squares(NAMES))] == ["2013", "2014"]


def test_flows_have_those_who_stay_on_the_diagonal_and_name_what_is_withheld():
    ax = hometown.plot(flows_table(), ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["A", "B", "(outside)"]
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "60%", (1, 0): "40%", (1, 1): "75%", (2, 1): "25%"}
    assert "B → A\nWithheld" in marks_of(ax).tooltips


def test_a_curve_breaks_at_a_withheld_day():
    ax = hometown.plot(displacement_table(), ax=Figure().add_subplot(), event="2012-10-29")
    curve = next(line for line in ax.lines if line.get_label() == "Displaced, 95% interval")
    np.testing.assert_allclose(curve.get_ydata(), [2 / 9, np.nan, 2 / 9, 2 / 9])
    assert "Event, 2012-10-29" in [text.get_text() for text in ax.get_legend().texts]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (COUNT, {}, "needs the `zones`"),
        (COUNT, {"zones": squares(["A", "Z"])}, "is not among the zones"),
        (COUNT, {"zones": "h3:7"}, "is not among the zones"),
        (COUNT, {"zones": squares(NAMES), "column": "rate"}, "no column 'rate'"),
        (COUNT.drop("share"), {}, "Only a table from count"),
        (COUNT.with_columns(period=pl.int_range(4)), {"zones": squares(NAMES)}, "holds one period"),
    ],
)
def test_what_cannot_be_plotted_is_a_clear_error(table, options, message):
    with pytest.raises(hometown.InputError, match=message):
        hometown.plot(table, ax=Figure().add_subplot(), **options)


def test_a_matrix_leaves_out_margins_and_sets_those_who_stay_apart():
    pairs = [("A", "A", 90, 0.9), ("A", "B", 10, 0.1), ("B", "B", 95, 0.95), ("(all)", "(moved)", 10, 0.05)]
    table = with_intervals(pl.DataFrame(pairs, ["origin", "destination", "accounts", "share"], orient="row"))
    marks = marks_of(hometown.plot(table, ax=Figure().add_subplot()))
    colours = dict(zip(marks.names, map(tuple, marks.get_facecolor()), strict=True))
    assert list(colours) == ["A → A", "A → B", "B → A", "B → B"]
    assert colours["A → A"] == colours["B → B"] != colours["A → B"]


@pytest.mark.parametrize(("shares", "is_drawn"), [(2, False), (3, True)])
def test_a_zone_gets_a_curve_only_if_most_periods_have_a_share(shares, is_drawn, tmp_path):
    has_share = (pl.col("zone") == "(all)") | (pl.int_range(pl.len()).over("zone") < shares)
    table = displacement_table().with_columns(pl.when(has_share).then("displaced"))
    publish(publication(table, NAMES, chart="curves"), tmp_path / "curves.svg")
    assert ("A" in texts_of(tmp_path / "curves.svg")) == is_drawn


def test_control_characters_break_no_format(tmp_path):
    words = "a\x07\x1b[2Jb"
    zones = squares([words])
    (zone,) = opened(zones).table["zone"]
    published = publication(count_table({zone: 5}), zones, title=words + "\x00", advice=words)
    for suffix in ("png", "pdf", "html", "svg"):
        publish(published, tmp_path / f"map.{suffix}")
    assert "a  [2Jb" in texts_of(tmp_path / "map.svg")


def test_long_names_that_start_alike_are_told_apart_in_a_matrix():
    names = {"A": "park-cemetery-etc-Bronx", "B": "park-cemetery-etc-Brooklyn"}
    table = flows_table().with_columns(pl.col("origin", "destination").replace(names))
    ax = hometown.plot(table, ax=Figure().add_subplot())
    assert [label.get_text().replace("\n", "") for label in ax.get_yticklabels()] == list(names.values())


def test_a_tiny_zone_with_an_extreme_rate_does_not_lead_the_ranking():
    names = [f"Town {letter}" for letter in "ABCDEFGHIJKLMNO"] + ["Hamlet"]
    table = count_table(dict.fromkeys(names, 5), all_accounts=pl.Series([50.0] * 15 + [5.0]))
    table = with_intervals(table.with_columns(rate=pl.col("accounts") / pl.col("all_accounts")), "rate")
    ax = Figure().add_subplot()
    draw_ranking(ax, table.with_columns(label="zone"), "rate")
    listed = [text.get_text() for text in ax.texts]
    assert "Hamlet" not in listed and {"Town A", "Town O", "and 1 smaller zone"} <= set(listed)


def test_a_break_at_zero_is_labelled_zero():
    means = {"A": (0, -0.04), "B": (-0.01, 0.07), "C": (-0.01, 0.06), "D": (0, 0)}
    rows = pl.DataFrame(
        [
            (zone, str(period), float(mean))
            for zone, pair in means.items()
            for period, mean in enumerate(pair)
        ],
        ["zone", "period", "mean"],
        orient="row",
    ).with_columns(mean_low=pl.col("mean") - 0.2, mean_high=pl.col("mean") + 0.2)
    assert max(map(len, classes_of(rows, "mean").labels)) <= len("-0.021")


@pytest.mark.parametrize("name", ["a.pdf", "a.png", "a.svg"])
def test_a_write_that_fails_midway_is_one_message(tmp_path, name):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(hometown.InputError, match="could not be written"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (4_096, limits[1]))
            publish(publication(COUNT, NAMES), tmp_path / name)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_one_destination_is_drawn_to_scale():
    rows = {"origin": ["A", "B"], "destination": "Isle", "accounts": [37, 13], "share": [0.37, 0.13]}
    first, second = (
        path.get_extents().width for path in marks_of(hometown.plot(with_intervals(rows))).get_paths()
    )
    assert second / first == pytest.approx(13 / 37)


def test_hexagons_by_period_have_towns_and_a_scale_and_are_only_near_their_names(tmp_path):
    cells = [h3.latlng_to_cell(lat, -73.97, 7) for lat in (40.65, 40.7, 40.78)]
    table = pl.concat(count_table(dict.fromkeys(cells, 50), period=pl.lit(year)) for year in ("2012", "2013"))
    published = publication(table, "h3:7", periods=["2012", "2013"])
    publish(published, tmp_path / "a.svg")
    texts = texts_of(tmp_path / "a.svg")
    assert texts.count("Brooklyn") == 2 and sum(text.endswith(" km") for text in texts) == 2
    assert all(label.startswith("cell near ") for label in Drawing.of(published).rows["label"])


def test_a_private_figure_says_so_apart_from_its_small_print(tmp_path):
    publish(publication(COUNT, NAMES, min_count=0), tmp_path / "a.svg")
    assert any(text.startswith("Do not publish") for text in texts_of(tmp_path / "a.svg"))
