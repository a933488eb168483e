import sys
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from homes.published.towns import hits, labelled_town
from polars.testing import assert_frame_equal
from sklearn.ensemble import RandomForestClassifier

import hometown
from hometown.core.metrics import calibration_error
from hometown.homes.published import _networks as networks
from hometown.homes.published import cascade, pickers
from hometown.homes.published._features import describe_places
from hometown.homes.published.pickers import fit_scaling, scaled


@cache
def trained(method):
    if method == "cascade":
        pytest.importorskip("optax")
    posts, known = labelled_town(300, seed=0)
    return hometown.train("homes", posts, known=known, method=method)


@cache
def unseen_places():
    posts = labelled_town(150, seed=1)[0]
    return describe_places(
        posts.with_columns(local_time=pl.col("time").dt.replace_time_zone(None), bot=False)
    ).places


@pytest.mark.parametrize("method", ["svm", "cascade"])
def test_a_saved_model_is_accurate_and_honest_in_another_town(method, tmp_path, monkeypatch):
    trained(method).save(tmp_path / "model")
    for library in ("jax", "optax", "sklearn"):
        monkeypatch.setitem(sys.modules, library, None)
    posts, known = labelled_town(1_000, seed=2)
    found = hometown.find_homes(posts, model=tmp_path / "model", min_probability=0)
    assert found["status"].to_list() == ["found"] * known.height
    by_rule = hometown.find_homes(posts, method="most-visited")
    assert hits(found, known.drop_nulls()).mean() > hits(by_rule, known.drop_nulls()).mean() + 0.1
    assert calibration_error(found["probability"], hits(found, known)) < 0.08


@pytest.mark.parametrize("method", ["svm", "cascade"])
def test_an_account_alone_gets_the_answer_that_it_gets_in_company(method):
    posts, _ = labelled_town(150, seed=1)
    is_chosen, options = pl.col("user") == "person3", {"model": trained(method), "min_probability": 0}
    alone = hometown.find_homes(posts.filter(is_chosen), **options)
    assert_frame_equal(alone, hometown.find_homes(posts, **options).filter(is_chosen))


@pytest.mark.parametrize("method", ["svm", "cascade"])
def test_a_corpus_of_nothing_but_bots_gets_a_status(method):
    posts = labelled_town(150, seed=1)[0].head(3).with_columns(bot=True)
    assert set(hometown.find_homes(posts, model=trained(method))["status"]) == {"unknown: no usable points"}


def test_the_threshold_is_stored_and_can_be_replaced():
    posts, known = labelled_town(150, seed=1)
    model = trained("cascade")
    strict = replace(model, settings={**model.settings, "threshold": 0.8})
    found = hometown.find_homes(posts, model=strict, min_probability=0)
    assert set(found["status"]) == {"found", "unknown: under the cascade's threshold"}
    assert_frame_equal(found, hometown.find_homes(posts, model=model, min_probability=0, threshold=0.8))
    everyone = hometown.find_homes(posts, model=strict, min_probability=0, threshold=0)
    assert hits(found.drop_nulls("lat"), known).mean() > hits(everyone, known).mean() + 0.1


def test_the_cascade_has_the_papers_layers_and_trees():
    arrays = trained("cascade").arrays
    assert len(arrays["forest_roots"]) == 500
    for network, outputs in (("regression", 1), ("classification", 2)):
        layers = [arrays[f"{network}_weights_{layer}"].shape for layer in range(5)]
        assert layers == [(10, 5), (5, 20), (20, 5), (5, 5), (5, outputs)]


