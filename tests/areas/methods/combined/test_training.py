import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from hometown.areas.candidates import CandidateAreas
from hometown.areas.methods.combined.choice import CalibrationSample, Chooser
from hometown.areas.methods.combined.likelihood import softmax
from hometown.areas.methods.combined.training import NoisyLabels, fit_weights


def weights_for(scores, area, least_true=1.0):
    """Each label is one area, or a row of several."""
    count, area = scores.shape[2], area.reshape(len(area), -1)
    areas = csr_array(np.eye(count)[area].sum(axis=1))
    labels = NoisyLabels(areas, np.full(len(area), least_true), np.full(len(area), area.shape[1] / count))
    return fit_weights(np.zeros_like(scores[0]), scores, labels, np.ones(len(area), bool))


def test_with_two_areas_it_is_logistic_regression():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(2, 500, 2)).astype(np.float32)
    area = (2 * scores[0] + scores[1] + rng.gumbel(size=(500, 2))).argmax(axis=1)
    expected = LogisticRegression(fit_intercept=False).fit((scores[..., 1] - scores[..., 0]).T, area).coef_[0]
    assert weights_for(scores, area) == pytest.approx(expected, abs=0.01)


def test_noise_gets_no_weight_and_wide_labels_give_the_same_weights():
    rng = np.random.default_rng(1)
    useful, noise = rng.normal(size=(2, 3000, 20))
    area = (useful + rng.gumbel(size=useful.shape)).argmax(axis=1)
    scores = np.array([useful, noise * 50, noise * 0], np.float32)
    for labels in (area, area[:, None] // 4 * 4 + np.arange(4)):
        assert weights_for(scores, labels) * [1, 50, 1] == pytest.approx([1, 0, 0], abs=0.1)


def test_untrue_labels_weaken_neither_the_weights_nor_the_probabilities():
    rng = np.random.default_rng(3)
    areas, scores = on_the_equator(*range(0, 100, 5)), 5 * rng.normal(size=(1, 4000, 20)).astype(np.float32)
    home = (scores[0] + rng.gumbel(size=scores[0].shape)).argmax(axis=1)
    said = np.where(rng.random(4000) < 0.8, home, rng.integers(20, size=4000))
    assert weights_for(scores, said)[0] < 0.6
    assert weights_for(scores, said, 0.7)[0] == pytest.approx(1, abs=0.07)
    sample = CalibrationSample(softmax(scores[0]), areas.lat[said], areas.lon[said], np.full(4000, 0.7))
    chooser = Chooser(areas, 161).calibrated_on(sample)
    ranked, raw, _ = chooser.choose(sample.probabilities, ranks=1)
    assert chooser.calibrated(raw).mean() == pytest.approx((ranked[:, 0] == home).mean(), abs=0.03)


def on_the_equator(*lons):
    table = pl.DataFrame({"lat": 0.0, "lon": np.array(lons, float)})
    return CandidateAreas(table).with_labelled(table.with_columns(place=None))


def test_the_answer_is_the_likeliest_neighbourhood_and_the_runner_up_lies_elsewhere():
    chooser = Chooser(on_the_equator(0, 0.1, 0.2, 20), radius_km=161)
    ranked, probability, _ = chooser.choose(np.array([[0.2, 0.2, 0.2, 0.4]], np.float32), ranks=2)
    assert ranked.tolist() == [[1, 3]]
    assert probability[0] == pytest.approx([0.6, 0.4], abs=1e-3)


def test_runners_up_are_the_same_by_the_sparse_way(monkeypatch):
    rng = np.random.default_rng(4)
    areas, probabilities = (
        on_the_equator(*rng.uniform(0, 90, 200)),
        softmax(rng.normal(size=(50, 200)).astype("f")),
    )
    ranked, raw, _ = Chooser(areas, 161).choose(probabilities)
    assert Chooser(areas, 161)._few_covered is not None
    monkeypatch.setattr("hometown.areas.methods.combined.choice._FEW", 0)
    dense_ranked, dense_raw, _ = Chooser(areas, 161).choose(probabilities)
    assert (ranked == dense_ranked).all() and raw == pytest.approx(dense_raw, abs=1e-6)


def test_calibration_mends_an_overconfident_distribution():
    rng = np.random.default_rng(2)
    areas, scores = on_the_equator(0, 10, 20, 30), rng.normal(size=(4000, 4)).astype(np.float32)
    home = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    probabilities = softmax(3 * scores)
    sample = CalibrationSample(
        probabilities[:2000], areas.lat[home[:2000]], areas.lon[home[:2000]], np.ones(2000)
    )
    chooser = Chooser(areas, 161).calibrated_on(sample)
    ranked, raw, _ = chooser.choose(probabilities[2000:])
    probability = chooser.calibrated(raw)
    assert probability[:, 0].mean() == pytest.approx((ranked[:, 0] == home[2000:]).mean(), abs=0.03)
    assert probabilities.max(axis=1).mean() > probability[:, 0].mean() + 0.2
