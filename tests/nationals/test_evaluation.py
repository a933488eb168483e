import polars as pl
import pytest
from scipy.stats import binomtest

import hometown


@pytest.fixture(scope="module")
def found(counts):
    return hometown.find_nationals(counts)


@pytest.fixture(scope="module")
def fresh(counts, found, truth):
    return hometown.sample(counts, among=found, size=200).join(truth, on="user")


def measured(labels):
    test = binomtest(labels["label"].sum(), labels.height)
    return pytest.approx((test.statistic, *test.proportion_ci(method="wilson")))


def purities(evaluation):
    return evaluation.tables["audit"].select("purity", "purity_low", "purity_high").rows()


def test_the_audit_draws_only_kept_accounts(found, fresh):
    assert fresh.join(found, on="user")["national"].to_list() == [1] * 200


def test_purity_before_and_after_from_two_samples(counts, found, fresh, truth):
    first = hometown.sample(counts).join(truth, on="user")
    audit = hometown.evaluate("nationals", counts, known=fresh, among=found, before=first)
    assert purities(audit) == [measured(first), measured(fresh)]


def test_without_a_first_sample_the_purity_before_is_modelled(found, fresh, truth):
    audit = hometown.evaluate("nationals", found, known=fresh)
    (_, low, high), after = purities(audit)
    assert low < truth["label"].mean() < high < low + 0.3
    assert after == measured(fresh) and audit.tables["audit"]["basis"].to_list() == ["model", "labels"]


def test_audit_labels_without_among_are_noticed(counts, found, truth, caplog):
    hometown.evaluate("nationals", counts, known=truth.head(385), method="bundled")
    assert "among=" not in caplog.text
    hometown.evaluate(
        "nationals", counts, known=truth.filter(found["national"] == 1).head(385), method="bundled"
    )
    assert "among=" in caplog.text


def test_labels_on_no_kept_account_are_refused(counts, found, truth):
    with pytest.raises(hometown.InputError, match=r"sample\(among="):
        hometown.evaluate(
            "nationals", counts, known=truth.filter(found["national"].cast(pl.Boolean).not_()), among=found
        )