def test_past_the_limit_whole_accounts_are_drawn_to_fit_on(monkeypatch):
    monkeypatch.setattr(pickers, "MOST_PLACES", 90)
    places = pl.DataFrame({"user": np.arange(300) // 3, "is_home": np.arange(300) % 6 == 0})
    drawn = pickers.training_places(places, seed=0).group_by("user").agg(pl.len(), pl.col("is_home").sum())
    assert drawn.drop("user").rows() == [(3, 1)] * 30


def test_scaling_spans_minus_one_to_one():
    inputs = scaled(fit_scaling(unseen_places()), unseen_places())
    assert (inputs.min(axis=0).tolist(), inputs.max(axis=0).tolist()) == ([-1] * 10, [1] * 10)


def test_plain_arrays_vote_as_scikit_learns_trees_do(monkeypatch):
    monkeypatch.setattr(cascade, "TREES", 40)
    fitting, unseen = np.random.default_rng(0).random((2, 300, 10), np.float32)
    is_home = fitting[:, 0] * fitting[:, 1] > 0.5
    arrays, _ = cascade.grow_forest(fitting, is_home, seed=3)
    trees = RandomForestClassifier(40, random_state=3).fit(fitting, is_home).estimators_
    votes = sum(tree.predict(unseen) for tree in trees)
    assert cascade.count_votes(arrays, unseen).tolist() == votes.tolist()
    assert cascade.count_votes(arrays, unseen, enough=1).tolist() == (votes > 0).tolist()


def test_the_shortcut_picks_what_running_the_forest_first_would():
    places, arrays = unseen_places(), dict(trained("cascade").arrays)
    arrays["forest_roots"] = arrays["forest_roots"][:2]  # so that it often drops the favourite
    inputs = scaled(arrays, places)
    kept = places.with_columns(rank=networks.regression_score(arrays, inputs)).filter(
        cascade.count_votes(arrays, inputs) > 0
    )
    best_first = kept.sort("rank", "check_ins", descending=True, maintain_order=True)
    expected = best_first.unique("user", keep="first").sort("user")
    picks = cascade.Cascade(arrays).pick(places).sort("user")
    assert_frame_equal(
        picks.filter(pl.col("score") > 0).select("user", "lat"), expected.select("user", "lat")
    )
    assert picks.height == places["user"].n_unique() > expected.height


def test_the_losses_are_the_papers():
    arrays, inputs = trained("cascade").arrays, np.random.default_rng(0).uniform(-1, 1, (50, 10)).astype("f4")
    from hometown.homes.published._network_training import loss

    is_home = np.arange(50) % 3 == 0
    output = 1 / (1 + np.exp(-networks.regression_score(arrays, inputs)))
    home = networks.classification_score(arrays, inputs)
    squared, crossed = np.mean((output - is_home) ** 2), -np.log(np.where(is_home, home, 1 - home)).mean()
    assert loss(arrays, "regression", inputs, is_home, ()) == pytest.approx(squared, rel=1e-4)
    assert loss(arrays, "classification", inputs, is_home, ()) == pytest.approx(crossed, rel=1e-4)


def test_dropout_and_epochs_change_the_fit_and_nothing_else_does():
    pytest.importorskip("optax")
    from hometown.homes.published._network_training import fit_network

    inputs = np.random.default_rng(0).uniform(-1, 1, (400, 10)).astype("f4")

    def fitted(dropout, epochs):
        arrays = fit_network("regression", inputs, inputs[:, 0] > 0.6, dropout=dropout, epochs=epochs, seed=0)
        return arrays["regression_weights_0"].tolist()

    assert fitted(None, 20) == fitted(0.3, 20)
    assert fitted(0.0, 20) != fitted(0.3, 20) != fitted(0.3, 40)


def test_training_a_cascade_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.delitem(sys.modules, "hometown.homes.published._network_training", raising=False)
    posts, known = labelled_town(150, seed=1)
    with pytest.raises(hometown.MissingExtraError, match=r"\[neural\]"):
        hometown.train("homes", posts, known=known, method="cascade")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("forest_right", lambda right: right + 10**6),
        ("forest_right", np.zeros_like),
        ("forest_feature", lambda feature: feature + 10),
        ("forest_roots", np.negative),
        ("regression_weights_0", np.transpose),
        ("calibration", np.ravel),
    ],
)
def test_a_damaged_cascade_is_refused_before_it_runs(name, damage):
    model = trained("cascade")
    damaged = replace(model, arrays={**model.arrays, name: damage(model.arrays[name])})
    with pytest.raises(hometown.ModelError, match="damaged"):
        hometown.find_homes(labelled_town(150, seed=1)[0], model=damaged)
