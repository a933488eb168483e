"""Label files, merged by vote."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Final, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from hometown.core.errors import InputError
from hometown.core.files import write_table
from hometown.core.frames import each_table, is_path
from hometown.core.messages import note, warn
from hometown.core.metrics import share_columns
from hometown.core.options import FilePath, ReadOptions, Source
from hometown.io.tables import Column, read_table
from hometown.nationals.accounts import (
    LABEL,
    LABEL_COLUMN,
    USER_COLUMN,
    AccountCounts,
    holds_counts,
    read_accounts,
)

Purpose: TypeAlias = Literal["labels", "audit"]
"""What a page was drawn for: to label a sample of all accounts, or to audit the kept ones."""
LABELS: Final = "labels"
AUDIT: Final = "audit"
PURPOSE = "purpose"
_WRONG_PURPOSE = {
    AUDIT: "is an audit of the kept accounts, and would overstate the nationals among all accounts. Give "
    "the files of a page made without --among. An audit goes to `hometown evaluate nationals` with --among",
    LABELS: "labels a sample of all accounts, and is no audit of the kept ones. Give it with --before, and "
    "give --known the files of a page made by `hometown sample --among FILE`",
}

_COLUMNS = {
    "user": USER_COLUMN,
    LABEL: LABEL_COLUMN,
    "number": Column("text", required=False),
    "labeller": Column("text", required=False),
    PURPOSE: Column("text", required=False),
}
_NUMBERS_SHOWN = 20
# People who work apart differ on some accounts in every hundred.
_SUSPECT_IF_IDENTICAL = 30
_NO_NUMBER = pl.lit(None, pl.Int64).alias("number")
_YES, _NO = pl.col("yes"), pl.col("no")


@dataclass(frozen=True)
class Votes:
    """What each labeller said."""

    table: pl.DataFrame
    """`user`, the `label` of the majority, the votes `yes`, `no` and `unsure`, `talk_over`, and the
    account's `number` on the page where the files tell it."""
    labellers: int
    purpose: Purpose | None = None
    """None if no file states it."""

    def summary(self) -> dict[str, Any]:
        """How far the labellers agree, and the share of nationals with its 95% interval."""
        labels = self.table[LABEL].drop_nulls()
        agreement, kappa = self._agreement()
        return {
            "labellers": self.labellers,
            "labelled": len(labels),
            "agreement": agreement,
            "kappa": kappa,
            "to_talk_over": self.table["talk_over"].sum(),
            **share_columns("share", int(labels.sum()), len(labels)),
        }

    def _agreement(self) -> tuple[float | None, float | None]:
        """The share of pairs of votes on an account that agree, and Fleiss's kappa."""
        votes = _YES + _NO
        agreeing = (_YES * (_YES - 1) + _NO * (_NO - 1)) / (votes * (votes - 1))
        seen, yes = (
            self.table.filter(votes > 1).select(seen=agreeing.mean(), yes=(_YES / votes).mean()).row(0)
        )
        if seen is None or yes in (0, 1):
            return seen, None
        by_chance = yes**2 + (1 - yes) ** 2
        return seen, (seen - by_chance) / (1 - by_chance)

    def tell(self) -> None:
        """Note the summary. Accounts to talk over go by their number, since ids are never printed."""
        facts = self.summary()
        which = "kept accounts audited" if self.purpose == AUDIT else "labelled accounts"
        note(
            "{labelled:,} {which}; {share:.1%} are nationals "
            "(95% interval {share_low:.1%} to {share_high:.1%}).".format(which=which, **facts)
        )
        if facts["agreement"] is not None:
            kappa = "" if facts["kappa"] is None else f" (Fleiss's kappa {facts['kappa']:.2f})"
            note(
                f"The {self.labellers} labellers agree in {facts['agreement']:.1%} of pairs of votes{kappa}."
            )
        if (disputed := self._disputed()).height:
            numbers = [str(number) for number in disputed["number"].drop_nulls()]
            shown = ", ".join(numbers[:_NUMBERS_SHOWN]) + ", ..." * (
                len(numbers[:_NUMBERS_SHOWN]) < len(disputed)
            )
            warn(
                f"{disputed.height:,} accounts to talk over, for split votes or doubt"
                + (f": numbers {shown} on the page" if numbers else "")
                + f". {self.table[LABEL].null_count():,} have no majority and are left out. "
                "`--talk-over FILE` lists their ids, which the page also finds."
            )

    def _disputed(self) -> pl.DataFrame:
        return self.table.filter("talk_over").sort("number", nulls_last=True, maintain_order=True)

    def write_disputed(self, path: FilePath) -> None:
        """Write the accounts to talk over."""
        write_table(self._disputed().select("user", "number", "yes", "no", "unsure"), path, private=True)

    def labels_of(self, accounts: AccountCounts) -> pl.DataFrame:
        """`user` and `label` for those of the accounts that have a majority, in the accounts' order."""
        decided = self.table.select("user", LABEL).drop_nulls()
        found = accounts.table.select("user").join(decided, on="user", maintain_order="left")
        if found.is_empty():
            raise InputError(
                f"None of the {decided.height:,} labelled accounts is in the input. Check that the labels' "
                "`user` holds the input's ids; the rows of a table with no `user` are numbered from 1."
            )
        if found.height < decided.height:
            warn(
                f"{decided.height - found.height:,} labelled accounts are not in the input, and are left out."
            )
        return found


