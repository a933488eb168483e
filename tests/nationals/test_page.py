import time
from datetime import UTC, datetime

import polars as pl
import pytest

import hometown
from hometown import merge_labels, sample

LOOK_S = 0.4
MARKUP = '</script><img src=x onerror="window.ran = 1"><b>bold</b> {{ 7 * 7 }}'
USERS = ["1234567890123456789", "=1+1", 'a,"b"', "plain", "x;y", "2", "last", "more"]
POSTS = pl.DataFrame(
    {"user": user, "time": datetime(2021, 1, day, tzinfo=UTC), "text": f"day {day} {MARKUP}", "bio": MARKUP}
    | {"name": f"Name {user}", "profile_location": "Colón", "followers": day}
    for user in USERS
    for day in (*range(7, 13), *range(1, 7))
)


@pytest.fixture(scope="module")
def drawn():
    return sample(POSTS)["user"].to_list()


def start(tab, path, name="ana"):
    tab.open(path)
    sign_in(tab, name)
    return tab


def sign_in(tab, name):
    tab.click("#name")
    tab.type([*name, "Enter"])


def answer(tab, keys):
    """Press keys at the pace of someone who looks at each account."""
    for key in keys:
        tab.press(key)
        time.sleep(LOOK_S * (key in "ynu"))


def jump(tab, typed):
    tab.click("#number")
    tab.type([*typed, "Enter"])


def on_screen(tab):
    return int(tab.text("#place").split()[1])


def saved(tab):
    """The saved labels by the account's number."""
    return dict(pl.read_csv(tab.save(), schema_overrides={"label": pl.Int8}).select("number", "label").rows())


@pytest.fixture
def page(tab, tmp_path):
    sample(POSTS, tmp_path / "page.html", country=MARKUP)
    return start(tab, tmp_path / "page.html")


def test_a_profile_and_ten_latest_posts_are_shown_as_text(page, drawn, tmp_path):
    assert page.text("#who") == f"Name {drawn[0]}"
    assert page.text("#bio") == MARKUP and MARKUP in page.text("h1")
    assert page.text("#figures") == "12 followers" and "Colón" in page.text("#location")
    posts = page.run("[...document.querySelectorAll('.text')].map((post) => post.innerText)")
    assert posts == [f"day {day} {MARKUP}" for day in range(12, 2, -1)]
    assert page.run("[document.images.length, window.ran ?? 0]") == [0, 0]
    assert (tmp_path / "page.html").stat().st_mode & 0o077 == 0


def test_answers_outlast_a_reload_and_are_saved_for_the_right_accounts(page, drawn):
    answer(page, "yyzn")
    page.reload()
    assert (page.text("#status"), on_screen(page)) == ("2 of 8 answered.", 3)
    answer(page, "uynyny")
    assert page.box("#done")["height"]
    file = page.save()
    assert file.name == "labels-ana.csv" and "\n'=1+1," in file.read_text()
    expected = [*zip(drawn, [1, 0, None, 1, 0, 1, 0, 1], strict=True)]
    assert merge_labels(file).select("user", "label").rows() == expected


def test_labellers_on_one_computer_keep_their_own_answers(page, tmp_path):
    answer(page, "yy")
    second = start(page.another(), tmp_path / "page.html", "Bo Li")
    assert (second.text("#labeller"), second.text("#status")) == ("Bo Li", "0 of 8 answered.")
    answer(second, "n")
    assert second.save().name == "labels-bo-li.csv" and saved(second) == {1: 0}
    second.click("#sign-out")
    sign_in(second, "ANA")
    answer(second, "n")
    answer(page, "u")  # her first tab still shows account 3
    assert saved(page) == {1: 1, 2: 1, 3: None}


def test_an_audit_says_so_and_has_answers_of_its_own(page, tmp_path):
    answer(page, "y")
    kept = pl.DataFrame({"user": USERS, "national": 1})
    sample(POSTS, tmp_path / "page.html", country=MARKUP, among=kept)
    audit = start(page.another(), tmp_path / "page.html")
    assert audit.text("h1").startswith("Audit") and audit.text("#status") == "0 of 8 answered."
    answer(audit, "n")
    assert audit.save().name == "audit-ana.csv"


