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
from oracle_adapters.images import Image, ImageError, images_in, map_images
from oracle_adapters.questions import Form, Label, Question

__all__ = [
    "Answer",
    "Decline",
    "Form",
    "Image",
    "ImageError",
    "Label",
    "Oracle",
    "OracleContext",
    "OracleError",
    "OracleSettings",
    "PureOracle",
    "Query",
    "Question",
    "Reply",
    "Retraction",
    "images_in",
    "map_images",
]
