"""A chat endpoint that says what a test tells it to. A real model can be neither steered nor broken."""

import json

from tests.support.fake_server import FakeServer


def completion(content, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}


class FakeLlm(FakeServer):
    """It answers with the event's `truth` field, or with the last choice on offer if that is null."""

    def __init__(self):
        super().__init__()
        self.asked = []

    def respond(self, request):
        fields = json.loads(request.body["messages"][-1]["content"])
        self.asked.append(fields)
        offered = request.body["response_format"]["json_schema"]["schema"]["properties"]["label"]["enum"]
        return 200, completion(json.dumps({"label": fields["truth"] or offered[-1]}))
