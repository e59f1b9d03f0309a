"""A sympy symbol named by a user. Importing this module imports sympy."""

from __future__ import annotations

from typing import Any

import sympy

from qdsl.language.latex import as_text


class TextSymbol(sympy.Symbol):  # type: ignore[misc]
    def _latex(self, printer: Any) -> str:
        return as_text(self.name)
