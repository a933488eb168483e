import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import hometown
from hometown import InputError, Model, ModelError, find_nationals
from hometown.nationals.interactions import KINDS, PROFILE, REACTIONS
from hometown.nationals.methods.logistic.bundled import fit_bundled
from hometown.nationals.methods.logistic.method import CEILING, MODEL_FILE, WeightPosterior
from hometown.nationals.selection import keep_purest


def with_fewer_accounts_in(table, share):
    """The counts as they would be had only this share of the country's accounts been collected."""
    rng = np.random.default_rng(0)
    for kind in KINDS:
        sent, received = table[f"{kind}_to_in"], table[f"{kind}_from_in"]
        left = pl.Series(rng.binomial(sent, share))
        changed = {
            "to_in": left,
            "to_out": table[f"{kind}_to_out"] + sent - left,
            "from_in": rng.binomial(received, share),
        }
        table = table.with_columns(**{f"{kind}_{direction}": values for direction, values in changed.items()})
    return table


def test_refining_finds_the_mode_that_scipy_finds():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(200, 4))
    labels = rng.random(200) < expit(design @ [2, -1, 0, 1])
    prior = WeightPosterior(np.array([-2.0, 1, 0, 0, 3]), np.diag([1, 0.5, 0.2, 2, 1]))

    def negative_log_posterior(values):
        fitted = expit(values[-1]) * expit(design @ values[:-1])
        from_prior = ((values - prior.mean) ** 2 / np.diag(prior.covariance)).sum() / 2
        return from_prior - np.log(np.where(labels, fitted, 1 - fitted)).sum()

    mode = minimize(negative_log_posterior, np.zeros(5)).x
    np.testing.assert_allclose(prior.updated(design, labels).mean, mode, atol=1e-4)


@given(st.lists(st.integers(0, 8), min_size=1, max_size=30), st.integers(1, 16))
def test_the_kept_set_is_the_largest_that_is_pure_enough(eighths, sixteenths):
    probability, precision = np.array(eighths) / 8, sixteenths / 16
    sets = [probability >= cut for cut in probability if probability[probability >= cut].mean() >= precision]
    assert keep_purest(probability, precision).sum() == max((kept.sum() for kept in sets), default=0)


def test_the_bundled_model_needs_no_labels(timelines, people, caplog):
    caplog.set_level("INFO")
    found = find_nationals(timelines)
    assert found.columns[:3] == ["user", "probability", "national"]
    assert people.filter(found["national"] == 1)["national"].mean() > people["national"].mean() + 0.08
    assert "95% interval" in caplog.text and "median kept account" in caplog.text


def test_a_tables_own_labels_change_nothing(counts, truth):
    assert_frame_equal(
        find_nationals(counts.join(truth, on="user", maintain_order="left")), find_nationals(counts)
    )


def test_pandas_in_pandas_out(counts):
    assert isinstance(find_nationals(counts.to_pandas()), pd.DataFrame)


def test_labels_refine_the_model(counts, truth, tmp_path):
    fewer = truth.with_columns(label=pl.col("label") * (pl.int_range(pl.len()) % 2))
    refined = find_nationals(counts, known=fewer.head(385), precision=0.5)
    assert refined["probability"].mean() < find_nationals(counts)["probability"].mean() - 0.25
    hometown.train("nationals", counts, known=fewer.head(385)).save(tmp_path / "model")
    assert_frame_equal(find_nationals(counts, model=tmp_path / "model", precision=0.5), refined)


def test_an_unreachable_precision_says_what_is_reachable(counts, caplog):
    assert find_nationals(counts, precision=0.995)["national"].sum() == 0
    offered = float(caplog.text.split("can reach ")[1].split()[0])
    assert find_nationals(counts, precision=offered)["national"].sum() >= 40


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda posts: posts.filter(pl.col("repost_of").is_null()), "no reposts"),
        (lambda posts: posts.sample(fraction=0.1, seed=0), "short or thinned"),
        (lambda posts: posts.head(posts.height // 13), "short or thinned"),
        (lambda posts: posts.filter(pl.col("user") < "person150"), "too few of the country's accounts"),
    ],
)
def test_unlike_input_needs_labels(timelines, truth, spoil, reason):
    posts = spoil(timelines)
    with pytest.raises(InputError, match=f"(?s){reason}.*hometown.sample"):
        find_nationals(posts)
    found = find_nationals(posts, known=truth).join(truth, on="user")
    assert found["probability"].mean() == pytest.approx(found["label"].mean(), abs=0.03)


