import os
import time
from base64 import urlsafe_b64decode
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from botocore.client import BaseClient

from epical.task.kafka import KafkaSettings
from epical.transport.contract import TransportError
from epical.transport.kafka.login import security_options
from tests.support.oauth import FakeTokenServer


@pytest.fixture
def server():
    with FakeTokenServer("epical", "a%3Ab%2Bc") as fake:
        yield fake


def oauth_tokens(server):
    login = {"sasl_username": "epical", "sasl_password": "a:b+c", "sasl_oauth_token_url": server.url}
    settings = KafkaSettings(security_protocol="SASL_SSL", sasl_mechanism="OAUTHBEARER", **login)
    return security_options(settings)["sasl_oauth_token_provider"]


def test_a_token_is_used_again_and_renewed_before_it_expires(server, monkeypatch):
    tokens, started = oauth_tokens(server), time.time()
    first = tokens.token()
    monkeypatch.setattr(time, "time", lambda: started + 0.5 * server.expires_in)
    assert tokens.token() == first
    monkeypatch.setattr(time, "time", lambda: started + 0.85 * server.expires_in)
    assert tokens.token() != first


@pytest.mark.parametrize(("status", "words"), [(503, "HTTP 503"), (200, "no access_token")])
def test_a_failure_of_the_token_server_may_pass(server, status, words):
    tokens = oauth_tokens(server)
    server.fail_once("POST", "/", status, ["something else"])
    with pytest.raises(TransportError, match=words):
        tokens.token()
    assert tokens.token()


@pytest.fixture
def msk(monkeypatch):
    """With no way for the AWS SDK to look for credentials but those that a test makes up."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(BaseClient, "_make_api_call", lambda *_: pytest.fail("it called AWS"))
    settings = KafkaSettings(
        security_protocol="SASL_SSL", sasl_mechanism="AWS_MSK_IAM", aws_region="eu-west-1"
    )
    return security_options(settings)


def signed_url(options):
    return urlsplit(urlsafe_b64decode(options["sasl_oauth_token_provider"].token() + "==").decode())


def test_the_token_for_msk_is_a_url_signed_for_the_region(msk, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    url = signed_url(msk)
    assert (msk["sasl_mechanism"], url.hostname) == ("OAUTHBEARER", "kafka.eu-west-1.amazonaws.com")
    assert parse_qs(url.query)["X-Amz-Credential"][0].startswith("MADEUP/")


def test_a_pod_s_role_is_renewed_under_one_session_name(msk, monkeypatch, tmp_path):
    names, started = [], time.time()

    def assume_role(client, operation, request):
        names.append(request["RoleSessionName"])
        keys = {"AccessKeyId": f"MADEUP{len(names)}", "SecretAccessKey": "made-up", "SessionToken": "made-up"}
        return {"Credentials": keys | {"Expiration": datetime.now(UTC) + timedelta(minutes=5)}}

    (tmp_path / "token").write_text("made-up")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::000000000000:role/made-up")
    monkeypatch.setattr(BaseClient, "_make_api_call", assume_role)
    signed_url(msk)
    monkeypatch.setattr(time, "time", lambda: started + 100)
    assert parse_qs(signed_url(msk).query)["X-Amz-Credential"][0].startswith(f"MADEUP{len(names)}/")
    assert len(names) > len(set(names)) == 1
