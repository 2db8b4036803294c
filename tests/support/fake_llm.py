"""A chat endpoint that says what a test tells it to. A real model can be neither steered nor broken."""

import json
import re

from tests.support.fake_server import FakeServer


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}


class FakeLlm(FakeServer):
    """It answers with the event's `truth` field, or with "I don't know" if that is null."""

    def __init__(self):
        super().__init__()
        self.asked = []

    def respond(self, request):
        content = request.body["messages"][-1]["content"]
        text = content if isinstance(content, str) else content[0]["text"]
        fields = json.loads(text.rpartition("\n")[2])
        self.asked.append(fields)
        dont_know = re.search('do not guess: answer "(.*)"', request.body["messages"][0]["content"])[1]
        return 200, completion(
            json.dumps({"label": dont_know if fields["truth"] in (None, "") else fields["truth"]})
        )