def test_the_list_of_authors_mends_a_sample_of_timelines(timelines, counts, people):
    found = find_nationals(timelines.filter(pl.col("user") < "person150"), authors=people)
    part, whole = found["probability"], find_nationals(counts)["probability"].head(150)
    assert part.mean() == pytest.approx(whole.mean(), abs=0.03)
    national = people["national"].head(150)
    assert roc_auc_score(national, part) == pytest.approx(roc_auc_score(national, whole), abs=0.02)


def test_events_need_labels(timelines):
    with pytest.raises(InputError, match="counts events"):
        find_nationals(timelines, interactions="events")


def test_missing_profiles_and_reactions_are_imputed(counts):
    whole, bare = find_nationals(counts), find_nationals(counts.drop(*PROFILE, *REACTIONS))
    assert (whole["probability"] - bare["probability"]).abs().mean() < 0.06


@pytest.mark.parametrize(
    "model", [Model("nationals", "default"), Model("nationals", "newer"), Model("homes", "default")]
)
def test_a_model_that_cannot_serve_is_refused(counts, model):
    with pytest.raises(ModelError):
        find_nationals(counts, model=model)


def test_the_bundled_model_is_what_its_command_makes(published):
    made = fit_bundled([hometown.count_interactions(published[name]) for name in sorted(published)])
    for name, array in hometown.load_model(MODEL_FILE).arrays.items():
        np.testing.assert_allclose(made.arrays[name], array, atol=1e-5)


def test_accuracy_in_a_country_left_out_of_fitting(published):
    tables = [hometown.count_interactions(path) for path in published.values()]
    found = [find_nationals(table, model=fit_bundled([other])) for table, other in (tables, tables[::-1])]
    scores = [roc_auc_score(table["label"], f["probability"]) for table, f in zip(tables, found, strict=True)]
    assert np.mean(scores) >= 0.83


@pytest.mark.parametrize("country", ["panama", "costa_rica"])
def test_a_looser_knit_country_is_answered_and_a_thinned_one_is_not(published, country):
    table = hometown.count_interactions(published[country])
    looser = find_nationals(with_fewer_accounts_in(table, 0.5))
    assert looser["probability"].mean() == pytest.approx(table["label"].mean(), abs=0.04)
    with pytest.raises(InputError, match="too few of the country's accounts"):
        find_nationals(with_fewer_accounts_in(table, 0.25))


@pytest.mark.parametrize("country", ["panama", "costa_rica"])
def test_a_country_a_third_as_closely_knit_is_answered(published, country):
    table = hometown.count_interactions(published[country])
    kept = find_nationals(with_fewer_accounts_in(table, 1 / 3))["national"] == 1
    assert table["label"].filter(kept).mean() > table["label"].mean() + 0.05


@pytest.mark.parametrize(
    ("nationals", "others", "private"), [(1, 0, True), (60, 30, True), (300, 2, True), (90, 20, False)]
)
def test_a_model_of_too_few_labels_to_hide_them_is_private(
    counts, truth, tmp_path, nationals, others, private
):
    known = pl.concat([truth.filter(label=1).head(nationals), truth.filter(label=0).head(others)])
    hometown.train("nationals", counts, known=known).save(tmp_path / "model")
    assert hometown.load_model(tmp_path / "model").private == private
    assert not private or (tmp_path / "model").stat().st_mode & 0o077 == 0


def test_a_shifted_posterior_shifts_every_accounts_log_odds():
    posterior = WeightPosterior.with_usual_ceiling(np.array([1.0, 2]), np.zeros((2, 2)))
    design = np.column_stack([np.ones(9), np.arange(-4, 5)])
    expected = expit(logit(CEILING * expit(design @ [1, 2])) - 1.5)
    np.testing.assert_allclose(posterior.shifted(-1.5).probability(design), expected)