def require_both_labels(labels: pl.DataFrame, fewest: int, job: str) -> None:
    """Refuse labels that hold too few nationals, or too few others."""
    others, nationals = np.bincount(labels[LABEL], minlength=2)
    if min(others, nationals) < fewest:
        raise InputError(
            f"{job} needs at least {fewest} accounts labelled 1 and as many labelled 0; "
            f"there are {nationals:,} and {others:,}. Label more with `hometown sample`."
        )


class _Ballot(NamedTuple):
    """One labeller's answers."""

    source: str
    """What a message calls it."""
    labeller: str | None
    table: pl.DataFrame
    """`user`, `label` and `number`."""
    purposes: frozenset[str] = frozenset()
    """What its rows say that they were drawn for."""


def read_votes(known: Source, options: ReadOptions, wanted: Purpose | None = None) -> Votes:
    """One file or table for each labeller, with `user` and `label`: 1, 0, or empty for unsure.

    Files that state a purpose must all state the same, and the `wanted` one.
    """
    tables = enumerate(each_table(known), 1)
    ballots = [ballot for place, table in tables for ballot in _read_ballots(table, place, options)]
    purpose = _shared_purpose(ballots, wanted)
    ballots = _one_each(ballots)
    for first, second in combinations(ballots, 2):
        both = first.table.join(second.table, on="user")
        if both.height >= _SUSPECT_IF_IDENTICAL and both[LABEL].equals(both[f"{LABEL}_right"]):
            warn(
                f"{first.source} and {second.source} are identical on all {both.height:,} accounts that they "
                "share. Is one a copy, or did two people label under one name? If so, leave one out: it "
                "votes twice, and the agreement means nothing."
            )
    return _merge([ballot.table for ballot in ballots], purpose)


def _shared_purpose(ballots: list[_Ballot], wanted: Purpose | None) -> Purpose | None:
    sources: dict[Purpose, str] = {
        purpose: ballot.source
        for ballot in ballots
        for purpose in (LABELS, AUDIT)
        if purpose in ballot.purposes
    }
    for purpose, source in sources.items():
        if wanted not in (None, purpose):
            raise InputError(f"{source} {_WRONG_PURPOSE[purpose]}.")
    if len(sources) > 1:
        raise InputError(
            f"{sources[AUDIT]} audits the kept accounts, and {sources[LABELS]} labels a sample of all "
            "accounts. Merge each kind apart."
        )
    return next(iter(sources), None)


def votes_for(
    known: Source | None, own_labels: pl.DataFrame | None, options: ReadOptions, wanted: Purpose
) -> Votes:
    """The labels in `known` or, failing that, in a ready table's own column, told in notes."""
    if known is not None:
        votes = read_votes(known, options, wanted)
    elif own_labels is not None:
        votes = _merge([own_labels.drop_nulls().with_columns(_NO_NUMBER)])
    else:
        raise InputError(
            "This needs labels. Draw accounts with `hometown sample`, label them, and pass the saved file "
            "with --known."
        )
    votes.tell()
    return votes


