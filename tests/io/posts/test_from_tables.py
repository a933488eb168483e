from datetime import UTC, datetime

import geopandas
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from post_records import TIME

from hometown import InputError, read_posts
from hometown.api.read import describe_posts
from hometown.io.posts.corpus import open_corpus
from hometown.io.posts.from_tables import RUINED_IDS

LATER = datetime(2019, 3, 25, 22, 10, tzinfo=UTC)
CLEAN = [("007", TIME, 40.75, -73.98), ("7", LATER, 41.5, -72.0)]


@pytest.fixture
def saved(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "posts.csv").write_bytes(text.encode(encoding))
        return tmp_path / "posts.csv"

    return write


def located(source, **options):
    return read_posts(source, **options).select("user", "time", "lat", "lon").rows()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffUser ID;Time (UTC);Latitude;Longitude\r\n"
        "007;04.03.2019 10:00;40,75;-73,98\r\n7;25.03.2019 22:10;41,5;-72",
        "Export\n\nuser,ts,lat,lng,\n"
        "007,1551693600,40.75,-73.98,\n,,,,\n  \n7,1553551800000,41.5,-72,\n,,,,\n",
        "sep=|\rlon|lat|created_at|author\r"
        "-73.98|40.75|2019-03-04T05:00-05:00|007\r-72|41.5|2019-03-26 03:40+0530|7\r",
        "user\tdate\tutc_time\ty\tx\n"
        "007\t3/4/19\t10:00 AM\t40.75 N\t73.98 W\n7\t3/25/19\t10:10 PM\t41.5\t−72\n",
        'user, time, lat, lon\n"007", "4 March 2019, 10:00 UTC", 40.75, -73.98\n'
        "7.0, 20190325T221000Z, 41.5, -72\n"
        "Total,,82.25,-145.98\n",
    ],
)
def test_tables_as_people_save_them(saved, text):
    assert located(saved(text)) == CLEAN


