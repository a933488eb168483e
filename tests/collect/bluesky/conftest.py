from functools import partial

import pytest
from collect.bluesky.network import Network

import hometown


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "sky"


@pytest.fixture
def collect(sky, folder):
    """collect_posts for five minutes of the stand-in's stream, on its clock."""
    return partial(
        hometown.collect_posts, folder=folder, network="bluesky", minutes=5, yes=True, **sky.options
    )


@pytest.fixture
def command(cli, sky, folder, monkeypatch):
    """`hometown collect` from the stand-in, with more arguments."""
    monkeypatch.setattr(
        "hometown.cli.collect.collect_posts", partial(hometown.collect_posts, clock=sky.clock)
    )
    servers = ("--api-url", sky.api_url, "--stream-url", sky.stream_url)
    return partial(cli, "collect", folder, "--network", "bluesky", *servers)


@pytest.fixture
def network(sky):
    """An empty network for the stand-in, in which a test acts out its own events."""
    sky.hold(Network())
    sky.network.tick()
    sky.network.wait(1)
    return sky.network


@pytest.fixture
def impatient(monkeypatch):
    """Silence takes real time, so a test of it has the client notice soon."""
    monkeypatch.setattr("hometown.collect.bluesky.jetstream.SILENCE_S", 0.5)
