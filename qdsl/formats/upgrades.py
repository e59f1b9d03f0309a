"""Giving the document of an older file the fields that later versions added."""

from __future__ import annotations

from typing import Any

import numpy as np

from qdsl.formats.archive import Reader
from qdsl.formats.types import INTEGERS, expect

Record = dict[str, Any]


def upgraded(document: Record, version: int, archive: Reader) -> Record:
    models = [document, *([document["tightening"]["source"]] if document["tightening"] else [])]
    if version <= 2:
        document |= {"factor": 1.0, "tuning": None}
    if version <= 3:
        document["declarations"] = [each | {"choices": []} for each in document["declarations"]]
        for model in models:
            model["origins"] = [each | {"caption": None} for each in model["origins"]]
    if version <= 4:
        plain = {"default_steps": False, "note": "", "definition": None}
        document["declarations"] = [each | plain for each in document["declarations"]]
        for model in models:
            _to_version_5(model, archive)
        if document["quantization"]:
            document["quantization"] |= {"placement": None}
    return document


def _to_version_5(model: Record, archive: Reader) -> None:
    def add_zeros(table: Record, beside: str, *columns: str) -> None:
        table |= dict.fromkeys(columns, np.zeros_like(INTEGERS.read(table[beside], archive)))

    add_zeros(expect(model["program"], dict)["needs"], "slot", "overrun")
    for problem in filter(None, (model["problem"], model["written"])):
        problem["derived"] = []
        for atoms in problem["atoms"]:
            add_zeros(atoms["uses"], "symbol", "t_bits", "z_max", "weight_factor")