def test_a_workbook_with_a_title_and_a_rounded_id(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "posts.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet().write(0, 0, "Notes")
        sheet = book.add_worksheet()
        rows = [(user, time.replace(tzinfo=None), *point) for user, time, *point in CLEAN]
        for number, row in enumerate(
            [["Posts"], [], ["User", "Time", "Lat", "Lon"], *rows, (9e17, *rows[0][1:])]
        ):
            sheet.write_row(number, 1, row)
    assert located(tmp_path / "posts.xlsx", times="utc") == CLEAN
    assert describe_posts(tmp_path / "posts.xlsx", times="utc")["set_aside"] == {RUINED_IDS: 1}


def test_a_time_with_no_zone_needs_an_option_or_a_telling_name(saved):
    text = "user,{},lat,lon\n7,2019-03-04 19:00,35.7,139.7\n"
    with pytest.raises(InputError, match=r"line 2.*times="):
        read_posts(saved(text.format("time")))
    for name, times in [
        ("time", "local"),
        ("time", "Asia/Tokyo"),
        ("local_time", None),
        ("local_time", "utc"),
    ]:
        assert read_posts(saved(text.format(name)), times=times)["time"].to_list() == [TIME]
    assert read_posts(saved(text.format("time_utc")), times="local")["time"].dt.hour().to_list() == [19]


def test_local_times_with_no_point_are_kept(saved):
    posts = read_posts(saved("user,time\n7,2019-03-04 19:00\n"), times="local")
    assert posts.select("time", "local_time").rows() == [(None, datetime(2019, 3, 4, 19))]
    assert read_posts(posts).equals(posts)


def test_day_and_month_are_settled_for_the_whole_file(saved):
    text = "user,utc_time\n" + "".join(f"{n},04/03/2019 10:00\n" for n in range(9_000))
    with pytest.raises(InputError, match=r"line 2.*date_order"):
        read_posts(saved(text))
    assert read_posts(saved(text), date_order="dmy")["time"][0] == TIME
    assert read_posts(saved(text + "z,25/03/2019 10:00\n"))["time"][0] == TIME
    with pytest.raises(InputError, match=r"line 9,003.*date_order"):
        read_posts(saved(text + "z,25/03/2019 10:00\nz,03/25/2019 10:00\n"))


@pytest.mark.parametrize("encoding", ["cp932", "utf-16"])
def test_another_encoding_must_be_named(saved, encoding):
    path = saved("user,text\n7,雨です\n", encoding)
    with pytest.raises(InputError, match="`encoding`"):
        read_posts(path)
    assert read_posts(path, encoding=encoding)["text"].to_list() == ["雨です"]


def test_ids_never_pass_through_a_float(saved):
    rows = "1,900000000000000001,\n2,900000000000000002,900000000000000001\n3,9.00000E+17,\n"
    path = saved("id,author_id,in_reply_to_user_id\n" + rows)
    first, second = "900000000000000001", "900000000000000002"
    assert read_posts(path).select("user", "reply_to").rows() == [(first, None), (second, first)]
    assert describe_posts(path)["set_aside"] == {RUINED_IDS: 1}


def test_pandas_ids_as_floats_and_as_mixed_objects():
    for ids in ([7.0, 12.0, 9e17], pd.Series([7, "12", 9e17], dtype=object)):
        assert list(read_posts(pd.DataFrame({"user": ids, "other": [1, "a", {}]}))["user"]) == ["7", "12"]


def test_geopandas_points_and_mixed_offsets():
    times = [datetime.fromisoformat(time) for time in ("2019-03-04T05:00-05:00", "2019-03-25T18:10-04:00")]
    points = geopandas.points_from_xy([-73.98, -72], [40.75, 41.5], crs=4326)
    posts = read_posts(geopandas.GeoDataFrame({"user": ["007", "7"], "time": times}, geometry=points))
    assert list(posts[["user", "time", "lat", "lon"]].itertuples(index=False, name=None)) == CLEAN


def test_a_useless_point_is_dropped_and_its_row_kept(saved):
    points = ["40.75,-73.98", "1,2", "3,4", "0,0", ",", "NaN,5", "139.7,35.7", "here,5"]
    path = saved("user,lat,lon\n" + "".join(f"{n},{point}\n" for n, point in enumerate(points)))
    assert read_posts(path)["lon"].to_list() == [-73.98, 2, 4, *[None] * 5]
    assert sorted(describe_posts(path)["remarks"].values()) == [1, 2, 2]


def test_swapped_coordinates_are_an_error_that_an_option_mends(saved):
    path = saved("user,lat,lon\n1,139.7,35.7\n2,139.8,35.6\n")
    with pytest.raises(InputError, match="swapped"):
        read_posts(path)
    assert read_posts(path, columns={"lat": "lon", "lon": "lat"})["lat"].to_list() == [35.7, 35.6]


def test_columns_can_be_mapped_and_mistakes_are_named(saved):
    path = saved("Who,Said\n7,rain\n")
    assert read_posts(path, columns={"user": "who", "text": "Said"})["text"].to_list() == ["rain"]
    for columns, message in [
        ({}, "Who, Said.*columns=..user"),
        ({"user": "Who", "text": "x"}, "`x`"),
        ({"usr": "Who"}, "usr"),
    ]:
        with pytest.raises(InputError, match=message):
            read_posts(path, columns=columns)


def test_a_message_never_shows_a_headerless_files_data(saved):
    with pytest.raises(InputError) as error:
        read_posts(saved("secret,40.75,-73.98\n"))
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("period", "users"),
    [
        ({"start": "2019-03-05"}, ["7"]),
        ({"end": "2019-03-25"}, ["007", "7"]),
        ({"end": "2019-03-25T22:10Z"}, ["007"]),
        ({"end": "2019-03-25", "times": "Asia/Tokyo"}, ["007"]),
    ],
)
def test_a_period(period, users):
    table = pl.DataFrame(CLEAN, schema=["user", "time", "lat", "lon"], orient="row")
    assert read_posts(table, **period)["user"].to_list() == users


def test_text_gives_mentions_and_plain_reposts():
    texts = ["@u1 and あ@u2, me@mail.example", "RT @u3: cold", "so true RT @u3: cold", "RT @u3: typed here"]
    posts = read_posts(pl.DataFrame({"user": "a", "text": texts, "lat": [None] * 3 + [1.0], "lon": 2.0}))
    assert posts["mentions"][0].to_list() == ["u1", "u2"]
    assert posts["repost_of"].to_list() == [None, "u3", None, None]
    assert posts["is_repost"].to_list() == [False, True, False, False]


