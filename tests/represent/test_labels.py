"""Exhibits, and the labelling client against a mock that each test starts on loopback."""

import base64
import io
import json
import traceback

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from grovr import InputError
from grovr.represent import Images, LabelError, Labeller, Texts, exhibit, labels
from represent.mock_server import ANSWER, SILENCE, MockServer, completion

KEY = "sk-test/0123456789"
IDS = [f"household{i}" for i in range(40)]
ACTIVATION = pd.Series([0.0] * 35 + [1, 2, 3, 5, 4], IDS, name="atom_7")
RED, BLUE = (255, 0, 0), (0, 0, 255)


@pytest.fixture
def pictures():
    images = Images(
        {i: Image.new("RGB", (9, 9), RED if a else BLUE) for i, a in ACTIVATION.items()}
    )
    return exhibit(images, ACTIVATION.sample(frac=1, random_state=0))


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(labels.time, "sleep", asked.append)
    return asked


def colours(image):
    return {colour for _, colour in image.getcolors(10**6)} & {RED, BLUE}


def test_only_active_observations_are_most_activating(pictures):
    assert [example.id[-2:] for example in pictures.most] == ["38", "39", "37", "36", "35"]
    assert [example.activation for example in pictures.least] == [0] * 12
    sheet = pictures.sheet()
    assert colours(sheet.crop((0, 0, sheet.width, 170))) == {RED}
    assert colours(sheet.crop((0, 200, sheet.width, sheet.height))) == {BLUE}


def test_ties_are_drawn_by_seed_not_by_file_order():
    texts = Texts(IDS, ids=IDS)
    drawn = [[e.id for e in exhibit(texts, ACTIVATION, seed=s).least] for s in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2] and set(drawn[0]) != set(IDS[:12])
    with pytest.raises(InputError, match="0 for every observation"):
        exhibit(texts, np.zeros(40))


def test_the_request_holds_both_groups_and_no_ids(server, pictures):
    labeller = Labeller(server.url, "tiny-vlm")
    assert not server.requests
    label = labeller.label(pictures)
    assert label.to_dict() == ANSWER | {"model": "tiny-vlm", "source": "model-labelled"}
    (request,) = server.requests
    assert request["path"] == "/v1/chat/completions" and "Authorization" not in request["headers"]
    assert "household" not in request["body"]
    parts = json.loads(request["body"])["messages"][0]["content"]
    sent = [part["image_url"]["url"].split(",")[1] for part in parts if "image_url" in part]
    assert [colours(Image.open(io.BytesIO(base64.b64decode(s)))) for s in sent] == [{RED}, {BLUE}]


def test_each_text_is_sent_under_its_group(server):
    texts = Texts(["dry"] * 35 + ["flooded"] * 5, ids=IDS)
    Labeller(server.url, "m").label(exhibit(texts, ACTIVATION))
    lines = json.loads(server.requests[0]["body"])["messages"][0]["content"].splitlines()
    assert (lines.count('First group: "flooded"'), lines.count('Second group: "dry"')) == (5, 12)


def test_a_short_context_sees_the_instructions_both_groups_and_the_labels_taken(server):
    texts = Texts(["dry " * 999] * 35 + ["flooded " * 999] * 5, ids=IDS)
    Labeller(server.url, "m").label(exhibit(texts, ACTIVATION), taken=["rivers"])
    ending = json.loads(server.requests[0]["body"])["messages"][0]["content"][-2000:]
    for needed in ('First group: "flooded', 'Second group: "dry', '["rivers"]', "Above are two"):
        assert needed in ending


def failure(status, message):
    return status, {}, json.dumps({"error": {"message": message}})


def ended(reason, **message):
    return 200, {}, json.dumps({"choices": [{"finish_reason": reason, "message": message}]})


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (failure(500, "image input is not supported"), "image input is not supported"),
        (failure(429, "You exceeded your current quota"), "exceeded your current quota"),
        (failure(403, "This model is not on your plan"), "not on your plan"),
        (failure(200, "Unsupported model"), "Unsupported model"),
        (ended("stop", content=None, refusal="These are faces."), "declined.*These are faces"),
        (completion("I cannot help."), "declined.*I cannot help"),
        (ended("length", content='{"label": "cut sho'), "cut off"),
    ],
)
def test_what_no_retry_can_mend_fails_at_once_with_the_reason(server, pictures, reply, reason):
    server.replies = [reply]
    with pytest.raises(LabelError, match=reason):
        Labeller(server.url, "m").label(pictures)
    assert len(server.requests) == 1


