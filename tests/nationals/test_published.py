import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import hometown
from hometown import ranked_forests
from hometown.nationals.methods.forest_search import count_matrix
from hometown.nationals.published import (
    CONFUSION,
    SETTINGS,
    Setting,
    columns_used,
    forest_vote,
    grow_forest,
    list_candidates,
    paper_split,
    vote_together,
)


@pytest.fixture(scope="module")
def split(counts, people):
    return train_test_split(
        count_matrix(counts)[:385], people["national"].to_numpy()[:385], test_size=0.2, random_state=123
    )


def library_vote(fit, labels, scored, setting):
    tries = 3 if setting.class_weight == "none" else "sqrt"
    if setting.class_weight != "balanced":
        weight = None if setting.class_weight == "none" else setting.class_weight
        forest = RandomForestClassifier(
            10, criterion=setting.criterion, class_weight=weight, max_features=tries, random_state=123
        )
        return forest.fit(fit, labels).predict_proba(scored)[:, 1]
    # The paper's scikit-learn weighted a plain bootstrap sample; recent ones draw the sample by weight.
    votes = []
    for seed in np.random.RandomState(123).randint(2**31 - 1, size=10):
        drawn = np.bincount(np.random.RandomState(seed).randint(len(fit), size=len(fit)), minlength=len(fit))
        tree = DecisionTreeClassifier(
            criterion=setting.criterion, class_weight="balanced", max_features=tries, random_state=seed
        )
        votes.append(tree.fit(fit, labels, sample_weight=drawn).predict_proba(scored)[:, 1])
    return np.mean(votes, axis=0)


def test_there_are_as_many_candidates_as_in_the_paper():
    switches, setting = list_candidates()
    assert len(set(zip(switches, setting, strict=True))) == len(switches) == 196_420


@pytest.mark.parametrize("accounts", [21, 385, 1000])
def test_the_split_is_scikit_learns(accounts):
    theirs = train_test_split(np.arange(accounts), test_size=0.2, random_state=123)
    assert [rows.tolist() for rows in paper_split(accounts, 123)] == [rows.tolist() for rows in theirs]


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_with_one_column_nothing_is_random_and_the_votes_are_scikit_learns(split, setting):
    fit, scored, labels, _ = split
    columns = [0, 4, 9, 16]
    ours = vote_together(fit, labels, scored, np.eye(22, dtype=bool)[columns], setting, 123)
    theirs = [library_vote(fit[:, [column]], labels, scored[:, [column]], setting) for column in columns]
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_forests_score_as_scikit_learns_do_on_average(split):
    fit, scored, labels, national = split
    switches, settings = list_candidates(240, seed=1)
    gaps, votes = [], []
    for uses, setting in zip(columns_used(switches), (SETTINGS[number] for number in settings), strict=True):
        ours = vote_together(fit, labels, scored, uses[None], setting, 123)[0]
        theirs = library_vote(fit[:, uses], labels, scored[:, uses], setting)
        kept = (ours > 0.5).astype(int) - (theirs > 0.5)
        gaps.append([kept[national].sum(), kept[~national].sum()])
        votes.append([ours, theirs])
    assert np.abs(np.mean(gaps, axis=0)).max() < 0.4  # true and false positives, of 77 accounts
    assert np.abs(np.diff(np.mean(votes, axis=0), axis=0)).mean() < 0.01


@pytest.mark.parametrize(
    "setting", [Setting("gini", "none"), Setting("entropy", "balanced_subsample")], ids=str
)
def test_a_forest_grown_alone_is_the_one_grown_with_the_others(split, setting):
    fit, scored, labels, _ = split
    uses = columns_used(np.arange(7, 2**15, 101))
    together = vote_together(fit, labels, scored, uses, setting, 123)
    for number in range(0, len(uses), 30):
        alone = forest_vote(grow_forest(fit, labels, uses[number], setting, 123), scored)
        np.testing.assert_array_equal(alone, together[number])


def test_the_saved_model_is_the_best_forest_as_it_was_scored(counts, truth, tmp_path):
    hometown.train("nationals", counts, known=truth.head(385), method="forest-search", forests=1500).save(
        tmp_path / "m"
    )
    ranking = ranked_forests(tmp_path / "m")
    assert ranking.height == 1500
    assert ranking.equals(ranking.sort("false_positives", -pl.col("true_positives"), maintain_order=True))

    scored = paper_split(385, 123)[1]
    kept = hometown.find_nationals(counts, model=tmp_path / "m")["national"]
    assert tuple(confusion_matrix(truth["label"][scored], kept[scored]).ravel()) == ranking.select(
        CONFUSION
    ).row(0)


def test_nested_folds_show_what_the_search_finds_in_noise(counts):
    noise = counts.head(300).with_columns(label=np.random.default_rng(0).random(300) < 0.5)
    row = (
        hometown.evaluate("nationals", noise, method="forest-search", forests=600)
        .tables["methods"]
        .row(0, named=True)
    )
    assert row["own_split_precision"] > 0.65
    assert row["precision_low"] < 0.5 < row["precision_high"]


def test_the_papers_panama_forest_from_our_table(published):
    table = hometown.count_interactions(published["panama"])
    columns = table.select("reposts_from_in", "replies_from_in", "quotes_to_in", "quotes_from_in").to_numpy()
    fit, scored, labels, national = train_test_split(
        columns, table["label"].to_numpy(), test_size=0.2, random_state=123
    )
    forest = RandomForestClassifier(10, class_weight="balanced_subsample", random_state=123).fit(fit, labels)
    assert confusion_matrix(national, forest.predict(scored)).ravel().tolist() == [18, 0, 30, 29]
