"""A simulated Bluesky: its accounts, its events, and what an honest collection of them holds."""

import base64
import hashlib
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

START_US = 1_780_000_000 * 10**6
MINUTE_US = 60 * 10**6
POST, PROFILE = "app.bsky.feed.post", "app.bsky.actor.profile"
CID = "bafyreidwaivazkwu67xztlmuobx35hs2lnfh3kolmgfmucldvhd3sgzcqi"
OPT_OUT = "!no-unauthenticated"
CITIES = ("Berlin", "Hamburg", "München", "Köln")
WORDS = ("Regen", "Sonne", "Kaffee", "Bahn", "Straße", "Katze", "heute", "wieder", "endlich", "morgen")
LANGUAGES = (["de"], ["de"], ["de-AT"], ["en", "de"], ["en"], ["ja"], ["del"], None)


def iso(time_us):
    return f"{datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time_us):%Y-%m-%dT%H:%M:%S.%fZ}"


def tid(number):
    return "".join("234567abcdefghijklmnopqrstuvwxyz"[number >> shift & 31] for shift in range(60, -1, -5))


def did_of(number):
    return "did:plc:" + base64.b32encode(hashlib.sha256(str(number).encode()).digest()).decode().lower()[:24]


@dataclass
class Post:
    did: str
    rkey: str
    time_us: int
    record: dict
    is_deleted: bool = False

    @property
    def uri(self):
        return f"at://{self.did}/{POST}/{self.rkey}"

    @property
    def text(self):
        return self.record["text"]


@dataclass
class Account:
    did: str
    handle: str
    bio: str
    status: str | None = None
    opted_out: bool = False
    posts: list = field(default_factory=list)
    reposts: list = field(default_factory=list)
    follows: list = field(default_factory=list)

    @property
    def is_shown(self):
        return not self.status and not self.opted_out


class Network:
    """Each method does one thing now, and adds its event. Every text has a word that no other has."""

    def __init__(self, accounts=40):
        made = (
            Account(did_of(n), f"account{n}.example.com", f"Lebt in {CITIES[n % 4]} bio{n}x")
            for n in range(accounts)
        )
        self.accounts = {account.did: account for account in made}
        self.events, self.now_us, self._texts = [], START_US, 0

    def __getitem__(self, number):
        return self.accounts[did_of(number)]

    @property
    def posts(self):
        return [post for account in self.accounts.values() for post in account.posts]

    def wait(self, seconds):
        self.now_us += round(seconds * 1e6)

    def wait_out(self, minutes):
        """Go on past the end of a period, with the ticking of an account that nobody asks about."""
        while self.now_us <= START_US + minutes * MINUTE_US:
            self.wait(5)
            self.tick()

    def tick(self):
        did = did_of("ticking")
        self._event(did, "identity", {"did": did, "handle": "ticking.example.com"})

    def _event(self, did, kind, body):
        if kind != "commit":
            body |= {"seq": len(self.events) + 1, "time": iso(self.now_us)}
        self.events.append((self.now_us, did, kind, body))

    def _commit(self, did, operation, collection, rkey, record=None):
        body = {"rev": tid(self.now_us << 10), "operation": operation, "collection": collection, "rkey": rkey}
        self._event(did, "commit", body | ({"record": record, "cid": CID} if record else {}))

    def _marked(self, words):
        self._texts += 1
        return f"{words} text{self._texts}x"

    def post(self, account, words="Regen", langs=("de",), *, age_s=0, is_heard=True, **more):
        made_us = self.now_us - age_s * 10**6
        record = {"$type": POST, "createdAt": iso(made_us), "text": self._marked(words)}
        record |= ({"langs": list(langs)} if langs else {}) | more
        post = Post(account.did, tid((made_us << 10) + self._texts % 1024), made_us, record)
        account.posts.append(post)
        if is_heard:
            self._commit(post.did, "create", POST, post.rkey, record)
        return post

    def edit(self, post, words):
        post.record = post.record | {"text": self._marked(words)}
        self._commit(post.did, "update", POST, post.rkey, post.record)

    def delete(self, post):
        post.is_deleted = True
        self._commit(post.did, "delete", POST, post.rkey)

    def set_status(self, account, status):
        account.status = None if status in ("throttled", "desynchronized") else status
        body = {"did": account.did, "active": status is None} | ({"status": status} if status else {})
        self._event(account.did, "account", body)

    def edit_profile(self, account, *, opt_out):
        account.opted_out = opt_out
        labels = {"$type": "com.atproto.label.defs#selfLabels", "values": [{"val": OPT_OUT}] * opt_out}
        record = {"$type": PROFILE, "description": account.bio, "labels": labels}
        self._commit(account.did, "update", PROFILE, "self", record)

    def sync(self, account):
        self._event(
            account.did, "sync", {"did": account.did, "rev": tid(self.now_us << 10), "blocks": {"$bytes": ""}}
        )
        for post in account.posts:
            if not post.is_deleted:
                self._commit(post.did, "create", POST, post.rkey, post.record)

    def standing(self, *, minutes, wanted=lambda post: True):
        """The address and text of each post that a collection should hold, from the final state alone."""
        return sorted(
            (post.uri, post.text)
            for post in self.posts
            if START_US <= post.time_us < START_US + minutes * MINUTE_US
            if not post.is_deleted and self.accounts[post.did].is_shown and wanted(post)
        )


def is_german(post):
    return bool({"de", "de-AT"} & set(post.record.get("langs", ())))


def simulated_network(*, accounts=70, events=400, minutes=5, seed=1):
    """Accounts with a past, and a period in which they post, edit, delete, leave and opt out.

    Some opted out before it, and some vanish after it with no event.
    """
    rng, network = random.Random(seed), Network(accounts)
    everyone = list(network.accounts.values())

    def words():
        return " ".join(rng.sample(WORDS, 3))

    for account in everyone:
        account.opted_out = rng.random() < 0.08
        account.follows = rng.sample(everyone, rng.randint(0, min(accounts, 30)))
        for _ in range(rng.randint(0, 12)):
            network.post(account, words(), age_s=rng.randint(2 * 86_400, 90 * 86_400), is_heard=False)
    old, new = network.posts, []
    for account in everyone:
        account.reposts = rng.sample(old, min(len(old), rng.randint(0, 2)))
    network.tick()
    # On a coarse grid, so that some events share their microsecond.
    for step in sorted(rng.choices(range(1, minutes * 60), k=events)):
        network.now_us = START_US + step * 10**6
        account, lot = rng.choice([one for one in everyone if not one.status]), rng.random()
        earlier = [post for post in new if not post.is_deleted and post.time_us < network.now_us]
        if lot < 0.06 and earlier:
            network.delete(rng.choice(earlier))
        elif lot < 0.08 and earlier:
            new.remove(edited := rng.choice(earlier))
            network.edit(edited, words())
        elif lot < 0.09:
            network.set_status(account, rng.choice(["takendown", "suspended", "deactivated", "deleted"]))
        elif lot < 0.11:
            network.edit_profile(account, opt_out=account.opted_out or rng.random() < 0.4)
        else:
            link = {"uri": rng.choice(old).uri, "cid": CID}
            reply, quote = {"root": link, "parent": link}, {"$type": "app.bsky.embed.record", "record": link}
            more = rng.choice([{}, {}, {"reply": reply}, {"embed": quote}])
            new.append(network.post(account, words(), rng.choice(LANGUAGES), **more))
    network.wait_out(minutes)
    for account in rng.sample(everyone, accounts // 20):
        account.status = account.status or "deleted"
    return network
