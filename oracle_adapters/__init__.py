"""What an oracle adapter is written against."""

from oracle_adapters.contract import (
    Answer,
    Decline,
    Oracle,
    OracleContext,
    OracleError,
    OracleSettings,
    PureOracle,
    Query,
    Reply,
    Retraction,
)

__all__ = [
    "Answer",
    "Decline",
    "Oracle",
    "OracleContext",
    "OracleError",
    "OracleSettings",
    "PureOracle",
    "Query",
    "Reply",
    "Retraction",
]
