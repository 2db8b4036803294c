"""Confluent's contexts, Karapace and Apicurio. Each stand-in differs as that registry's source code does."""

import json
import re
from base64 import b64encode
from urllib.parse import unquote

import pytest
from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from epical.doctor.registry import check_registry
from epical.task.kafka import KafkaSettings
from tests.support.fake_server import FakeServer
from tests.support.registry import FakeRegistry, avro_record, proto_message
from tests.support.topics import read

HELLO = b"\0\0\0\0\1\x0ahello"
"""Schema 1, and a record of one string."""


class Contexts(FakeServer):
    """`subjects` gives each qualified subject its one schema, and that schema's id."""

    def __init__(self, subjects):
        super().__init__()
        self._subjects = subjects

    def respond(self, request):
        named, path = re.fullmatch(r"(?:/contexts/([^/]+))?/(.*)", unquote(request.path)).groups()
        context, subject = self._parts((named or "") + request.params.get("subject", ""))
        match path.split("/"):
            case ["contexts"]:
                return 200, sorted({".", *(self._parts(name)[0] for name in self._subjects)})
            case "subjects", name, "versions", _:
                return 200, self._subjects[name]
            case "schemas", "ids", number, *rest:
                held = {
                    self._parts(name): name for name, s in self._subjects.items() if s["id"] == int(number)
                }
                names = [name for (_, own), name in held.items() if own == subject]
                if names := names or [name for (own, _), name in held.items() if own == context]:
                    return 200, names if rest else self._subjects[names[0]]
        return 404, {"error_code": 40403, "message": "Schema 1 not found"}

    @staticmethod
    def _parts(subject):
        context, name = re.fullmatch(r"(?::([^:]*):)?(.*)", subject).groups()
        return context or ".", name


def avro(number, name, references=(), **fields):
    referred = [{"name": each, "subject": each, "version": 1} for each in references]
    return {"id": number, "schema": json.dumps(avro_record(name, **fields)), "references": referred}


def test_a_schema_and_its_references_come_from_the_context_that_has_the_topic_s_subject():
    subjects = {
        "people-value": avro(1, "Person", who="string"),
        "Note": avro(2, "Note", wrong="string"),
        ":.shop:events-value": avro(1, "Ticket", ["Note"], note="Note"),
        ":.shop:Note": avro(2, "Note", text="string"),
    }
    with Contexts(subjects) as registry:
        seen = read((None, HELLO), kafka={"schema_registry_url": registry.url})
    assert seen.contents == [{"note": {"text": "hello"}}]


def test_keys_and_values_have_subjects_of_their_own():
    subjects = {
        "events-key": avro(1, "Key", no="string"),
        ":.shop:events-value": avro(1, "Note", text="string"),
    }
    with Contexts(subjects) as registry:
        seen = read((HELLO, HELLO), kafka={"schema_registry_url": registry.url}, id_from="key")
    assert (seen.ids, seen.contents) == (["hello"], [{"text": "hello"}])


def test_an_id_that_may_be_of_several_contexts_waits_until_the_address_names_one():
    subjects = {"Person": avro(1, "Person", who="string"), ":.shop:Note": avro(1, "Note", text="string")}
    with Contexts(subjects) as registry:
        seen = read((None, HELLO), kafka={"schema_registry_url": registry.url})
        assert (seen.events, seen.reasons) == ([], [])
        for ending, field in {"/contexts/:.:": "who", "/contexts/:.shop:": "text"}.items():
            assert ending in seen.stall.problem
            named = {"schema_registry_url": registry.url + ending}
            assert read((None, HELLO), kafka=named).contents == [{field: "hello"}]


def test_the_subject_is_sent_if_the_contexts_cannot_be_listed():
    subjects = {
        "Person": avro(1, "Person", who="string"),
        ":.a:events-value": avro(1, "Note", text="string"),
    }
    with Contexts(subjects) as registry:
        registry.fail_once("GET", "/contexts", 403)
        assert read((None, HELLO), kafka={"schema_registry_url": registry.url}).contents == [
            {"text": "hello"}
        ]


class Karapace(FakeRegistry):
    may_read = True

    def respond(self, request):
        if request.path == "/schemas/types":
            return 200, ["JSON", "AVRO", "PROTOBUF"]
        if request.path.startswith("/subjects/"):
            request.params.pop("format", None)
        if not self.may_read:
            request.path = re.sub(r"(?<=/ids/)\d+|(?<=/subjects/)[^/]+", "0", request.path)
        status, body = super().respond(request)
        if status == 404 and body["error_code"] == 40403:
            body["message"] = "Schema not found"
        return status, body

    def add(self, subject, file, references=()):
        serialized = text_format.Parse(file, FileDescriptorProto()).SerializeToString()
        referred = [{"name": name, "subject": name, "version": 1} for name in references]
        schema = {"schema": b64encode(serialized).decode(), "schemaType": "PROTOBUF", "references": referred}
        self._schemas.append(schema)
        self._subjects[subject] = [len(self._schemas)]


