"""The default method."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import polars as pl

from hometown.areas import evidence
from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import AreaData, Context, Saved
from hometown.areas.evidence import Evidence, combined, testimony_of
from hometown.areas.evidence.profile import Profile
from hometown.areas.indexing import Index
from hometown.areas.labels import ENOUGH_LABELLED, FEWEST_LABELLED, KNOWN, require_some
from hometown.areas.method import PREDICTIONS, AreaMethod, Summary, as_predictions, prepare
from hometown.areas.methods.combined.answers import answers_from_claims, answers_from_posterior
from hometown.core.arrays import Ints
from hometown.core.errors import InputError
from hometown.core.messages import note, warn
from hometown.core.methods import DEFAULT
from hometown.core.models import Model

if TYPE_CHECKING:
    from hometown.areas.methods.combined.choice import Chooser
    from hometown.areas.methods.combined.likelihood import Trained
    from hometown.areas.methods.combined.posterior import Placer
    from hometown.areas.methods.combined.training import HeldOutScores

Predictor: TypeAlias = Callable[[AccountBatch], pl.DataFrame]

# A model is for another population if more than this share of a corpus's labels lie outside its areas.
_MOST_OUTSIDE = 0.2
_LOCATIONS_AT_ONCE = 25_000


@dataclass(frozen=True)
class Combined(AreaMethod):
    """Every kind of evidence together, with calibrated probabilities."""

    name = DEFAULT

    labelled: pl.DataFrame
    trained: "Trained | None" = None
    """None where there was nothing to train: each account is then placed by its own word."""
    held_out: "HeldOutScores | None" = field(default=None, repr=False)
    """Of a fit that is being evaluated, for its `ablations`. They are large."""
    is_ablation: bool = False

    @property
    def candidates(self) -> CandidateAreas | None:
        return self.trained.candidates if self.trained else None

    @classmethod
    def check_labels(cls, data: AreaData, labels: pl.DataFrame) -> None:
        count, is_absent = labels["posts"].sum(), ~labels["posts"] & (labels["source"] == KNOWN)
        has_claims = (
            data.has_tags
            or data.filled & {"profile_location", "bio"}
            or (
                count < FEWEST_LABELLED and any(len(kind.claimable()) for kind in cls(labels).untrained(data))
            )
        )
        if (
            data.stations
            or not has_claims
            or (is_absent.any() and not labels.filter("posts", source=KNOWN).height)
        ):
            require_some(labels)
        if data.has_text and count < FEWEST_LABELLED:
            warn("Too few accounts are labelled to learn from words and mentions, so these are not used.")
        elif data.has_text and count < ENOUGH_LABELLED:
            warn(f"Under {ENOUGH_LABELLED} accounts are labelled, so the probabilities are rough.")

    @classmethod
    def fit(cls, data: AreaData, labels: pl.DataFrame, options: Any, *, seed: int) -> Self:
        if labels["posts"].sum() < FEWEST_LABELLED:
            return cls(labels)
        from hometown.areas.methods.combined.training import HeldOutScores

        context = prepare(data, labels, seed)
        held_out = HeldOutScores.fit(context)
        return cls(context.labelled, held_out.combine(), held_out if data.is_evaluation else None)

    def ablations(self, data: AreaData, labels: pl.DataFrame, *, seed: int) -> Mapping[str, Self]:
        """Each kind of evidence that the corpus has, alone."""
        if (scores := self.held_out) is None:
            return {}
        names = [name for name, kind in scores.kinds.items() if kind.is_in(data)]
        return {name: type(self)(self.labelled, scores.combine([name]), is_ablation=True) for name in names}

    def save(self) -> Saved:
        if self.trained is None:
            raise InputError(
                f"There is nothing to train: that takes posts with text, and {FEWEST_LABELLED} "
                "labelled accounts or more. `hometown areas` reads profiles and geotags without a model."
            )
        return self.trained.save()

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        from hometown.areas.methods.combined.likelihood import Trained

        return cls(context.labelled, Trained.load(saved, context))

    @classmethod
    def from_model(cls, model: Model, data: AreaData, options: Any) -> Self:
        """A model of one region would place only that region's accounts, so a wider corpus trains its own."""
        method = super().from_model(model, data, options)
        if not (data.has_text or data.has_tags or (method.candidates and method.candidates.are_stations)):
            note("The posts have only profiles, which need no model, so the model is not used.")
            return cls(data.labelled)
        labels = method.labelled.filter("posts")
        outside = (~labels["inside"]).sum() / max(labels.height, 1)
        if outside <= _MOST_OUTSIDE or labels.height < FEWEST_LABELLED or data.is_evaluation:
            return method
        warn(
            f"About {round(outside, 1):.0%} of the labelled accounts live outside the model's areas, so the "
            "model is not used. The corpus's own labelled accounts are used instead."
        )
        return cls.fit(data, data.labelled, options, seed=data.seed)

    def predict(self, data: AreaData, users: pl.Series | None = None) -> pl.DataFrame:
        return self.predict_together([self], data, users)[0]

    def summarise(self, data: AreaData, summary: Summary) -> list[pl.DataFrame]:
        if self.needs_only_profiles(data):
            return [_summarise_by_location(data, summary)]
        step, areas = partial(_summarised, self.predictor(data), summary), len(self.candidates or ())
        return list(data.accounts.map(step, label="Placing accounts", areas=areas))

    @classmethod
    def predict_together(
        cls, methods: Sequence[Self], data: AreaData, users: pl.Series | None
    ) -> list[pl.DataFrame]:
        step = partial(_each, [method.predictor(data) for method in methods])
        areas = max(len(method.candidates or ()) for method in methods)
        parts = data.accounts.map(step, label="Placing accounts", users=users, areas=areas)
        none = [pl.DataFrame(schema=PREDICTIONS)] * len(methods)
        return [pl.concat(tables) for tables in zip(none, *parts, strict=True)]

    def needs_only_profiles(self, data: AreaData) -> bool:
        """Whether accounts with one location have one answer, which can then be worked out once."""
        if self.trained or data.has_tags or self.labelled["certainty"].sum():
            return False
        return not any(
            len(kind.claimable()) for kind in self.untrained(data) if not isinstance(kind, Profile)
        )

    def predictor(self, data: AreaData) -> Predictor:
        """Gives a batch's `PREDICTIONS`. It pickles, and is safe to share between threads."""
        if self.trained is None:
            return partial(_by_claims, self.untrained(data), data.radius_km)
        from hometown.areas.methods.combined.choice import Chooser

        candidates = self.trained.candidates
        chooser = Chooser(candidates, data.radius_km).calibrated_on(self.trained.sample.at_points(candidates))
        return partial(_by_all_evidence, self.placer(self.trained, data), chooser)

    def placer(self, trained: "Trained", data: AreaData, users: pl.Series | None = None) -> "Placer":
        """The trained model with the mix of the accounts that have no label, among all or some `users`."""
        from hometown.areas.methods.combined.mix import Mix
        from hometown.areas.methods.combined.posterior import Placer

        if self.is_ablation:
            return Placer(trained, Mix.of_labels(trained.candidates))
        users = data.accounts.table["user"] if users is None else users
        unlabelled = users.filter(~users.is_in(self.labelled["user"].implode()))
        mix = Mix.estimate(trained, data.accounts, unlabelled)
        if (share := round(mix.outsiders.share, 1)) and not data.is_evaluation:
            warn(
                f"About {min(share, 0.9):.0%} of the accounts with no label seem to live where no labelled "
                "account does. Their words and mentions cannot place them."
            )
        return Placer(trained, mix)

    def untrained(self, data: AreaData) -> list[Evidence]:
        """What places the accounts where nothing was trained."""
        return [one for kind in evidence.kinds() if (one := kind.untrained(data, self.labelled))]


