"""The trained part of the default method, which places accounts among the labelled region's areas."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import REACH_KM, CandidateAreas
from hometown.areas.context import AreaData
from hometown.areas.evidence.geotags import Geotags
from hometown.areas.evidence.profile import Profile
from hometown.areas.gazetteer.places import TOWN
from hometown.areas.methods.combined import domain_shift
from hometown.areas.methods.combined.claims import Claimant
from hometown.areas.methods.combined.domain_shift import DomainShift, NamedPlaces
from hometown.areas.methods.combined.pool import AreaPosterior, Pool
from hometown.core.arrays import Bools, Floats, Singles

# Evidence that moves less than this share of the prior says nothing of its own.
_LEAST_MOVED = 0.15


class Spread(NamedTuple):
    """Where a batch's accounts may live: at their claims, elsewhere in an area, or nowhere known."""

    claims: pl.DataFrame
    """The `CLAIMS`, with their `probability` after all evidence, and their `own` before it."""
    claimed: sparse.csr_array
    """Claims by areas: where each claim's probability lies."""
    unclaimed: Singles
    """Accounts by areas: the rest of the probability."""
    inside: Floats
    """The probability of living in some area."""
    visiting: Floats
    in_region: Floats
    """The probability of living in the labelled region, but for the account's claims."""
    is_tied: Bools
    """Where the corpus reaches beyond that region: something ties the account to it."""
    posterior: AreaPosterior
    """Among the areas, given that the account lives in one."""

    def is_learned(self) -> Bools:
        """Whether words, mentions or weather say something of where each account lives."""
        return ((self.posterior.moved() >= _LEAST_MOVED) | self.is_tied) & (self.in_region >= 0.5)


@dataclass(frozen=True)
class LocalModel:
    """The pool, joined to what accounts claim and to whether they live in its region."""

    pool: Pool
    claimant: Claimant
    names: NamedPlaces | None = None
    shift: DomainShift | None = None

    @classmethod
    def of(cls, pool: Pool, data: AreaData, labelled: pl.DataFrame) -> Self:
        profile, tags = pool.kinds.get(Profile.name), pool.kinds.get(Geotags.name)
        claimant = Claimant(
            data.profiles.readings.clear(),
            labelled,
            data.visitors,
            tags.away if isinstance(tags, Geotags) else None,
        )
        if isinstance(profile, Profile):
            claimant = replace(claimant, readings=profile.readings, share_true=profile.share_true)
        if pool.ties is None:
            return cls(pool, claimant)
        model = cls(pool, claimant, names := NamedPlaces.around(pool.candidates))
        others = domain_shift.sample_of_others(data.accounts, labelled["user"])
        shift = DomainShift.find(
            pool.ties, data.accounts, others, pool.candidates, names.ties, partial(_ties, pool, names)
        )
        return replace(model, shift=shift)

    def spread(self, batch: AccountBatch) -> Spread:
        areas, accounts = self.pool.candidates, len(batch.users)
        posterior = self._with_known_homes(batch)
        claims, visiting = self.claimant.claims(batch)
        row, own = claims["row"].to_numpy(), claims["probability"].to_numpy()
        shares = _area_shares(claims, areas)
        unplaced = (1 - np.bincount(row, own, accounts)).clip(min=1e-6)
        is_tied, in_region = np.zeros(accounts, bool), 1 - visiting
        if self.shift and self.names:
            ties = np.column_stack([self.names.ties(batch), posterior.ties()])
            in_region = in_region * self.shift.inside(ties)
            is_tied = domain_shift.is_tied(ties)
        within = shares.sum(axis=1).clip(max=1)
        inside = np.bincount(row, own * within, accounts) + unplaced * in_region * posterior.informed

        # Within an area, the claims and the rest share its probability as they did before the pool spoke.
        by_claim = sparse.diags_array(own) @ shares
        by_account = sparse.csr_array((np.ones(len(row)), (row, np.arange(len(row)))), (accounts, len(row)))
        rest = (unplaced * in_region.clip(min=1e-6))[:, None].astype(np.float32) * areas.prior
        scale = posterior.probabilities * inside[:, None].astype(np.float32)
        scale /= (by_account @ by_claim).astype(np.float32).toarray() + rest
        claimed = by_claim.tocoo()
        claimed.data = claimed.data * scale[row[claimed.row], claimed.col]
        after = claims.with_columns(own=own, probability=claimed.sum(axis=1) + own * (1 - within))
        return Spread(after, claimed.tocsr(), scale * rest, inside, visiting, in_region, is_tied, posterior)

    def _with_known_homes(self, batch: AccountBatch) -> AreaPosterior:
        """The posterior, moved to each known or confident home as far as that is certain."""
        posterior, homes = self.pool.posterior(batch), self.claimant.homes_of(batch.users)
        rows, area, certainty = (homes[name].to_numpy() for name in ("row", "area", "certainty"))
        posterior.probabilities[rows] *= 1 - certainty[:, None]
        posterior.probabilities[rows, area] += certainty
        posterior.informed[rows] = True
        return posterior


def _ties(pool: Pool, names: NamedPlaces, batch: AccountBatch) -> Floats:
    posterior = pool.posterior(batch)
    return np.column_stack([names.ties(batch), posterior.ties()])[posterior.informed]


def _area_shares(claims: pl.DataFrame, areas: CandidateAreas) -> sparse.csr_array:
    """Claims by areas. A town or a point is in its own area, and a wide place in those of its people."""
    shape, is_point = (claims.height, len(areas)), (claims["kind"] == TOWN).to_numpy()
    area, km = areas.nearest(claims["lat"], claims["lon"])
    near = np.flatnonzero(is_point & (km <= REACH_KM))
    points = sparse.csr_array((np.ones(len(near)), (near, area[near])), shape)
    if is_point.all():
        return points
    return points + sparse.diags_array(~is_point * 1.0) @ areas.shares_of(claims["place"])
