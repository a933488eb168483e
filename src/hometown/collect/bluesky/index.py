"""Which lines a folder holds, and which must go. It lies in a temporary database, so memory stays flat.

Each run builds it anew from the pages, so a kill cannot leave the two at odds.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from hometown.collect.bluesky.lines import Kind, Line

_CONTENT = f"('{Kind.POST}', '{Kind.RECENT_POST}', '{Kind.PROFILE}', '{Kind.FOLLOWS}')"
_POSTS = f"('{Kind.POST}', '{Kind.RECENT_POST}')"
_LATEST = 2**63 - 1

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA temp_store = FILE;
CREATE TABLE lines (account, key, kind, version, page, hash, is_doomed DEFAULT 0);
CREATE INDEX by_account ON lines (account, key);
CREATE INDEX doomed ON lines (page) WHERE is_doomed;
CREATE TABLE left_out (account PRIMARY KEY, reason) WITHOUT ROWID;
CREATE TABLE listed (account PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE profiles (account PRIMARY KEY, posts, follows) WITHOUT ROWID;
CREATE TABLE paging (account PRIMARY KEY, items, cursor, failures) WITHOUT ROWID;
"""


class Paging(NamedTuple):
    """How far an account's list of posts or follows has come."""

    account: str
    items: int
    cursor: str | None
    """Empty at the start, and None at the end."""
    failures: int
    """How many runs passed the account over."""


