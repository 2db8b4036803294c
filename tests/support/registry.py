"""A stand-in for a Schema Registry, and Confluent's own serialisers writing through it."""

import json
import uuid
from base64 import b64encode
from urllib.parse import unquote

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, json_format, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass
from google.type import decimal_pb2

from tests.support.fake_server import FakeServer

USER, PASSWORD = "epical", "for:this-test"
LOGIN = f"Basic {b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}"


class FakeRegistry(FakeServer):
    def __init__(self):
        super().__init__()
        self._schemas, self._subjects = [], {}
        self.client = SchemaRegistryClient({"url": self.url, "basic.auth.user.info": f"{USER}:{PASSWORD}"})
        self.settings = {
            "schema_registry_url": self.url,
            "schema_registry_username": USER,
            "schema_registry_password": PASSWORD,
        }

    def respond(self, request):
        if request.headers.get("Authorization") != LOGIN:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        match request.method, *map(unquote, request.path.split("/")[1:]):
            case "GET", "schemas", "types":
                return 200, ["AVRO", "JSON", "PROTOBUF"]
            case "GET", "subjects":
                return 200, list(self._subjects)
            case "GET", "subjects", subject, *_ if subject not in self._subjects:
                return 404, {"error_code": 40401, "message": f"Subject '{subject}' not found."}
            case "GET", "subjects", subject, "versions":
                return 200, list(range(1, len(self._subjects[subject]) + 1))
            case "GET", "schemas", "ids", number if int(number) < 2**31:
                return self._shown(int(number), request)
            case "GET", "schemas", "guids", guid:
                return self._shown(uuid.UUID(guid).int, request)
            case "GET", "subjects", subject, "versions", version:
                return self._shown(self._subjects[subject][int(version) - 1], request, subject)
            case "POST", "subjects", subject, *_:
                schema = {
                    key: request.body[key]
                    for key in ("schema", "schemaType", "references")
                    if key in request.body
                }
                self._schemas += [schema] * (schema not in self._schemas)
                number, versions = self._schemas.index(schema) + 1, self._subjects.setdefault(subject, [])
                versions += [number] * (number not in versions)
                return self._shown(number, request, subject)
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _shown(self, number, request, subject=None):
        if not 0 < number <= len(self._schemas):
            return 404, {"error_code": 40403, "message": f"Schema {number} not found"}
        shown = self._schemas[number - 1] | {"id": number, "guid": str(uuid.UUID(int=number))}
        if subject:
            shown |= {"subject": subject, "version": self._subjects[subject].index(number) + 1}
        if shown.get("schemaType") == "AVRO":
            del shown["schemaType"]
        is_descriptor = request.params.get("format") == "serialized"
        if shown.get("schemaType") == "PROTOBUF" and request.method == "GET" and not is_descriptor:
            shown["schema"] = 'syntax = "proto3";\n'  # a real one prints the whole file
        return 200, shown

    def avro(self, schema, references=(), **options):
        """A function from a value to a message. `references` are named types, each after those it uses."""
        known = []
        for each in references:
            self.client.register_schema(each["name"], Schema(json.dumps(each), "AVRO", list(known)))
            known.append(SchemaReference(each["name"], each["name"], 1))
        return _writer(AvroSerializer(self.client, Schema(json.dumps(schema), "AVRO", known), conf=options))

    def json(self, schema):
        return _writer(JSONSerializer(json.dumps({"title": "Event", **schema}), self.client))

    def protobuf(self, name, *files, **options):
        """`files` are descriptors in text format, each after those that it imports."""
        pool = descriptor_pool.DescriptorPool()
        for path in (
            decimal_pb2.DESCRIPTOR.name,
            "google/protobuf/timestamp.proto",
            "google/protobuf/wrappers.proto",
            "confluent/type/decimal.proto",
        ):
            pool.AddSerializedFile(descriptor_pool.Default().FindFileByName(path).serialized_pb)
        for text in files:
            pool.Add(text_format.Parse(f'syntax: "proto3" {text}', FileDescriptorProto()))
        kind = GetMessageClass(pool.FindMessageTypeByName(name))
        write = _writer(ProtobufSerializer(kind, self.client, options))
        return lambda value, headers=None: write(json_format.ParseDict(value, kind()), headers)


def _writer(serializer):
    return lambda value, headers=None: serializer(
        value, SerializationContext("events", MessageField.VALUE, headers)
    )


def avro_record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, "type": kind} for key, kind in fields.items()],
    }


def proto_message(name, nested="", **fields):
    """A type is a scalar's name or a path that begins with a dot. In a list, it is repeated."""
    lines = []
    for number, (key, kind) in enumerate(fields.items(), 1):
        label, kind = ("REPEATED", kind[0]) if isinstance(kind, list) else ("OPTIONAL", kind)
        typed = f'type_name: "{kind}"' if kind[0] == "." else f"type: TYPE_{kind.upper()}"
        lines.append(f'field {{ name: "{key}" number: {number} label: LABEL_{label} {typed} }}')
    return f'{{ name: "{name}" {" ".join(lines)} {nested} }}'
