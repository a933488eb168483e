"""Addresses are only validated here; nothing connects."""

from functools import partial

import pytest

from hometown import InputError
from hometown.collect import connections
from hometown.collect.x.credentials import Token

safe_url = partial(connections.safe_url, option="--api-url", example="https://api.x.com")


@pytest.mark.parametrize(
    "url",
    [
        "http://example.invalid",
        "HTTP://example.invalid",
        "http://127.0.0.1.example.invalid",
        "http://localhost.example.invalid",
        "http://127.0.0.1@example.invalid",
        "http://192.0.2.1",
        "http://[2001:db8::1]",
        "https://name:secret@example.invalid",
        "https://example.invalid/?token=secret",
        "https://example.invalid:secret",
        "https://example.invalid:99999",
        "ftp://127.0.0.1",
        "example.invalid",
        "",
    ],
)
def test_an_address_that_could_expose_the_token_is_refused(url):
    with pytest.raises(InputError, match="`api_url`") as raised:
        safe_url(url)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:8000", "http://localhost:1/x/", "http://[::1]:9", "https://example.invalid"]
)
def test_https_and_loopback_are_accepted(url):
    assert str(safe_url(url)) == url


@pytest.mark.parametrize("token", ["", " \n", "secret\nX-Other: 1", "Bearer secret", "secreté"])
def test_a_missing_or_malformed_token_is_refused_unshown(monkeypatch, token):
    monkeypatch.setenv("X_BEARER_TOKEN", token)
    with pytest.raises(InputError, match="X_BEARER_TOKEN") as raised:
        Token()
    assert "secret" not in str(raised.value)


def test_a_token_read_from_a_file_loses_its_line_end(monkeypatch):
    monkeypatch.setenv("X_BEARER_TOKEN", "secret\r\n")
    assert Token().header == {"Authorization": "Bearer secret"}
    assert "secret" not in repr(Token())
