"""What an oracle adapter is written against. These names are Epical's whole Python interface."""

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
