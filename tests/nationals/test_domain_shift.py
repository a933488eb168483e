import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.special import expit, logit

import hometown
from hometown import InputError, find_nationals
from hometown.nationals.domain_shift import connections, odds_shift, shift_odds
from hometown.nationals.interactions import COUNTS
from hometown.nationals.methods.logistic import method
from hometown.nationals.methods.logistic.bundled import fit_bundled

SHARES = [0.25, 0.5, 0.65, 0.9]


def redrawn(table, share, seed=0):
    rng, national = np.random.default_rng(seed), table["label"].to_numpy().astype(bool)
    rows = [
        rng.choice(np.flatnonzero(national == kind), round(800 * part))
        for kind, part in ((1, share), (0, 1 - share))
    ]
    return table[rng.permutation(np.concatenate(rows))].with_columns(
        user=pl.int_range(pl.len()).cast(pl.String)
    )


@pytest.fixture
def run(caplog):
    """The purity of the kept accounts, if any, and the interval that the user is told."""

    def find(table, **options):
        caplog.set_level("INFO")
        caplog.clear()
        kept = find_nationals(table, **options)["national"] == 1
        told = re.search(
            r"(?:\(95% interval|within a range:) (\S+)% to (\S+)%", caplog.text.partition("Kept ")[2]
        )
        return table["label"].filter(kept).mean(), told and [float(end) / 100 for end in told.groups()]

    return find


@pytest.fixture(params=["panama", "costa_rica"])
def left_out(request, published, monkeypatch):
    """A country's table and a model of the other's, which also stands in for the bundled one."""
    tables = {name: hometown.count_interactions(path) for name, path in published.items()}
    table = tables.pop(request.param)
    model = fit_bundled(list(tables.values()))
    monkeypatch.setattr(method, "bundled_classifier", lambda: method.Logistic.from_model(model))
    return table, model


@pytest.fixture(scope="module")
def simulated(counts, truth):
    return counts.join(truth, on="user", maintain_order="left")


@given(st.lists(st.floats(0.02, 0.98), min_size=1, max_size=20), st.floats(-3, 3))
def test_a_shift_is_found_again_from_the_mean_that_it_gives(values, shift):
    shifted = expit(logit(values) + shift)
    np.testing.assert_allclose(shift_odds(np.array(values), shift), shifted)
    assert odds_shift(np.array(values), shifted.mean()) == pytest.approx(shift, abs=0.01)


def test_connections_by_hand():
    # The one account that is addressed has a fifth of its partners In, so the density is the typical 0.2.
    ties = {
        "mentions_to_in": [20, 1, 1, 0, 9],
        "mentions_to_out": [80, 49, 199, 198, 9],
        "mentions_from_in": [900, 0, 0, 0, 0],
    }
    table = pl.DataFrame(dict.fromkeys(COUNTS, 0) | ties)
    active, connected = connections(table)
    assert active.tolist() == [True, True, True, True, False]
    assert connected.tolist() == [True, True, False, False, False]


@pytest.mark.parametrize("share", SHARES)
def test_in_a_left_out_country_the_interval_holds_or_labels_are_asked_for(left_out, share, run, caplog):
    table, model = left_out
    purity, told = run(redrawn(table, share), model=model)
    assert "No account is kept" in caplog.text if purity is None else told[0] <= purity <= told[1]


def test_a_left_out_country_as_it_is_keeps_its_yield(left_out):
    table, model = left_out
    assert find_nationals(table, model=model)["national"].sum() in (290, 141)


@pytest.mark.parametrize("share", SHARES)
def test_a_hundred_labels_give_an_interval_that_holds(left_out, share, run):
    tables = [redrawn(left_out[0], share, seed) for seed in range(10)]
    # A purity that most shares can reach, lest nobody be kept.
    results = [
        run(table, known=table.select("user", "label").head(100), precision=(1 + share) / 2 - 0.1)
        for table in tables
    ]
    assert sum(purity is not None and told[0] <= purity <= told[1] for purity, told in results) >= 8
    assert np.median([told[1] - told[0] for _, told in results if told]) < 0.8 - 0.6 * share


def test_a_corpus_of_mostly_visitors_keeps_nobody_until_it_has_labels(simulated, run, caplog):
    island = redrawn(simulated, 0.1)
    found = find_nationals(island)
    assert found["national"].sum() == 0 and found["probability"].mean() < 0.5
    assert "Label 100 accounts" in caplog.text
    labels = island.select("user", "label")
    with pytest.raises(InputError, match="at least 30 labelled accounts"):
        find_nationals(island, known=labels.head(10))
    assert find_nationals(island, known=labels.head(100))["probability"].mean() == pytest.approx(
        0.1, abs=0.05
    )


def test_labels_set_the_share_and_narrow_the_interval(simulated, run):
    half = redrawn(simulated, 0.5)
    purity, told = run(half, precision=0.75)
    assert told[0] <= purity <= told[1]
    purity, labelled = run(half, known=half.select("user", "label").head(100), precision=0.75)
    assert purity == pytest.approx(0.75, abs=0.08)
    assert told[0] + 0.1 < labelled[0] <= purity <= labelled[1]


def test_a_models_labels_vouch_only_for_its_own_corpus(simulated, run, tmp_path):
    labels = simulated.select("user", "label").head(385)
    hometown.train("nationals", simulated, known=labels).save(tmp_path / "model")
    assert run(simulated, model=tmp_path / "model") == run(simulated, known=labels)
    purity, told = run(redrawn(simulated, 0.5), model=tmp_path / "model")
    assert told[0] <= purity < 0.8


def test_the_answer_does_not_depend_on_the_order_of_accounts(counts):
    assert_frame_equal(find_nationals(counts.reverse()).reverse(), find_nationals(counts))


def test_a_few_labels_do_not_vouch_for_the_share(simulated, run, caplog):
    half = redrawn(simulated, 0.5)
    purity, told = run(half, known=half.filter(label=1).select("user", "label").head(3))
    assert told[0] <= purity <= told[1] and "Label 100 accounts" in caplog.text
