"""The model in an LP or MPS file, as HiGHS reads it, and never a part of one."""

from __future__ import annotations

import gzip
import io
import os
import re
import tempfile
import zlib
from pathlib import Path
from typing import Any, Literal

from qdsl.errors import QdslError
from qdsl.formats.atomic import PathLike

_GZIP = b"\x1f\x8b"
_HARMLESS = "the coefficients are summed"
_SECTIONS = "NAME OBJSENSE ROWS COLUMNS RHS RANGES BOUNDS QUADOBJ QMATRIX ENDATA"
_LINES = re.MULTILINE | re.IGNORECASE


def read_model(path: PathLike, form: Literal["lp", "mps"]) -> Any:
    """A ``highspy.HighsModel``. Where HiGHS would skip something with a warning, this is an error."""
    import highspy

    name, text, faults = os.fspath(path), _text(path), []

    def hear(event: Any) -> None:
        is_fault = event.data_out.log_type in (highspy.HighsLogType.kWarning, highspy.HighsLogType.kError)
        if is_fault and _HARMLESS not in event.message:
            faults.append(event.message.partition(":")[2].strip())

    highs = highspy.Highs()
    highs.cbLogging += hear
    limits = {"small_matrix_value": 1e-12, "large_matrix_value": highspy.kHighsInf}
    for option, value in {"log_to_console": False, **limits}.items():
        highs.setOptionValue(option, value)
    with tempfile.TemporaryDirectory() as folder:  # HiGHS goes by the file's name
        copy = Path(folder, f"model.{form}")
        copy.write_bytes((_checked_mps(text, name) if form == "mps" else text).encode() + b"\n")
        if highs.readModel(str(copy)) == highspy.HighsStatus.kError:
            faults.append("it gave no reason")
    if faults:
        raise QdslError(
            f"HiGHS cannot read all of {name} as {form.upper()}: {faults[0].replace(str(copy), name)}"
        )
    model = highs.getModel()
    if not model.lp_.num_col_:
        raise QdslError(f"{name} has no variables")
    if garbled := [each for each in (*model.lp_.col_names_, *model.lp_.row_names_) if "\ufffd" in each]:
        raise QdslError(f"{name}: the name {garbled[0]!r} is not in UTF-8")
    return model


def _text(path: PathLike) -> str:
    with open(path, "rb") as raw:
        opened: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw
        try:
            return io.TextIOWrapper(opened, "utf-8-sig", "replace").read()
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise QdslError(f"{os.fspath(path)} is a damaged gzip file: {error}") from None


def _checked_mps(text: str, name: str) -> str:
    """HiGHS takes an unknown section for data, stops at ENDATA, and misses some ways to say "maximise"."""

    def fault(at: int, message: str) -> QdslError:
        return QdslError(f"{name}, line {text.count(chr(10), 0, at) + 1}: {message}")

    if not (end := re.search(r"^[ \t]*ENDATA\b", text, _LINES)):
        raise QdslError(f"{name} does not end with ENDATA: it is cut short, or is no MPS file")
    if more := re.compile(r"^[ \t]*[^*\s]", _LINES).search(text, end.end()):
        raise fault(more.start(), "there is more after ENDATA")
    sense = re.search(r"^[ \t]*OBJSENSE\s+(?:\*.*\s+)*(\S+)", text, _LINES)
    for word in re.finditer(r"^(\w+)[ \t]*$", text, _LINES):
        if word[1].upper() not in _SECTIONS.split() and not (sense and word.span(1) == sense.span(1)):
            raise fault(word.start(), f"the section {word[1]:.40} is not one of {_SECTIONS}")
    if sense:
        if not re.fullmatch("(MAX|MIN)(IMI[SZ]E|IMUM)?", sense[1].upper()):
            raise fault(sense.start(1), f"expected MAX or MIN after OBJSENSE, not {sense[1]!r:.40}")
        return f"{text[: sense.start()]}OBJSENSE\n {sense[1][:3].upper()}{text[sense.end() :]}"
    if re.match(r"\*SENSE:Maximize", text):  # as PuLP writes it
        return re.sub(r"^ROWS\b", "OBJSENSE\n MAX\nROWS", text, count=1, flags=_LINES)
    return text