class Index:
    """Takes in each line in the order of the pages. Lines that a later one voids are doomed until erased."""

    def __init__(self) -> None:
        # With no name, SQLite makes a file that only its owner can read and that ends with the process.
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)
        self._run = self._database.execute
        self._snapshots = 0

    def close(self) -> None:
        self._database.close()

    def add(self, line: Line, page: int) -> None:
        """List a line that is on this page, or in the file that holds the page."""
        account, kind = line.account, line.kind
        self._run("UPDATE lines SET is_doomed = 1 WHERE account = ? AND key = ?", (account, line.key))
        self._run(
            "INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, 0)",
            (account, line.key, kind, line.version, page, hash(line.data)),
        )
        if kind == Kind.PROFILE:
            counts = (line.row.author.written, line.row.author.friends)
            self._run("REPLACE INTO profiles VALUES (?, ?, ?)", (account, *counts))
        elif kind == Kind.SHOWN:
            self._run("DELETE FROM left_out WHERE account = ? AND reason = ?", (account, Kind.HIDDEN))
        elif kind in (Kind.HIDDEN, Kind.OPTED_OUT):
            on_conflict = "IGNORE" if kind == Kind.HIDDEN else "REPLACE"
            self._run(f"INSERT OR {on_conflict} INTO left_out VALUES (?, ?)", (account, kind))
            self._run("DELETE FROM profiles WHERE account = ?", (account,))
            self._run(
                f"UPDATE lines SET is_doomed = 1 WHERE account = ? AND version <= ? AND kind IN {_CONTENT}",
                (account, line.version if kind == Kind.HIDDEN else _LATEST),
            )

    def doomed(self, first_page: int, last_page: int) -> set[int]:
        """The hashes of the lines to erase from these pages."""
        query = "SELECT hash FROM lines WHERE is_doomed AND page BETWEEN ? AND ?"
        return {found for (found,) in self._run(query, (first_page, last_page))}

    def forget_doomed(self) -> None:
        self._run("DELETE FROM lines WHERE is_doomed")

    # One account

    def has_account(self, account: str) -> bool:
        return bool(self._value("SELECT EXISTS (SELECT 1 FROM lines WHERE account = ?)", account))

    def is_left_out(self, account: str) -> bool:
        return bool(self._value("SELECT count(*) FROM left_out WHERE account = ?", account))

    def version(self, account: str, key: str) -> int:
        """Of the line with this key; -1 if there is none."""
        query = "SELECT max(version) FROM lines WHERE account = ? AND key = ? AND NOT is_doomed"
        found = self._value(query, account, key)
        return -1 if found is None else found

    def latest_version(self, account: str) -> int:
        return self._value("SELECT max(version) FROM lines WHERE account = ?", account) or 0

    def posts_of(self, account: str, *, until_us: int, address: str | None = None) -> list[str]:
        """The addresses of the account's posts that were seen by then: of all, or of this one."""
        query = f"SELECT key FROM lines WHERE account = ? AND version <= ? AND kind IN {_POSTS}"
        narrower, values = (" AND key = ?", [address]) if address else ("", [])
        rows = self._run(f"{query}{narrower} AND NOT is_doomed", (account, until_us, *values))
        return [key for (key,) in rows]

    # Totals

    def count(self, kind: Kind) -> int:
        """The lines of a kind that stand."""
        return self._value("SELECT count(*) FROM lines WHERE kind = ? AND NOT is_doomed", kind)

    def count_left_out(self, reason: Kind) -> int:
        return self._value("SELECT count(*) FROM left_out WHERE reason = ?", reason)

    # What is still to ask for

    def list_authors(self, accounts: Iterable[str]) -> None:
        """Add the authors of a corpus that lies elsewhere."""
        self._database.executemany("INSERT OR IGNORE INTO listed VALUES (?)", zip(accounts))

    def without_profile(self) -> tuple[int, Iterator[Any]]:
        """How many authors lack one, and a row for each. The order of ids is as good as random."""
        return self._snapshot(
            f"SELECT account FROM lines WHERE kind = '{Kind.POST}' AND NOT is_doomed "
            "UNION SELECT account FROM listed "
            "EXCEPT SELECT account FROM profiles EXCEPT SELECT account FROM left_out ORDER BY account"
        )

    def likely_shown(self, number: int) -> list[str]:
        """Some accounts that a working server should know: if possible, ones that it has shown."""
        for source in ("profiles", "listed", "lines"):
            query = f"SELECT DISTINCT account FROM {source} ORDER BY account DESC LIMIT ?"
            if accounts := [account for (account,) in self._run(query, (number,))]:
                break
        return accounts

    def streamed_posts(self, *, after: str) -> tuple[int, Iterator[Any]]:
        """How many posts from the stream have a later address, and the account and address of each."""
        query = "SELECT account, key FROM lines WHERE kind = ? AND key > ? AND NOT is_doomed ORDER BY key"
        return self._snapshot(query, Kind.POST, after)

    def unfinished_lists(
        self, steps: Iterable[Paging], *, of_follows: bool, wanted: int
    ) -> tuple[int, Iterator[Any]]:
        """How many authors' lists are short of `wanted`, given the steps so far, and a row for each.

        A row is a `Paging` and then the length that the profile gives. Lists that have failed come last.
        """
        self._run("DELETE FROM paging")
        self._database.executemany("REPLACE INTO paging VALUES (?, ?, ?, ?)", steps)
        self._run("INSERT OR IGNORE INTO paging SELECT account, 0, '', 0 FROM profiles")
        # A profile's count of posts leaves out reposts, so no feed is known to be empty.
        length, is_empty = ("follows", "follows IS 0") if of_follows else ("posts", "0")
        return self._snapshot(
            f"SELECT account, items, cursor, failures, {length} FROM paging JOIN profiles USING (account) "
            f"WHERE cursor IS NOT NULL AND items < ? AND NOT {is_empty} ORDER BY failures, account",
            wanted,
        )

    def _snapshot(self, query: str, *values: Any) -> tuple[int, Iterator[Any]]:
        """The rows are copied, as SQLite does not say what a query sees of changes made while it runs."""
        self._snapshots += 1
        table = f"snapshot_{self._snapshots}"
        self._run(f"CREATE TABLE {table} AS {query}", values)
        return self._value(f"SELECT count(*) FROM {table}"), self._run(
            f"SELECT * FROM {table} ORDER BY rowid"
        )

    def _value(self, query: str, *values: Any) -> Any:
        return self._run(query, values).fetchone()[0]
