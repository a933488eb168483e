"""The bundled classifier.

To make it again: python -m hometown.nationals.methods.logistic.bundled FOLDER_OF_LABELLED_TABLES
It is fitted to the Panama and Costa Rica tables of Quijano and Gil-Herrera (doi:10.5281/zenodo.7254534).
"""

import sys
from collections.abc import Sequence

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats
from hometown.core.files import find_files
from hometown.core.models import Model
from hometown.nationals.accounts import LABEL, read_accounts
from hometown.nationals.domain_shift import CONNECTED, STATISTICS, describe_corpus
from hometown.nationals.features import FEATURES, feature_matrix
from hometown.nationals.methods.logistic.method import MODEL_FILE, Logistic, Scaler, WeightPosterior

# A country's weights are common ones plus its own; these are the variances of each, intercept first.
_COMMON = np.diag([2.0, *(0.4 * feature.transfers for feature in FEATURES.values())]) ** 2
_OWN = np.diag([0.35, *(0.05 if feature.transfers else 0.15 for feature in FEATURES.values())]) ** 2


def _next_country(countries: Sequence[tuple[Floats, Bools]]) -> WeightPosterior:
    """What some countries' designs and labels lead one to expect of another country's weights."""
    blocks, width = len(countries) + 1, len(_OWN)
    covariance = np.kron(np.ones((blocks, blocks)), _COMMON) + np.kron(np.eye(blocks), _OWN)
    joint = WeightPosterior.with_usual_ceiling(np.zeros(blocks * width), covariance)
    if countries:
        designs = [np.kron(np.eye(blocks)[block], design) for block, (design, _) in enumerate(countries, 1)]
        joint = joint.updated(np.vstack(designs), np.concatenate([labels for _, labels in countries]))
    return WeightPosterior.with_usual_ceiling(joint.mean[:width], joint.covariance[:width, :width])


def fit_bundled(tables: Sequence[pl.DataFrame]) -> Model:
    """The classifier for a new country, from a labelled table of counts for each of some others."""
    features = [feature_matrix(table) for table in tables]
    scaler = Scaler(np.vstack(features).mean(axis=0), np.cov(np.vstack(features).T))
    countries = [
        (scaler.design(values), table[LABEL].to_numpy())
        for values, table in zip(features, tables, strict=True)
    ]
    each = [describe_corpus(table, "partners") for table in tables]
    corpus = each[0] | {
        name: float(np.mean([measured[name] for measured in each])) for name in (*STATISTICS, CONNECTED)
    }
    return Logistic(_next_country(countries), scaler, corpus).to_model()


if __name__ == "__main__":
    fit_bundled([read_accounts(file, {}) for file in find_files(sys.argv[1])]).save(MODEL_FILE)
