"""PyQUBO's paths to the integers."""

from qdsl.compat.pyqubo.integer import (
    integer,
    log_encoded_integer,
    one_hot_enc_integer,
    order_enc_integer,
    unary_encoded_integer,
)
from qdsl.compat.pyqubo.integers import (
    Integer,
    IntegerWithPenalty,
    LogEncInteger,
    OneHotEncInteger,
    OrderEncInteger,
    UnaryEncInteger,
)

__all__ = [
    "Integer",
    "IntegerWithPenalty",
    "LogEncInteger",
    "OneHotEncInteger",
    "OrderEncInteger",
    "UnaryEncInteger",
    "integer",
    "log_encoded_integer",
    "one_hot_enc_integer",
    "order_enc_integer",
    "unary_encoded_integer",
]