def test_the_last_retry_gives_the_servers_reason(server, pictures, waits):
    server.replies = [failure(503, "Loading model")] * 2
    with pytest.raises(LabelError, match=r"2 tries.*Loading model"):
        Labeller(server.url, "m", retries=1).label(pictures)


def test_any_function_can_label(pictures):
    label = labels.label_with(lambda shown: f"{len(shown.most)}\nred", pictures)
    assert (label.label, label.source) == ("5 red", "model-labelled")
    for broken in (lambda shown: None, lambda shown: 1 / 0):
        with pytest.raises(LabelError, match="The labeller <lambda>"):
            labels.label_with(broken, pictures)


def test_rate_limits_time_outs_and_failures_are_retried(server, pictures, waits):
    server.replies = [(429, {"Retry-After": "7"}, ""), SILENCE, (503, {"Retry-After": "9999"}, "")]
    assert Labeller(server.url, "m", timeout=1).label(pictures).label == "red patch"
    assert waits == [7, 2, 60]


@pytest.mark.parametrize(
    "reply",
    [
        (200, {}, "<html>Gateway</html>"),
        (200, {}, '{"choices": []}'),
        completion(None),
        completion("A red patch."),
        completion('{"label": "cut sho'),
        completion(json.dumps(ANSWER | {"label": ["a"]})),
        completion(json.dumps(ANSWER | {"confidence": "sure"})),
    ],
)
def test_a_malformed_reply_never_becomes_a_label(server, pictures, waits, reply):
    server.replies = [reply] * 2
    with pytest.raises(LabelError, match="atom_7 in 2 tries: the reply was not the JSON"):
        Labeller(server.url, "m", retries=1).label(pictures)


def test_json_is_found_among_thoughts_and_fences(server, pictures):
    answer = json.dumps(ANSWER | {"label": "red\n\x1bpatch", "confidence": 0.5})
    server.replies = [completion(f"<think>{{hm}}</think>Here:\n```json\n{answer}\n```")]
    assert str(Labeller(server.url, "m").label(pictures)) == (
        "red patch (model-labelled, medium confidence)"
    )


def test_the_key_is_sent_but_never_repeated(server, pictures, monkeypatch):
    monkeypatch.setenv("GROVR_LABEL_KEY", KEY + "\n")
    labeller = Labeller(server.url, "m", retries=0)
    server.replies = [completion(json.dumps(ANSWER | {"description": f"Your key is {KEY}"}))]
    said = [repr(labeller), repr(vars(labeller)), repr(labeller.label(pictures))]
    assert server.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"
    for status, body in [(400, KEY), (400, "x" * 285 + KEY), (401, KEY[:9] + "…"), (500, KEY)]:
        server.replies = [(status, {}, body)]
        with pytest.raises(LabelError, match=str(status)) as caught:
            labeller.label(pictures)
        said += traceback.format_exception(caught.value)
    for options in ({"url": server.url + f"?key={KEY}"}, {"url": server.url, "key_variable": KEY}):
        with pytest.raises(InputError) as caught:
            Labeller(model="m", **options)
        said.append(str(caught.value))
    assert KEY[:7] not in "".join(said)


def test_another_services_key_is_not_picked_up(server, pictures, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    Labeller(server.url, "m").label(pictures)
    Labeller(server.url, "m", key_variable="OPENAI_API_KEY").label(pictures)
    assert ["Authorization" in request["headers"] for request in server.requests] == [False, True]


@pytest.mark.parametrize("status", [302, 307])
def test_nothing_follows_a_redirect_or_goes_to_a_proxy(server, pictures, monkeypatch, status):
    monkeypatch.setenv("GROVR_LABEL_KEY", KEY)
    with MockServer() as other:
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        server.replies = [(status, {"Location": other.url + "/chat/completions"}, "")]
        with pytest.raises(LabelError, match="redirects elsewhere"):
            Labeller(server.url, "m").label(pictures)
        assert not other.requests


def test_a_key_does_not_leave_the_machine_unencrypted(server, monkeypatch):
    monkeypatch.setattr(labels, "_is_loopback", lambda host: False)
    Labeller(server.url, "m")
    monkeypatch.setenv("GROVR_LABEL_KEY", KEY)
    with pytest.raises(InputError, match="unencrypted"):
        Labeller(server.url, "m")
