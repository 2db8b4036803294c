import time
from email.utils import formatdate

import pytest
from pydantic import ValidationError

from oracle_adapters import OracleError
from oracle_adapters.conformance import Host
from oracle_adapters.json_api import JsonApi
from tests.support.fake_server import FakeServer
from tests.support.oracles import table


def failure(status, body=None, headers=None):
    with FakeServer() as server:
        server.fail_once("GET", "/x", status, body, headers)
        with pytest.raises(OracleError) as raised:
            JsonApi(server.url, lambda: "Bearer sk-secret").call(list[int], "GET", "/x")
        assert len(server.requests) == 1
    return raised.value


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_passing_failure_is_retryable(status):
    assert failure(status).retryable


@pytest.mark.parametrize("status", [302, 400, 401, 403, 404])
def test_a_lasting_failure_is_not_and_no_redirect_is_followed(status):
    assert not failure(status, headers={"Location": "/elsewhere"}).retryable


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("0.5", 0.5), ("soon", None), ("nan", None)])
def test_retry_after_in_seconds(header, seconds):
    assert failure(429, headers={"Retry-After": header}).retry_after_seconds == seconds


def test_retry_after_as_a_date():
    header = formatdate(time.time() + 1000, usegmt=True)
    assert failure(503, headers={"Retry-After": header}).retry_after_seconds == pytest.approx(1000, abs=100)


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_a_token_that_the_server_quotes_back_stays_out_of_the_message(status):
    assert "secret" not in str(failure(status, {"error": "bad key sk-secret"}))


def test_an_unexpected_reply_names_the_place():
    assert "unexpected reply: 1: " in str(failure(200, [1, "two"]))


@pytest.mark.parametrize(
    "url", ["example.org", "ftp://x", "https://me:secret@x", "https://x?key=secret", "http://x:port"]
)
def test_an_address_must_be_safe_to_log(url):
    with pytest.raises(ValidationError, match="should") as raised:
        table("llm", base_url=url, model="m")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("saved", [b"secret", b"secret\r\n", b"\xef\xbb\xbf secret\n\n"])
def test_a_token_file_as_editors_save_it(tmp_path, saved):
    (tmp_path / "token").write_bytes(saved)
    assert table("label_studio", url="http://x", token_file=tmp_path / "token").read_token() == "secret"


@pytest.mark.parametrize(
    ("saved", "cause"),
    [(None, "No such file"), (b"secret\nmore", "one word"), (b"\n", "is empty"), (b"\xe9secret", "UTF-8")],
)
def test_a_bad_token_file_stops_the_start(tmp_path, saved, cause):
    if saved:
        (tmp_path / "token").write_bytes(saved)
    with pytest.raises(OracleError, match=cause) as raised:
        Host(table("label_studio", url="http://x", token_file=tmp_path / "token"))
    assert "secret" not in str(raised.value).replace(str(tmp_path), "")


def test_settings_never_show_a_token():
    settings = table("label_studio", url="http://x", token="secret")
    assert "secret" not in repr(settings) + settings.model_dump_json()
