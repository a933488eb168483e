"""The client's requests and the stand-in's replies, judged by the models of the `atproto` package."""

import base64
import json

import pytest
from collect.bluesky.network import START_US, iso

models = pytest.importorskip("atproto_client.models", reason="needs the `lexicons` extra")
jetstream = pytest.importorskip("atproto_jetstream.models")
pydantic = pytest.importorskip("pydantic")

METHODS = {
    "app.bsky.actor.getProfiles": models.AppBskyActorGetProfiles,
    "app.bsky.feed.getPosts": models.AppBskyFeedGetPosts,
    "app.bsky.feed.getAuthorFeed": models.AppBskyFeedGetAuthorFeed,
    "app.bsky.graph.getFollows": models.AppBskyGraphGetFollows,
}
RECORDS = {"app.bsky.feed.post": models.AppBskyFeedPost, "app.bsky.actor.profile": models.AppBskyActorProfile}


def validated(model, value):
    """Ids and times must be well formed, and no key may be unknown to the lexicon."""
    parsed = model.model_validate(value, context={"strict_string_format": True})
    assert list(unknown_keys(parsed)) == []
    return parsed


def unknown_keys(value):
    if isinstance(value, pydantic.BaseModel):
        yield from value.model_extra or ()
        value = [getattr(value, name) for name in type(value).model_fields]
    for part in value if isinstance(value, list) else ():
        yield from unknown_keys(part)


def parameters(request):
    lists = ("actors", "uris", "collections")
    numbers = ("limit", "maxMessageSizeBytes", *(["cursor"] if "collections" in request.parameters else []))
    return {
        name: values if name in lists else int(values[0]) if name in numbers else values[0]
        for name, values in request.parameters.items()
    }


def test_every_request_and_reply_of_the_api_fits_its_lexicon(collect, sky):
    sky.page_size = 9
    sky.clock.sleep(7200)
    collect(start=iso(START_US), recent_posts=100, follows=100)
    assert {request.method for request in sky.requests} == METHODS.keys()
    for request in sky.requests:
        validated(METHODS[request.method].Params, parameters(request))
        validated(METHODS[request.method].Response, request.reply.body)


def test_the_subscription_and_every_kind_of_frame_fit_the_lexicon(collect, sky):
    sky.network.sync(sky.network[0])
    sky.oldest_us = START_US
    collect(start=iso(START_US))
    (request,), kinds = sky.connections, set()
    validated(models.NetworkBskyJetstreamSubscribeEvents.Params, parameters(request))
    for frame in sky.frames(request):
        parsed = jetstream.parse_frame(json.dumps(frame))
        payload = parsed.payload
        if "sync" in payload:  # the models take bytes as Python's, and not in their JSON form
            payload["sync"]["blocks"] = base64.b64decode(payload["sync"]["blocks"]["$bytes"])
        message = jetstream.parse_subscribe_events_message(parsed)
        kinds.add(type(message).__name__)
        validated(type(message), payload)
        if "record" in payload:
            validated(RECORDS[payload["collection"]].Record, payload["record"])
    assert kinds == {"Commit", "Account", "Identity", "Sync", "Info"}


@pytest.mark.parametrize("change", [{"did": "plc"}, {"indexedAt": "gestern"}, {"bio": "Berlin"}])
def test_the_models_notice_a_wrong_reply(change):
    profile = {"did": "did:web:example.com", "handle": "example.com"}
    validated(models.AppBskyActorGetProfiles.Response, {"profiles": [profile]})
    with pytest.raises((pydantic.ValidationError, AssertionError)):
        validated(models.AppBskyActorGetProfiles.Response, {"profiles": [profile | change]})
