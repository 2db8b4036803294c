"""A stand-in for an OAuth 2.0 server. It grants unsigned JSON Web Tokens for client credentials."""

import json
import time
from base64 import b64encode, urlsafe_b64encode

from tests.support.fake_server import FakeServer


class FakeTokenServer(FakeServer):
    def __init__(self, client_id, secret):
        super().__init__()
        self._client_id, self._login = client_id, b64encode(f"{client_id}:{secret}".encode()).decode()
        self.expires_in = 600

    def respond(self, request):
        if request.headers.get("Authorization") != f"Basic {self._login}":
            return 401, {"error": "invalid_client"}
        if request.body["grant_type"] != "client_credentials":
            return 400, {"error": "unsupported_grant_type"}
        now = int(time.time())
        claims = {"sub": self._client_id, "iat": now - 5, "exp": now + self.expires_in}
        claims |= {"scope": request.body.get("scope"), "jti": str(len(self.requests))}
        parts = (urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({"alg": "none"}, claims))
        token = "".join(f"{part.rstrip('=')}." for part in parts)
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.expires_in}
