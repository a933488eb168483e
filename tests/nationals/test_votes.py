import polars as pl
import pytest
from scipy.stats import binomtest

import hometown
from hometown import InputError, merge_labels
from hometown.nationals.votes import read_votes


@pytest.fixture
def ballots(tmp_path):
    said = {"one": "1,1,0,1,1", "two": "1,0,0,0,1", "three": "1,1,0,,0"}
    for name, labels in said.items():
        rows = [f"person00{number},{label}\n" for number, label in enumerate(labels.split(","))]
        (tmp_path / f"{name}.csv").write_text("user,label\n" + "".join(rows))
    return [tmp_path / f"{name}.csv" for name in said]


def test_files_merge_by_vote(ballots, caplog):
    merged = merge_labels(ballots)
    assert merged["label"].to_list() == [1, 1, 0, None, 1]
    assert merged["talk_over"].to_list() == [False, True, False, True, True]
    assert "3 accounts to talk over" in caplog.text and "person00" not in caplog.text


def test_agreement_and_share_by_hand(ballots):
    summary = read_votes(ballots, {}).summary()
    seen, yes = (1 + 1 / 3 + 1 + 0 + 1 / 3) / 5, (1 + 2 / 3 + 0 + 1 / 2 + 2 / 3) / 5
    assert summary["agreement"] == pytest.approx(seen)
    assert summary["kappa"] == pytest.approx(1 - (1 - seen) / (2 * yes * (1 - yes)))
    interval = binomtest(3, 4).proportion_ci(method="wilson")
    assert [summary[name] for name in ("share", "share_low", "share_high")] == pytest.approx(
        [0.75, *interval]
    )


def test_a_file_named_twice_votes_once(ballots):
    assert merge_labels([ballots[0], ballots[0], ballots[1]])["label"].to_list() == [1, None, 0, None, 1]


def test_the_accounts_to_talk_over_go_to_a_private_file(counts, ballots, tmp_path):
    hometown.find_nationals(counts, known=ballots, talk_over=tmp_path / "talk.csv")
    assert pl.read_csv(tmp_path / "talk.csv")["user"].to_list() == ["person001", "person003", "person004"]
    assert (tmp_path / "talk.csv").stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="also an input"):
        hometown.find_nationals(counts, known=ballots, talk_over=ballots[0])


@pytest.mark.parametrize(
    ("users", "labels", "message"),
    [
        (["person001", "person001"], [1, 0], "a later row labels otherwise"),
        (["nobody", "else"], [1, 0], "None of the 2 labelled accounts"),
        (["person001", "person002"], [None, None], "No account has a label"),
        (["person001", "person002"], [1, 2], "label"),
    ],
)
def test_unusable_labels_are_refused(counts, users, labels, message):
    with pytest.raises(InputError, match=message):
        hometown.find_nationals(
            counts, known=pl.DataFrame({"user": users, "label": labels}, schema_overrides={"label": pl.Int8})
        )


def test_numbers_come_from_the_files_and_never_from_their_order(counts, tmp_path):
    def numbers(*known):
        hometown.train("nationals", counts, known=list(known), talk_over=tmp_path / "talk.csv")
        return pl.read_csv(tmp_path / "talk.csv").select("user", "number").rows()

    skipping = pl.DataFrame({"user": ["person007", "person002"], "label": 1, "number": [1, 3]})
    whole = pl.DataFrame(
        {"user": ["person007", "person005", "person002"], "label": [1, 1, 0], "number": [1, 2, 3]}
    )
    assert numbers(skipping, whole) == numbers(skipping.drop("number"), whole) == [("person002", 3)]
    assert numbers(skipping.drop("number"), whole.drop("number")) == [("person002", None)]
    assert numbers(skipping, whole.with_columns(number=pl.col("number").reverse())) == [("person002", None)]


def test_identical_files_are_questioned(truth, caplog):
    merge_labels([truth.head(60), truth.head(60).with_columns(pl.col("label").reverse())])
    assert "identical" not in caplog.text
    merge_labels([truth.head(60), truth.head(50).reverse()])
    assert "identical on all 50 accounts" in caplog.text


def test_one_labeller_votes_once(truth):
    ana, bo = (truth.head(4).with_columns(labeller=pl.lit(name)) for name in ("ana", "bo"))
    for known in ([ana.head(2), ana, bo], pl.concat([ana, bo])):
        assert merge_labels(known).select(pl.col("yes") + pl.col("no")).to_series().to_list() == [2] * 4
    with pytest.raises(InputError, match="same labeller, but differ on 4"):
        merge_labels([ana, ana.with_columns(label=1 - pl.col("label"))])


def test_labels_and_audits_are_not_taken_for_each_other(counts, truth):
    found = hometown.find_nationals(counts)
    labels = truth.head(100).with_columns(purpose=pl.lit("labels"))
    audit = truth.filter(found["national"] == 1).tail(100).with_columns(purpose=pl.lit("audit"))
    for known in (audit, [labels, audit], merge_labels(audit)):
        with pytest.raises(InputError, match="is an audit of the kept accounts"):
            hometown.find_nationals(counts, known=known)
    with pytest.raises(InputError, match="is an audit of the kept accounts"):
        hometown.evaluate("nationals", counts, among=found, known=audit, before=audit)
    with pytest.raises(InputError, match="is no audit"):
        hometown.evaluate("nationals", counts, among=found, known=[audit, labels])
    with pytest.raises(InputError, match="Merge each kind apart"):
        merge_labels(pl.concat([labels.head(5), audit]))
    stated, unstated = (
        hometown.evaluate("nationals", counts, among=found, known=audit.drop(drop), before=labels.drop(drop))
        for drop in ([], ["purpose"])
    )
    assert stated.tables["audit"].equals(unstated.tables["audit"])
