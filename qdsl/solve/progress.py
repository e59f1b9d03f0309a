"""A progress bar for a run that turns out to be long, where someone is watching."""

from __future__ import annotations

import sys
import time
from typing import Any

_QUIET_SECONDS = 2.0


class Progress:
    def __init__(self, name: str, started: float) -> None:
        self.name, self.started = name, started
        self._bar: Any = None

    def show(self, share: float, best: float | None) -> None:
        if time.time() - self.started < _QUIET_SECONDS:
            return
        if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
            return
        if self._bar is None:
            from tqdm.auto import tqdm

            layout = "{l_bar}{bar}| {elapsed}{postfix}"
            self._bar = tqdm(total=100, desc=self.name, leave=False, bar_format=layout)
        self._bar.n = min(100, int(100 * share))
        self._bar.set_postfix_str("nothing feasible yet" if best is None else f"best {best:.8g}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
