import os
import time
from base64 import urlsafe_b64decode
from urllib.parse import parse_qs, urlsplit

import pytest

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


def test_the_token_for_msk_is_a_url_signed_for_the_region(monkeypatch):
    """With made-up credentials, and no way for the AWS SDK to look for others."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    made_up = {"ACCESS_KEY_ID": "MADEUP", "SECRET_ACCESS_KEY": "made-up", "EC2_METADATA_DISABLED": "true"}
    for name, value in (made_up | {"CONFIG_FILE": os.devnull, "SHARED_CREDENTIALS_FILE": os.devnull}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    settings = KafkaSettings(
        security_protocol="SASL_SSL", sasl_mechanism="AWS_MSK_IAM", aws_region="eu-west-1"
    )
    options = security_options(settings)
    url = urlsplit(urlsafe_b64decode(options["sasl_oauth_token_provider"].token() + "==").decode())
    assert (options["sasl_mechanism"], url.hostname) == ("OAUTHBEARER", "kafka.eu-west-1.amazonaws.com")
    assert parse_qs(url.query)["X-Amz-Credential"][0].startswith("MADEUP/")