def claims_by_location(data: AreaData) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each `user` with the `row` of its profile's location, and those rows' claims."""
    locations = data.profiles.readings.select("location").unique(maintain_order=True)
    locations = locations.with_columns(row=pl.int_range(pl.len()))
    accounts = data.profiles.accounts.join(locations, on="location", how="left", maintain_order="left")
    return accounts.drop("location"), _claims(data.profiles.readings, locations)


def _claims(readings: pl.DataFrame, locations: pl.DataFrame) -> pl.DataFrame:
    return combined([Profile(readings).testimony_at(locations)], 0)[0]


def _summarise_by_location(data: AreaData, summary: Summary) -> pl.DataFrame:
    """Each location is answered once, and each account then takes its location's row."""
    readings = data.profiles.readings
    # The first stands for all that name no place.
    locations = pl.concat(
        [pl.Series("location", [None], pl.String), readings["location"].rle().struct.field("value")]
    )

    def answered(part: pl.DataFrame) -> pl.DataFrame:
        part = part.with_columns(row=pl.int_range(pl.len()))
        answers = answers_from_claims(_claims(readings, part.drop_nulls()), data.radius_km)
        return summary(as_predictions(part.select("row", user="location"), answers))

    def sorted_accounts() -> tuple[pl.Series, Ints]:
        accounts = data.profiles.accounts.sort("user")
        return accounts["user"], Index(locations).positions(accounts["location"]).clip(min=0)

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        accounts = pool.submit(sorted_accounts)
        table = pl.concat(
            pool.map(answered, locations.to_frame().iter_slices(_LOCATIONS_AT_ONCE)), rechunk=True
        )
    users, row = accounts.result()
    return table.drop("user")[row].insert_column(0, users)


def _summarised(predictor: Predictor, summary: Summary, batch: AccountBatch) -> pl.DataFrame:
    return summary(predictor(batch))


def _each(steps: Sequence[Predictor], batch: AccountBatch) -> list[pl.DataFrame]:
    return [step(batch) for step in steps]


def _by_claims(kinds: Sequence[Evidence], radius_km: float, batch: AccountBatch) -> pl.DataFrame:
    return as_predictions(batch.accounts, answers_from_claims(testimony_of(kinds, batch)[0], radius_km))


def _by_all_evidence(placer: "Placer", chooser: "Chooser", batch: AccountBatch) -> pl.DataFrame:
    return as_predictions(batch.accounts, answers_from_posterior(placer.posterior(batch), chooser))