def test_a_larger_page_goes_on_from_a_smaller_one(tab, tmp_path):
    sample(POSTS, tmp_path / "page.html", size=3)
    answer(start(tab, tmp_path / "page.html"), "yny")
    sample(POSTS, tmp_path / "page.html", size=6)
    larger = start(tab.another(), tmp_path / "page.html")
    assert (larger.text("#status"), on_screen(larger)) == ("3 of 6 answered.", 4)


def test_saved_labels_load_on_another_computer(page, tmp_path):
    answer(page, "ynuyynn")
    (copy := tmp_path / "copy.csv").write_bytes(page.save().read_bytes())
    page.run("localStorage.clear()")
    page.reload()
    page.load(copy)
    assert on_screen(page) == 8 and page.save().read_bytes() == copy.read_bytes()


@pytest.mark.parametrize(
    "form",
    [
        {},  # as the first release saved them
        {"separator": ";", "include_bom": True, "line_terminator": "\r\n"},
        {"separator": "\t", "quote_style": "always"},
    ],
    ids=["plain", "spreadsheet", "tabs"],
)
def test_files_of_user_and_label_alone_load(page, drawn, tmp_path, form):
    labels = pl.DataFrame({"user": [*drawn[:0:-1], "stranger"], "label": [1, 0, None, 1, 1, 0, 0, 1]})
    labels.write_csv(tmp_path / "old.csv", **form)
    page.load(tmp_path / "old.csv")
    assert "1 more are for accounts that are not on this page" in page.text("#message")
    assert saved(page) == {2: 0, 3: 0, 4: 1, 5: 1, 6: None, 7: 0, 8: 1}


def test_loading_asks_before_it_mixes_or_replaces_answers(page, drawn, tmp_path):
    answer(page, "y")
    for labeller, agree, expected in [
        ("bo", "false", {1: 1}),
        ("ana", "false", {1: 1, 2: 0}),
        ("ana", "true", {1: 0, 2: 0}),
    ]:
        pl.DataFrame({"user": drawn[:2], "label": 0, "labeller": labeller}).write_csv(tmp_path / "file.csv")
        page.run(f"window.agree = {agree}")
        page.load(tmp_path / "file.csv")
        assert saved(page) == expected
    assert "by bo" in page.run("asked[0]")


def test_a_faulty_file_loads_nothing(page, tmp_path):
    for text, message in [
        ("a,b\n1,2\n", "no columns named user and label"),
        ("user,label\nplain,1\nlast,maybe\n", "row 2"),
        ("user,label\nplain,1\nplain,0\n", "otherwise"),
        ("user,label\nnobody,1\n", "none of its accounts"),
    ]:
        (tmp_path / "bad.csv").write_text(text)
        page.load(tmp_path / "bad.csv")
        assert message in page.text("#message") and page.text("#status") == "0 of 8 answered."


def test_a_disputed_number_opens_the_disputed_account_though_one_was_skipped(page, drawn, tmp_path):
    answer(page, "y")
    page.click("#next")
    answer(page, "yyy")
    (first := tmp_path / "first.csv").write_bytes(page.save().read_bytes())
    page.click("#sign-out")
    sign_in(page, "bo")
    answer(page, "yyyny")
    hometown.train(
        "nationals",
        POSTS,
        known=[first, page.save(), pl.DataFrame({"user": USERS, "label": 1})],
        talk_over=tmp_path / "talk.csv",
    )
    [(cell, number)] = pl.read_csv(tmp_path / "talk.csv", infer_schema=False).select("user", "number").rows()
    for typed, user in [(number, drawn[3]), ("plain", "plain"), (cell, drawn[3]), ("@2", "2"), USERS[:1] * 2]:
        jump(page, typed)
        assert page.text("#who") == f"Name {user}"


def test_one_deliberate_act_gives_one_label(page, drawn):
    page.resize(900, 400)
    page.click("#no")
    page.press(" ")
    assert page.text("#last") == f"Last answer: No for 1, Name {drawn[0]}"
    time.sleep(0.6)
    page.run("scrollTo(0, 0)")
    page.click("#yes", times=2)
    time.sleep(LOOK_S)
    page.press("y", repeats=5)
    time.sleep(LOOK_S)
    page.run("document.querySelector('#unsure').focus()")
    page.press("Enter", repeats=5)
    assert saved(page) == {1: 0, 2: 1, 3: 1, 4: None}


