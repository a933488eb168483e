"""The one posterior: over the places that an account claims, the candidate areas, and elsewhere.

The account's own word gives claims, and what they lack of 1 is spread by the corpus's mix. Each of those
places is then weighed by how well it explains the account's posts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import REACH_KM, CandidateAreas
from hometown.areas.evidence import testimony_of
from hometown.areas.gazetteer.places import PARENTS, TOWN, places
from hometown.areas.methods.combined.likelihood import Likelihood, Trained
from hometown.areas.methods.combined.mix import Mix
from hometown.core.arrays import Bools, Floats, Singles


class Posterior(NamedTuple):
    """Where a batch's accounts live. With its claims, each account's parts sum to 1."""

    claims: pl.DataFrame
    """With the `km` from the nearest candidate."""
    in_areas: Singles
    """Accounts by areas: the probability that none of the claims is right, and the home is there."""
    elsewhere: Floats
    visiting: Floats
    """The probability of living nowhere that the corpus shows."""
    claimed: sparse.csr_array
    """Claims by areas: where each claim's probability lies."""
    likelihood: Likelihood

    def resolved(self, which: Bools) -> tuple[pl.DataFrame, Singles]:
        """The `claims` and `in_areas`, with these claims' probability moved to the areas that hold it."""
        if not which.any():
            return self.claims, self.in_areas
        row, shape = self.claims["row"].to_numpy(), (len(self.in_areas), len(which))
        moved = sparse.csr_array((which * 1.0, (row, np.arange(len(row)))), shape) @ self.claimed
        left = pl.col("probability") - which * self.claimed.sum(axis=1)
        claims = self.claims.with_columns(left).filter(pl.col("probability") > 1e-6)
        return claims, self.in_areas + moved.astype(np.float32).toarray()


@dataclass(frozen=True)
class Placer:
    """What was learnt from the labels, with the mix of the corpus at hand."""

    trained: Trained
    mix: Mix

    def posterior(self, batch: AccountBatch) -> Posterior:
        likelihood, accounts = self.trained.likelihood(batch), len(batch.users)
        claims, visiting = testimony_of(self.trained.kinds.values(), batch)
        row, own = claims["row"].to_numpy(), claims["probability"].to_numpy()
        outside = self.mix.outsiders.ratios(likelihood.signs, likelihood.ratios)

        shares, km = _area_shares(claims, self.trained.candidates, self.mix.areas)
        claimed = shares.tocoo()
        at_claims = own * (1 - claimed.sum(axis=1)).clip(0) * outside[row]
        claimed.data = claimed.data * own[claimed.row] * likelihood.ratios[row[claimed.row], claimed.col]
        at_claims += claimed.sum(axis=1)

        rest, outsiders = (1 - np.bincount(row, own, accounts)).clip(0), self.mix.outsiders.share
        visiting, staying = np.minimum(visiting, rest) * outside, (rest - visiting).clip(0)
        elsewhere, inside = staying * outsiders * outside, staying * (1 - outsiders)
        in_areas = likelihood.ratios * self.mix.areas
        total = np.bincount(row, at_claims, accounts) + visiting + elsewhere + inside * in_areas.sum(axis=1)
        in_areas *= (inside / total).astype(np.float32)[:, None]
        claimed.data /= total[row[claimed.row]]
        claims = claims.with_columns(probability=at_claims / total[row], km=km)
        return Posterior(claims, in_areas, elsewhere / total, visiting / total, claimed.tocsr(), likelihood)


def _area_shares(
    claims: pl.DataFrame, areas: CandidateAreas, mix: Singles
) -> tuple[sparse.csr_array, Floats]:
    """Claims by areas, and their km from the nearest.

    A point is in one area, a town in those round it, and a wide place in those of its people, as far as
    the corpus draws on each.
    """
    area, km = areas.nearest(claims["lat"], claims["lon"], places().select(PARENTS)[claims["place"]])
    is_point, is_town = claims["is_point"].to_numpy(), (claims["kind"] == TOWN).to_numpy()

    def nearest(which: Bools) -> sparse.csr_array:
        rows = np.flatnonzero(which & (km <= REACH_KM))
        return sparse.csr_array((np.ones(len(rows)), (rows, area[rows])), (claims.height, len(areas)))

    shares = nearest(is_point)
    if not is_point.all():
        shares += nearest(is_town & ~is_point) @ areas.round_a_town
    if not is_town.all():
        by_people = areas.shares_of(claims["place"])
        by_mix = by_people @ sparse.diags_array(mix / areas.people)
        shares += (
            sparse.diags_array(~is_town * by_people.sum(axis=1) / by_mix.sum(axis=1).clip(1e-300)) @ by_mix
        )
    return shares, km