def test_a_short_id_is_a_repeat_only_at_the_same_time():
    table = pl.DataFrame({"user": "a", "id": [1, 1, 1], "time": [TIME, LATER, TIME]})
    assert read_posts(table)["time"].to_list() == [TIME, LATER]


def test_extra_columns_are_kept_under_the_names_given(saved):
    path = saved("user;Mood;zip;topic;likes;point\na;0,25;00501;rain;3;7\nb;;10001;5;4;8\n")
    posts = read_posts(path, keep=["mood", "zip", "topic", "likes", "point", "like_count"])
    assert posts.columns[-5:] == ["mood", "zip", "topic", "likes", "point"]
    assert posts[:, -5:].rows() == [(0.25, "00501", "rain", 3, 7), (None, "10001", "5", 4, 8)]
    with pytest.raises(InputError, match=r"no column `age`.*Mood"):
        read_posts(path, keep="age")


def test_a_column_of_numbers_may_be_missing_from_some_tables():
    tables = [pl.DataFrame({"user": ["a", "b"], "mood": ["2", "n/a"]}), pl.DataFrame({"user": ["c"]})]
    with open_corpus(tables, [], {}, numbers=["mood"]) as corpus:
        assert corpus.posts.table().rows() == [("a", 2.0), ("b", None), ("c", None)]
        assert corpus.filled["mood"] == 1


FIELD_SETS = [["time"], ["local_time", "lat", "bot"], ["time", "text", "mentions"], ["mentions"]]


def rows_seen(source, **options):
    counts = set()
    for fields in FIELD_SETS:
        with open_corpus(source, fields, options) as corpus:
            counts.add(corpus.posts.table().height)
    return counts


@pytest.mark.parametrize(
    "differs", [{"text": list("abcc")}, {"score": [1, 2, 3, 3]}, {"lat": [1, 2, 3, 3], "lon": 2}]
)
@pytest.mark.parametrize("time", ["2019-03-04", "2019-03-04 10:30"])
def test_every_command_sees_the_same_rows_without_ids(differs, time):
    assert rows_seen(pl.DataFrame({"user": "a", "time": time, **differs}), times="utc") == {3}


def test_the_hour_that_autumn_repeats_holds_no_repeats():
    times = ["2019-11-03T05:30Z", "2019-11-03T06:30Z", "2019-11-03T06:30Z"]
    assert rows_seen(pl.DataFrame({"user": "a", "time": times, "lat": 40.75, "lon": -73.98})) == {2}


def test_a_short_id_repeats_whether_or_not_a_point_gives_its_zone():
    assert rows_seen(
        pl.DataFrame({"user": "a", "id": 5, "time": TIME, "lat": [40.75, None], "lon": -73.98})
    ) == {1}


def test_a_row_with_an_unreadable_time_is_lost_to_every_command():
    assert rows_seen(pl.DataFrame({"user": list("abc"), "time": ["2019-03-04T10:00Z"] * 2 + ["soon"]})) == {2}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("date,hour\n2019-03-04,10", {"times": "utc"}),
        ("Date,Hour,Minute\n20190304,15,30", {"times": "Asia/Kolkata"}),
        ("date_utc,time\n4 Mar 2019,1000", {}),
        ("Time (UTC+9)\n2019-03-04 19:00", {"times": "utc"}),
        ("Time (JST)\n2019-03-04 19:00", {"times": "Asia/Tokyo"}),
        ("time\n2019/03/04(Mon) 19:00 (JST)", {"times": "utc"}),
        ("time\n2019030410", {"times": "utc"}),
        ("time\n19/03/04 10:00", {"times": "utc", "date_order": "ymd"}),
        ("time\n2019-03-04 19:00 JST", {"times": "utc"}),
        ("time\n2019-03-04 05:00 EST", {"times": "Asia/Tokyo"}),
        ("time\n2019-03-04 04:00 CST", {"times": "America/Chicago"}),
        ("time\n2019-03-04 18:00 CST", {"times": "Asia/Shanghai"}),
        ("time\n2019-03-04 18:00 SGT", {"times": "Asia/Singapore"}),
    ],
)
def test_a_time_is_the_instant_that_the_file_states(saved, text, options):
    path = saved("user," + text.replace("\n", "\n7,"))
    assert read_posts(path, **options)["time"].to_list() == [TIME]


