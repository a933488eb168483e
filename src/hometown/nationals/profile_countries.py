"""What the countries in accounts' profiles say of the share of nationals among them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats
from hometown.nationals.domain_shift import DRAWS, shift_odds
from hometown.nationals.features import partners

# Of the accounts whose profile names a country, the parts that name this one, as uniform priors.
_OF_NATIONALS = (0.75, 0.98)
_OF_OTHERS = (0.0, 0.25)
# The log of how much more often nationals name any country than others do: its mean and standard deviation.
_NAMING_RATIO = (0.3, 0.5)
# The part of the mean account's ties that the accounts of the corpus's country have at the least.
_LEAST_TIES = 0.7
_CANDIDATES = 20 * DRAWS
_MOST_PROFILES = 1_000


class ProfileCountries(NamedTuple):
    """Which accounts say that they are in the corpus's country, and which in another."""

    country: str
    at_home: Bools
    abroad: Bools

    def narrowed(self, shares: Floats, among: Bools) -> Floats:
        """Plausible shares of nationals among some accounts, given their profiles as well as `shares`.

        A profile is a second imperfect test, whose errors owe nothing to the counts.
        """
        rng = np.random.default_rng(0)
        # A twentieth may be anything, so that profiles which contradict the counts can overrule them.
        candidates = np.append(rng.choice(shares, _CANDIDATES - DRAWS), rng.random(DRAWS))
        naming = shift_odds(candidates, rng.normal(*_NAMING_RATIO, _CANDIDATES))
        of_nationals, of_others = (
            rng.uniform(*bounds, _CANDIDATES) for bounds in (_OF_NATIONALS, _OF_OTHERS)
        )
        expected = naming * of_nationals + (1 - naming) * of_others
        at_home, abroad = self.at_home[among].sum(), self.abroad[among].sum()
        log_likelihood = at_home * np.log(expected) + abroad * np.log1p(-expected)
        # With more profiles the priors alone set the width, and a sharper likelihood would waste draws.
        log_likelihood *= _MOST_PROFILES / max(at_home + abroad, _MOST_PROFILES)
        weight = np.exp(log_likelihood - log_likelihood.max())
        return rng.choice(candidates, DRAWS, p=weight / weight.sum())


def profile_countries(table: pl.DataFrame, countries: pl.Series) -> ProfileCountries | None:
    """From the counts, and the country that each account names, if any. None if no country stands out.

    The corpus's country is the one whose accounts have the most ties inside the corpus. It need not be
    the one most named, since visitors from one country may outnumber the nationals.
    """
    # In logs, lest a few busy accounts decide.
    accounts = table.select(country=countries, ties=partners("to_in").log1p())
    named = accounts.drop_nulls().group_by("country").agg(total=pl.sum("ties"), mean=pl.mean("ties"))
    if named.is_empty():
        return None
    country, _, mean = named.sort("total", "country").row(-1)
    # If the nationals' own places cannot be read, the leader is a visitors' country, with few ties.
    if mean <= _LEAST_TIES * accounts["ties"].to_numpy().mean():
        return None
    is_home = countries == country
    return ProfileCountries(
        country, is_home.fill_null(False).to_numpy(), (~is_home).fill_null(False).to_numpy()
    )