def test_a_doubled_or_brushed_key_gives_one_answer(page):
    for keys in ("yy", "nu"):
        page.brush(keys)
        time.sleep(LOOK_S)
    page.run("document.querySelector('#unsure').focus()")
    page.brush(["Enter", "Enter"])
    assert on_screen(page) == 4 and saved(page) == {1: 1, 2: 0, 3: None}


def test_an_answer_can_be_put_right_at_once(page):
    page.brush("yzn")
    assert saved(page) == {1: 0}


def test_after_a_failed_go_the_letters_go_to_the_box(page):
    answer(page, "n")
    page.click("#number")
    page.type("@sunny")
    page.click("#jump button")
    page.type([*"@sunny", "Enter"])
    assert "no account @sunny." in page.text("#message") and page.text("#status") == "1 of 8 answered."
    answer(page, ["Escape", "y"])
    assert saved(page) == {1: 0, 2: 1}


def test_a_handle_is_found_with_or_without_its_at(tab, tmp_path):
    sample(pl.DataFrame({"user": ["a", "b", "@Cy"], "handle": ["@Ana", "Bo", None]}), tmp_path / "page.html")
    start(tab, tmp_path / "page.html")
    for typed, shown in [("@ana", "@Ana"), ("@bo", "@Bo"), ("Ana", "@Ana"), ("@cy", "@Cy")]:
        jump(tab, typed)
        assert tab.text("#who") == shown


def test_a_new_name_is_told_of_those_in_use(page):
    answer(page, "yn")
    page.click("#sign-out")
    sign_in(page, "Anna")
    assert "To go on as ana," in page.text("#message")
    page.click("#sign-out")
    assert page.run("document.querySelectorAll('#names button').length") == 1
    page.click("#names button")
    assert page.text("#status") == "2 of 8 answered."


def test_labels_and_audits_do_not_load_into_each_others_page(page, drawn, tmp_path):
    answer(page, "y")
    (labels := tmp_path / "first.csv").write_bytes(page.save().read_bytes())
    sample(POSTS, tmp_path / "audit.html", among=pl.DataFrame({"user": USERS, "national": 1}))
    audit = start(page.another(), tmp_path / "audit.html")
    audit.load(labels)
    assert "this page is an audit" in audit.text("#message") and audit.text("#status") == "0 of 8 answered."
    answer(audit, "nn")
    page.load(audit.save())
    assert "it is from an audit" in page.text("#message") and page.text("#status") == "1 of 8 answered."


def test_a_file_with_no_purpose_is_questioned_only_if_its_numbers_are_another_pages(page, drawn, tmp_path):
    for numbers, count in [([2, 1], 0), ([1, 2], 2)]:
        earlier = pl.DataFrame({"user": drawn[:2], "label": 1, "number": numbers, "labeller": "ana"})
        earlier.write_csv(tmp_path / "earlier.csv")
        page.load(tmp_path / "earlier.csv")
        assert page.text("#status") == f"{count} of 8 answered." and page.run("asked.length") == 1


def test_two_tables_of_one_length_with_no_ids_keep_their_answers_apart(tab, counts, tmp_path):
    sample(counts.drop("user").head(50), tmp_path / "page.html")
    answer(start(tab, tmp_path / "page.html"), "y")
    for table, count in [(counts.tail(50), 0), (counts.head(50), 1)]:
        sample(table.drop("user"), tmp_path / "page.html")
        assert start(tab.another(), tmp_path / "page.html").text("#status") == f"{count} of 50 answered."


def test_undo_after_looking_back_restores_the_answer_that_was_replaced(page):
    answer(page, ["y", "ArrowLeft", "n", "ArrowLeft", "z"])
    assert saved(page) == {1: 1}