@pytest.mark.parametrize(
    ("times", "option", "message"),
    [
        (["16/01/04 08:00", "16/01/05 08:00"], "utc", "ymd"),
        (["2019-03-04 04:00 CST"], "utc", "CST"),
        (["2019-03-04 05:00 [America/New_York]"], "utc", "not a date and time"),
        (["2019-03-04 04:00 CST"], "local", "CST"),
        (["2019-03-04 10:00 GMT"] * 5 + ["2019-07-04 10:00 IST"], "utc", "line 7.*IST"),
    ],
)
def test_a_time_in_doubt_is_refused(saved, times, option, message):
    with pytest.raises(InputError, match=message):
        read_posts(saved("user,time\n" + "".join(f"7,{time}\n" for time in times)), times=option)


def test_a_zone_in_the_columns_name_is_not_overruled(saved):
    with pytest.raises(InputError, match="in JST, not UTC"):
        read_posts(saved("user,Time (JST)\n7,2019-03-04 19:00\n"), times="utc")


def test_a_two_digit_year_is_last_where_that_number_varies_least(saved):
    path = saved("user,utc_time\n7,04/03/19 10:00\n7,25/03/19 22:10\n")
    assert read_posts(path)["time"].to_list() == [TIME, LATER]


def test_a_last_row_is_a_total_only_if_it_is_no_post(saved):
    rows = "user,time,likes\na,1551693600,1\nb,1551693601,2\n"
    assert read_posts(saved(rows + "Sum,1551693602,3\n"))["user"].to_list() == ["a", "b", "Sum"]
    for total in ("Sum,,3", "Total,3103387201,3"):
        assert describe_posts(saved(rows + total))["set_aside"] == {"a last row of totals": 1}


def test_a_table_with_no_rows_is_an_error(saved):
    for source in (saved("user,time\n"), pl.DataFrame(schema={"user": pl.String})):
        with pytest.raises(InputError, match="holds no posts"):
            read_posts(source)


def test_a_command_can_store_fields_in_a_smaller_form():
    def shrink(batch):
        return batch.with_columns(pl.col("text").str.len_chars())

    with open_corpus(pl.DataFrame({"user": ["a"], "text": "rain"}), ["text"], {}, shrink=shrink) as corpus:
        assert corpus.posts.table().rows() == [("a", 4)]


@pytest.mark.parametrize("whole_ids", [0, 2_500])
def test_posts_of_one_minute_stay_apart_when_their_ids_were_rounded(whole_ids):
    ids = [str(10**18 + n) for n in range(whole_ids)] + ["1.0E+18"] * 3
    table = pl.DataFrame({"id": ids, "text": map(str, range(len(ids)))}).with_columns(
        user=pl.lit("a"), time=TIME
    )
    assert rows_seen(table) == {len(ids)}


@pytest.mark.parametrize(
    ("name", "instant", "columns"),
    [
        ("time", "2019-03-04T10:00:00Z", {}),
        ("created_at", "Mon Mar 04 10:00:00 +0000 2019", {}),
        ("timestamp", "1551693600", {}),
        ("timestamp_utc,user_screen_name", "1551693600,ann", {}),
        ("sent", "2019-03-04T11:00:00+01:00", {"time": "sent"}),
    ],
)
def test_a_stated_instant_wins_over_the_collectors_clock(saved, name, instant, columns):
    path = saved(f"user_id,local_time,{name},lat,lon\n7,2019-03-04T11:00:00,{instant},35.7,139.7\n")
    assert read_posts(path, columns=columns)["time"].to_list() == [TIME]
    with open_corpus(path, ["local_time", "lat", "lon"], {"columns": columns}) as corpus:
        assert corpus.posts.table()["local_time"].to_list() == [datetime(2019, 3, 4, 19)]  # Tokyo's


def test_a_bare_date_does_not_win_over_a_local_time(saved):
    path = saved("user,date,local_time,lat,lon\n7,2019-03-04,2019-03-04 19:00,35.7,139.7\n")
    assert read_posts(path)["time"].to_list() == [TIME]


def test_a_tweets_location_and_creation_are_known_by_those_names(saved):
    posts = read_posts(saved("user,tweet_created,tweet_location\n7,2019-03-04 02:00:00 -0800,Leeds\n"))
    assert posts.select("time", "profile_location").rows() == [(TIME, "Leeds")]
