import csv
import io
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hometown import InputError
from hometown.io.known import read_known_homes
from hometown.io.tables import Column, delimited, find_columns, read_table


@pytest.fixture
def saved(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return write


def column(path, kind):
    return read_table(path, {"a": Column(kind)}, {}, what="table")["a"].to_list()


CELL = st.text('x,;" \né', max_size=12)


@settings(max_examples=80)
@given(
    rows=st.lists(st.tuples(CELL, st.just("1"), CELL) | st.just(()), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    part_bytes=st.integers(5, 200),
)
def test_parts_cut_anywhere_give_what_the_csv_module_wrote(
    rows, separator, quoting, part_bytes, tmp_path_factory
):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(["anb", *rows])
    path = tmp_path_factory.getbasetemp() / "cut.csv"
    path.write_bytes(text.getvalue().encode())
    with patch.object(delimited, "PART_BYTES", part_bytes):
        table = read_table(path, dict.fromkeys("anb", Column("text")), {}, what="table")
    assert table.rows() == [tuple(cell.strip() or None for cell in row) for row in rows if row]


def test_a_broken_line_harms_no_row_whose_text_spans_lines(saved):
    assert column(saved('b,a\n1,"rain, ""tea""\nand more"\nbroken\n2,x\n'), "text") == [
        'rain, "tea"\nand more',
        "x",
    ]


def test_quotes_in_unquoted_text_are_letters(saved):
    texts = ['5" tall', '"Hi" he said', '"never closed', "x^ plain"]
    assert column(saved("a\tb\n" + "".join(f"{text}\t1\n" for text in texts)), "text") == texts


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("number", "a;b\n1.234,5;x\n1.234;x\nn/a;x\n", [1234.5, 1234, None]),
        ("number", 'a,b\n"1,234",x\n1.234,x\n(2),x\n', [1234, 1.234, -2]),
        ("number", "a;b\n35,685;x\n40,125;x\n", [35.685, 40.125]),
        ("count", "a;b\n1.234;x\n1 234 567;x\n12;x\n", [1234, 1234567, 12]),
        ("count", "a,b\n1.000,x\n0.000,x\n", [1, 0]),
        ("flag", "a\nYes\n0\nTRUE\n1.0\n", [True, False, True, True]),
        ("id", "a\n007\n7.0\n1e10\nNA\n'=x\n", ["007", "7", "1e10", "NA", "=x"]),
        ("ids", "a;b\n['@x', 'y'];1\n123,456;1\n[];1\n", [["x", "y"], ["123", "456"], []]),
    ],
)
def test_values(saved, kind, text, expected):
    assert column(saved(text), kind) == expected


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("number", "a;b\n12;x\n1,234;x\n", "line 3.*thousands"),
        ("number", 'a,b\n1,"x\ny"\n\nabout 5,x\n', "line 5.*not a number"),
        ("flag", "a\n1\nmaybe\n", "line 3"),
        ("id", "a\n9.0E+17\n", "line 2.*rounded"),
        ("id", "a,a\n1,2\n", "two columns"),
        ("id", "b\n1\n", "no `a` column"),
    ],
)
def test_a_doubtful_value_is_refused_with_its_line(saved, kind, text, message):
    with pytest.raises(InputError, match=message):
        column(saved(text), kind)


def test_a_header_alone_tells_which_columns_there_are(saved):
    columns = {name: Column("count") for name in ("followers", "likes")}
    assert find_columns(saved("Title\nFollowers;x\nnot a number;1\n"), columns, {}) == {"followers"}


def test_known_homes(saved):
    homes = read_known_homes(saved("User ID;Home lat;Home lon\n007;40,5;-73\n007;40,5;-73\n7;;\n"), {})
    assert homes.rows() == [("007", 40.5, -73), ("7", None, None)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, 2.0, None)], "only one"),
        ([(1, 139.0, 35.0)], "swapped"),
        ([(1, 2.0, 3.0), (1, 4.0, 5.0)], "second"),
    ],
)
def test_faulty_known_homes_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        read_known_homes(pl.DataFrame(rows, schema=["user", "lat", "lon"], orient="row"), {})


def test_rows_may_differ_in_empty_cells_at_their_end(saved):
    assert column(saved("a,b,\n1,x,\n2,x\n3,x,,,\n4,x,\n"), "degrees") == [1, 2, 3, 4]


def test_a_row_cut_within_its_quotes_swallows_no_other(saved):
    assert column(saved('b,a\n1,"cut\n2,plain\n3,"x, y"\n'), "text") == ['"cut', "plain", "x, y"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_a_carriage_return_within_a_text_ends_no_row(saved, end):
    assert column(saved(end.join(["a\tb", "one\rtwo\t1", "three\t2", "four\t3", ""])), "text") == [
        "one two",
        "three",
        "four",
    ]
