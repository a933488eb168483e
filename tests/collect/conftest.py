import logging
from functools import partial

import pytest
from collect.bluesky.network import simulated_network
from collect.bluesky.stand_in import Bluesky
from collect.stand_in import TOKEN, FakeClock, StandIn, simulated_posts

import hometown


@pytest.fixture
def service(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "hometown")
    monkeypatch.setenv("X_BEARER_TOKEN", TOKEN)
    stand_in = StandIn(simulated_posts(), FakeClock())
    yield stand_in
    stand_in.close()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "panama"


@pytest.fixture
def collect(service, folder):
    """collect_posts for Panama's first quarter of 2021, against the stand-in and on its clock."""
    return partial(
        hometown.collect_posts,
        folder=folder,
        country="PA",
        start="2021-01-01",
        end="2021-03-31",
        max_posts=100_000,
        yes=True,
        api_url=service.url,
        clock=service.clock,
    )


@pytest.fixture
def command(cli, service, folder, monkeypatch):
    """`hometown collect` for the same period, with more arguments."""
    timed = partial(hometown.collect_posts, clock=service.clock)
    monkeypatch.setattr("hometown.cli.collect.collect_posts", timed)
    return partial(
        cli, "collect", folder, "--api-url", service.url, "--from", "2021-01-01", "--to", "2021-03-31"
    )


@pytest.fixture
def sky(caplog):
    """The stand-in for Bluesky, which holds a simulated network."""
    caplog.set_level(logging.INFO, "hometown")
    stand_in = Bluesky(simulated_network())
    yield stand_in
    stand_in.close()