def _read_ballots(source: Source, place: int, options: ReadOptions) -> list[_Ballot]:
    """A table's ballot, or one for each name in its `labeller` column."""
    name = str(source) if is_path(source) else f"Table {place} of the labels"
    if holds_counts(source, options) and LABEL in (accounts := read_accounts(source, options)).columns:
        return [_Ballot(name, None, accounts.select("user", LABEL).drop_nulls().with_columns(_NO_NUMBER))]
    table = read_table(source, _COLUMNS, options, what="table of labels")
    table = table.with_columns(
        pl.lit(None, pl.String).alias(column) for column in _COLUMNS if column not in table
    )
    if table["user"].has_nulls():
        raise InputError(
            f"{name}: row {table['user'].is_null().arg_true()[0] + 1} has a label but no `user`."
        )
    # Rows typed under a saved file's have no name of their own.
    table = table.with_columns(
        pl.col("labeller").forward_fill(),
        pl.col("number").str.extract(r"^(\d{1,9})(?:[.,]0)?$").cast(pl.Int64),
    )
    clashes = table.select(pl.arg_where(pl.col(LABEL).n_unique().over("user", "labeller") > 1)).to_series()
    if len(clashes):
        raise InputError(
            f"{name}: row {clashes[0] + 1} has an account that a later row labels otherwise. "
            "Keep one of them, or give each labeller a file of their own."
        )
    purposes = frozenset(table[PURPOSE].drop_nulls().str.to_lowercase())
    table = table.unique(["labeller", "user"], keep="first", maintain_order=True)
    by_labeller = table.group_by("labeller", maintain_order=True)
    return [
        _Ballot(name, labeller, rows.select("user", LABEL, "number"), purposes)
        for (labeller,), rows in by_labeller
    ]


def _one_each(ballots: list[_Ballot]) -> list[_Ballot]:
    """Join the files that one labeller saved, so that she votes once."""
    joined: dict[str | int, _Ballot] = {}
    for place, ballot in enumerate(ballots):
        if (earlier := joined.setdefault(ballot.labeller or place, ballot)) is not ballot:
            table = pl.concat([earlier.table, ballot.table]).unique(
                ["user", LABEL], keep="first", maintain_order=True
            )
            both = f"{earlier.source} and {ballot.source}"
            if differing := table.height - table["user"].n_unique():
                raise InputError(
                    f"{both} name the same labeller, but differ on {differing:,} accounts. Keep the newer "
                    "file or, if they are two people's, change the `labeller` column of one."
                )
            warn(f"{both} name the same labeller, so they count as one vote. Is one a copy?")
            joined[ballot.labeller or place] = earlier._replace(table=table)
    return list(joined.values())


def _merge(ballots: list[pl.DataFrame], purpose: Purpose | None = None) -> Votes:
    label = pl.col(LABEL)
    number = pl.col("number")
    cast = pl.concat(
        [pl.DataFrame(schema={"user": pl.String, LABEL: pl.Boolean, "number": pl.Int64}), *ballots]
    )
    numbered = cast.select("user", "number").drop_nulls().unique()
    if not numbered.height == numbered["user"].n_unique() == numbered["number"].n_unique():
        cast = cast.with_columns(_NO_NUMBER)  # the files are of different pages
    table = (
        cast.group_by("user", maintain_order=True)
        .agg(yes=label.sum(), no=(~label).sum(), unsure=label.null_count(), number=number.max())
        .select(
            "user",
            pl.when(_YES != _NO).then(_YES > _NO).alias(LABEL),
            pl.col("yes", "no", "unsure").cast(pl.Int64),
            talk_over=(pl.col("unsure") > 0) | ((_YES > 0) & (_NO > 0)),
            number=number,
        )
    )
    if not table[LABEL].count():
        raise InputError("No account has a label of 1 or 0 that a majority of the labellers gave.")
    return Votes(table, len(ballots), purpose)
