"""Rights, limits and wrong requests, against one running service."""

import re
from pathlib import Path

import httpx
import pytest

from epical.web.gate import MAX_BODY_BYTES
from tests.support.commands import eventually
from tests.support.labelling import Client, PageService

SECOND_ORACLE = '[[oracles]]\nkind = "human"\nname = "outside"\nfields = ["text"]'
BROWSING = ("groups", "events", "overview", "decisions", "people", "revisions?event_id=e0")
DECISION = {"id": "one", "event_ids": ["e0"], "label": "money", "reason": "Because."}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with PageService(tmp_path_factory.mktemp("api"), tables=SECOND_ORACLE) as running:
        running.ask("what is the fee", "will it rain")
        yield running


@pytest.fixture(scope="module")
def decider(service):
    return service.hire("decider", decides=True)


def test_every_route_is_described_and_all_but_join_need_a_token(service):
    paths = httpx.get(f"{service.url}/openapi.json").json()["paths"]
    assert len(paths) >= 22
    stranger = Client(service.url, "wrong")
    for path, methods in paths.items():
        for method, operation in methods.items():
            assert operation["description"]
            url = service.url + re.sub(r"\{\w+\}", "human", path)
            expected = 403 if "/join/" in path else 401
            assert stranger.request(method, url, json={"params": {}}).status_code == expected, path


def test_the_manual_lists_every_route(service):
    paths = httpx.get(f"{service.url}/openapi.json").json()["paths"]
    manual = (Path(__file__).parents[2] / "docs/labelling.md").read_text()
    assert set(re.findall(r"`(GET|POST) ([^`?]+)", manual)) == {
        (method.upper(), path.removeprefix("/api/")) for path, methods in paths.items() for method in methods
    }


def test_an_item_holds_no_guess_and_search_does_not_give_it_away(decider):
    items = eventually(lambda: decider.lease(2))
    assert [sorted(item) for item in items] == [["fields", "id"]] * 2
    assert [sorted(item["fields"]) for item in items] == [["text"]] * 2
    (found,) = decider.call("events?text=rain")
    assert (found["label"], found["confidence"], found["telling_words"]) == (
        None,
        None,
        [],
    )
    assert [each["label"] for each in decider.call("revisions?event_id=e1")["revisions"]] == [None]
    assert decider.call("events?label=money") == decider.call("events?label=other") == []


def test_a_labeller_cannot_answer_what_was_dealt_to_another(service, decider):
    item = eventually(decider.lease)[0]
    other = service.hire("other")
    for item_id in (item["id"], item["id"].partition(".")[0], "é.é"):
        assert other.post("oracles/human/answer", json={"item_id": item_id, "label": None}).status_code == 409


def test_deciding_is_a_right_of_its_own(service):
    labeller = service.hire("labeller")
    assert labeller.call("groups")["groups"] == []
    assert labeller.post("decisions", json=DECISION).status_code == 403
    assert labeller.post("decisions/one/reverse").status_code == 403
    assert (
        labeller.post("guidelines", json={"based_on": 0, "text": "", "descriptions": {}}).status_code == 403
    )
    reviews = ("labels", "imputed?label=money", "disputed", "labellers")
    assert {labeller.get(f"review/{path}").status_code for path in reviews} == {403}


def test_a_labeller_of_an_oracle_that_hides_fields_can_only_label_there(service):
    outsider = service.hire("outsider", oracles=["outside"])
    assert outsider.call("oracles/outside/lease", count=1)["items"] == []
    assert outsider.post("oracles/human/lease", json={}).status_code == 403
    assert outsider.post("corrections", json={"event_id": "e0", "label": "money"}).status_code == 403
    assert {outsider.get(path).status_code for path in BROWSING} == {403}


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("oracles/human/answer", {"item_id": "q", "label": "maybe"}, 422, "'maybe'"),
        ("oracles/human/answer", {"item_id": "q", "label": 0}, 422, "label"),
        ("oracles/human/answer", {"item_id": "q"}, 422, "label"),
        ("oracles/human/answer", {"item_id": "none", "label": None}, 409, "never given"),
        ("oracles/human/lease", {"count": 11}, 422, "count"),
        ("oracles/human/lease", {"cuont": 1}, 422, "cuont"),
        ("corrections", {"event_id": "none", "label": "money"}, 409, "recent"),
        ("decisions", DECISION | {"reason": " "}, 422, "reason"),
        ("decisions", DECISION | {"event_ids": ["none"]}, 409, "shel"),
        ("guidelines", {"based_on": 0, "text": "", "descriptions": {"maybe": "?"}}, 422, "'maybe'"),
        ("guidelines", {"based_on": 7, "text": "New.", "descriptions": {}}, 409, "another version"),
        ("decisions/none/reverse", {}, 409, "No decision"),
    ],
)
def test_a_wrong_request_is_told_the_cause(decider, path, body, status, cause):
    response = decider.post(path, json=body)
    assert response.status_code == status
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    "body", [b"{", b"\xff", b"[" * 100_000, rb'{"event_id": "\ud800", "label": "money"}'], ids=len
)
def test_a_body_that_is_not_json_text_is_refused(decider, body):
    response = decider.post("corrections", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code in (400, 422)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "elsewhere.example"},
    ],
)
def test_requests_from_other_sites_are_refused(decider, headers):
    assert decider.get("session", headers=headers).status_code == 403


def test_bodies_are_limited(decider):
    assert decider.post("decisions", content=b" " * (MAX_BODY_BYTES + 1)).status_code == 413
    assert decider.post("decisions", content=iter([b"{}"])).status_code == 411


def test_one_persons_haste_does_not_slow_another(start):
    service = start(web="requests_per_second = 0.4")
    hasty, calm = service.hire("hasty"), service.hire("calm")
    refused = next(response for response in (hasty.get("session") for _ in range(50)) if response.is_error)
    assert refused.status_code == 429
    assert int(refused.headers["Retry-After"]) >= 1
    assert calm.call("session")["name"] == "calm"