def test_each_unhurried_click_on_undo_counts_and_a_double_click_counts_once(page):
    answer(page, "yyyyy")
    # The system numbers clicks that are under half a second apart.
    click = "document.querySelector('#undo').dispatchEvent(new MouseEvent('click', {detail: %d}))"
    for number in (1, 2, 3):
        page.run(click % number)
        time.sleep(0.43)
    page.click("#undo", times=2)
    assert saved(page) == {1: 1}


def test_undo_takes_back_what_is_in_view_and_redo_restores_it(page):
    answer(page, "yyynyy")
    jump(page, "99")
    page.type(["Backspace"] * 3)
    assert "no account 99" in page.text("#message") and page.text("#status") == "6 of 8 answered."
    page.run("document.querySelector('#number').value = ''")
    jump(page, "4")
    answer(page, "zzz")
    assert on_screen(page) == 4 and saved(page) == {1: 1, 2: 1, 3: 1, 5: 1, 6: 1}
    page.click("#redo")
    answer(page, ["ArrowLeft", "y", "z"])
    assert on_screen(page) == 4 and saved(page) == {1: 1, 2: 1, 3: 1, 4: 0, 5: 1, 6: 1}


def test_an_answer_goes_to_the_account_on_screen_and_leads_to_the_next(page):
    page.click("#number")
    page.type("7")
    page.click("#yes")
    time.sleep(LOOK_S)
    page.run("document.querySelector('#number').value = ''")
    jump(page, "5")
    answer(page, "n")
    assert on_screen(page) == 6 and saved(page) == {1: 1, 5: 0}
    page.click("#resume")
    assert on_screen(page) == 2


def test_a_russian_keyboard_answers_by_the_keys_places(page):
    for key, code in [("н", "KeyY"), ("т", "KeyN"), ("г", "KeyU"), ("я", "KeyZ"), (";", "KeyZ")]:
        event = {"key": key, "code": code}
        page.run(f"dispatchEvent(new KeyboardEvent('keydown', {event}))")
        time.sleep(LOOK_S)
    assert saved(page) == {1: 1, 2: 0}


def test_on_a_phone_the_criteria_come_first_and_the_bar_is_small(tab, tmp_path):
    sample(POSTS, tmp_path / "page.html", country="Panama")
    tab.resize(360, 640)
    answer(start(tab, tmp_path / "page.html"), "y")
    assert tab.box("#criteria")["bottom"] < tab.box("#who")["top"] < 400
    assert tab.run("document.documentElement.scrollWidth") <= 360
    tab.run("scrollTo(0, 600)")
    assert tab.box(".bar")["top"] == 0 and tab.box(".bar")["height"] < 640 / 6


@pytest.mark.parametrize("size", [(360, 640), (760, 240)], ids=["upright", "on its side"])
def test_on_a_phone_the_next_account_is_in_view_though_the_criteria_were_open(tab, tmp_path, size):
    sample(POSTS, tmp_path / "page.html")
    tab.resize(*size)
    start(tab, tmp_path / "page.html").run(
        "(document.querySelector('#criteria').open = true, scrollTo(0, 0))"
    )
    tab.click("#yes")
    assert tab.box(".bar")["bottom"] <= tab.box("#who")["top"] < tab.box("#who")["bottom"] <= size[1]


def test_the_page_passes_an_automated_check_of_accessibility(page):
    answer(page, ["y", "ArrowLeft"])
    assert page.accessibility_faults() == {}
    page.click("#sign-out")
    assert page.accessibility_faults() == {}


def test_handles_read_from_the_left_among_arabic(tab, tmp_path):
    post = {"user": "1", "name": "ليلى حسن", "handle": "_99layla", "text": "@_friend1 صباح الخير"}
    sample(pl.DataFrame([post]), tmp_path / "page.html")
    start(tab, tmp_path / "page.html")
    for place in ("#who", ".text"):
        lefts = tab.run(
            f"""[...document.querySelector('{place} [dir=ltr]').textContent].map((_, at) => {{
              const range = new Range(), node = document.querySelector('{place} [dir=ltr]').firstChild;
              range.setStart(node, at), range.setEnd(node, at + 1);
              return range.getBoundingClientRect().left;
            }})"""
        )
        assert len(lefts) == 9 and lefts == sorted(lefts)
    assert tab.run("getComputedStyle(document.querySelector('.text')).direction") == "rtl"
