import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from hometown.io.posts.repeats import standing

ROWS = st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 5), st.sampled_from([1.0, 2.0])), max_size=20)


@given(ROWS, st.booleans())
def test_the_first_of_equal_rows_stands_whether_or_not_they_are_in_time_order(rows, in_time_order):
    rows = sorted(rows, key=lambda row: row[1]) if in_time_order else rows
    schema = {"user": pl.String, "time": pl.Datetime("us", "UTC"), "lat": pl.Float64}
    posts, set_aside = standing(pl.DataFrame(rows, schema, orient="row"))[:2]
    assert posts.with_columns(pl.col("time").to_physical()).rows() == list(dict.fromkeys(rows))
    assert set_aside.total() == len(rows) - posts.height