@pytest.fixture
def karapace():
    with Karapace() as fake:
        yield fake


@pytest.mark.parametrize("syntax", ["proto2", "proto3"])
def test_karapace_s_optional_fields_maps_and_references(karapace, syntax):
    tag = proto_message("Tag", word="string")
    karapace.add("tag.proto", f'syntax: "proto3" package: "shop" message_type {tag}')
    fields = [
        'name: "note" type: TYPE_STRING proto3_optional: true',
        'name: "count" type: TYPE_INT32 proto3_optional: true',
        'name: "tags_by_name" type_name: "map<string, Tag>"',
    ]
    body = " ".join(
        f"field {{ number: {n} label: LABEL_OPTIONAL {each} }}" for n, each in enumerate(fields, 1)
    )
    file = f'syntax: "{syntax}" package: "shop" dependency: "tag.proto" message_type {{ name: "A" {body} }}'
    karapace.add("events-value", file, ["tag.proto"])
    message = b"\0\0\0\0\2\0" + b"\x10\0" + b"\x1a\x08\x0a\1k\x12\3\x0a\1v"
    seen = read((None, message), kafka=karapace.settings)
    assert seen.contents == [{"count": 0, "tags_by_name": {"k": {"word": "v"}}}]


def test_events_wait_for_a_permission_that_karapace_reports_as_a_missing_schema(karapace):
    message = karapace.avro(avro_record("Note", text="string"))({"text": "hello"})
    records = (None, message), (None, b"\0\0\0\1\0x")
    karapace.may_read = False
    seen = read(*records, kafka=karapace.settings)
    assert (seen.reasons, seen.stall.offset) == ([], 0)
    assert "allow Read" in seen.stall.problem
    karapace.may_read = True
    seen = read(*records, kafka=karapace.settings)
    assert (seen.contents, seen.reasons, seen.stall) == ([{"text": "hello"}], ["undecodable"], None)


def test_the_doctor_finds_a_wrong_password_for_karapace(karapace):
    (finding,) = check_registry(KafkaSettings(**karapace.settings | {"schema_registry_password": "wrong"}))
    assert (finding.level, "HTTP 401" in finding.seen) == ("problem", True)


class Apicurio(FakeRegistry):
    def respond(self, request):
        status, body = super().respond(request)
        if status == 404 and body["error_code"] == 40403:
            return 404, {"error_code": 40401, "message": "No artifact with ID 'ContentId: 1' was found."}
        if request.params.get("format") == "serialized":
            body["schema"] = '\n\x07a.proto"\ufffd\x01'
        return status, body


@pytest.fixture
def apicurio():
    with Apicurio() as fake:
        yield fake


def test_an_id_that_apicurio_has_orphaned_holds_nothing_up(apicurio):
    seen = read((None, HELLO), (None, {"id": "a"}), kafka=apicurio.settings)
    assert (seen.reasons, seen.ids, seen.stall) == (["undecodable"], ["a"], None)


def test_a_reference_that_is_gone_holds_nothing_up(apicurio):
    write = apicurio.avro(avro_record("A", note="Note"), [avro_record("Note", text="string")])
    message = write({"note": {"text": "hello"}})
    apicurio.fail_once("GET", "/versions/1", 404, {"error_code": 40401, "message": "No artifact"})
    seen = read((None, message), kafka=apicurio.settings)
    assert (seen.stall, "version 1 of Note" in seen.rejections[0].detail) == (None, True)


def test_protobuf_in_apicurio_is_refused_by_name(apicurio):
    message = apicurio.protobuf("A", f'name: "a.proto" message_type {proto_message("A", text="string")}')({})
    seen = read((None, message), (None, {"id": "a"}), kafka=apicurio.settings)
    assert (seen.reasons, seen.ids, seen.stall) == (["undecodable"], ["a"], None)
    assert "Apicurio" in seen.rejections[0].detail


@pytest.mark.parametrize(
    "record",
    [
        (b"a", b"\x0ahello", ("apicurio.value.globalId", bytes(7) + b"\1")),
        (b"a", HELLO, ("apicurio.value.contentId", bytes(7) + b"\2")),
        (b"a", bytes(4) + HELLO),
        (b"\x0e", None, ("apicurio.key.globalId", bytes(7) + b"\1")),
    ],
    ids=["header", "a body like a frame", "8 bytes", "key"],
)
@pytest.mark.parametrize("id_from", ["field", "key"])
def test_apicurio_s_own_ids_are_refused_with_what_to_set(apicurio, record, id_from):
    apicurio.avro(avro_record("Note", text="string"))({"text": "hello"})
    seen = read(record, kafka=apicurio.settings, id_from=id_from)
    assert (seen.events, seen.erased, seen.reasons) == ([], [], ["undecodable"])
    assert "apicurio.registry.as-confluent=true" in seen.rejections[0].detail


def test_json_needs_no_schema_whatever_apicurio_s_headers_say():
    assert read((None, {"id": "a"}, ("apicurio.value.globalId", bytes(7) + b"\1"))).ids == ["a"]
