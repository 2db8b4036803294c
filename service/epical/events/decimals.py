"""Exact decimals as JSON values, and the bytes in which Kafka Connect sends them."""

from base64 import b64decode
from contextlib import suppress
from decimal import Decimal
from typing import Any

from epical.events.envelopes import connect_fields

_CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"


def json_number(number: Decimal) -> int | float | str:
    """A string if no JSON number would keep every digit."""
    if number.adjusted() < 19 and number == number.to_integral_value() and abs(number) < 2**63:
        return int(number)
    return float(number) if Decimal(repr(float(number))) == number else str(number)


def with_connect_decimals(row: dict[str, Any], schema: Any) -> dict[str, Any]:
    columns = connect_fields(schema)
    return {name: _column_value(value, columns.get(name)) for name, value in row.items()}


def _column_value(value: Any, schema: Any) -> Any:
    match value, schema:
        case str(digits), {"name": name, "parameters": {"scale": scale}} if name == _CONNECT_DECIMAL:
            pass
        case {"scale": int(scale), "value": str(digits), **rest}, _ if not rest:
            pass  # Debezium's VariableScaleDecimal
        case _:
            return value
    with suppress(ValueError, ArithmeticError, TypeError):
        unscaled = int.from_bytes(b64decode(digits, validate=True), signed=True)
        return json_number(Decimal(f"{unscaled}e{-int(scale)}"))
    return value
