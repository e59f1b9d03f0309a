"""The model in an LP or MPS file, as HiGHS reads it, and never a part of one."""

from __future__ import annotations

import gzip
import io
import os
import re
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

from qdsl.errors import QdslError
from qdsl.formats.atomic import PathLike

Form: TypeAlias = Literal["lp", "mps"]

_GZIP = b"\x1f\x8b"
# Pyomo's bound for a whole column with none is 10E20, which HiGHS reads well but calls "not integer".
_HARMLESS = re.compile(
    r"the coefficients are summed|Bound for LI/UI/SI column|BOUNDS section: ignored 0 duplicate"
)
_SECTIONS = "NAME OBJSENSE OBJNAME ROWS COLUMNS RHS RANGES BOUNDS QUADOBJ QMATRIX ENDATA"
_HEAD = "NAME", "OBJSENSE", "OBJNAME"  # the sections before ROWS
_LINES = re.MULTILINE | re.IGNORECASE
_KEYWORD = re.compile(r"gen(erals?)?|integers?|bin(ary|aries)?|semis?|sos|bounds?|end", re.IGNORECASE)
_TITLED = "NAME", "OBJSENSE", "QSECTION", "QCMATRIX", "CSECTION"  # HiGHS sees a header whatever follows these
_BINARIES = re.compile(
    r"^[ \t]*bin(?:ary|aries)?\s(?![ \t]*:)(.*?)"
    r"(?<!\S)(?:gen(?:erals?)?|integers?|semi(?:s|-continuous)?|bounds?|end)(?!\S)",
    _LINES | re.DOTALL,
)
# JuMP's spelling, which HiGHS takes for one more name in the section before it.
_SEMICONTINUOUS = re.compile(r"^[ \t]*semi-?(?:continuous|integers?)[ \t]*$", _LINES)
_FOREIGN = re.compile(
    r"^[ \t]*(?:(?:min|max)\w*[ \t]+)?"
    r"(multi-objectives|lazy constraints|user cuts|general constraints|pwl(?:obj)?|scenario)"
    r"(?:[ \t]+\w+)?[ \t]*$",
    _LINES,
)
_RANGE = re.compile(
    r"^[ \t]*([^\s:\\]+)[ \t]*:([ \t]*[+-]?(?:inf(?:inity)?|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?))[ \t]*<="
    r"(?=[^<>=:\\\n]*<=)",
    _LINES,
)

_BRACKETED = re.compile(r"(?<![\w.])[^\W\d][\w.]*(?:\[[^\s\[\]*^]*\][\w.]*)+")
# What HiGHS cannot read in a name goes to it as characters for private use.
_HIDDEN = {ord(char): 0xF0000 + ord(char) for char in " []+-:/<>="}
_SHOWN = {hidden: char for char, hidden in _HIDDEN.items()}
_FIXED = re.compile(r" (.{2}) (.{8})  (.{8})  (.{12})   (.{8})  (.{12}) *")
_FIXED_WIDTH = 61
_NO_VALUE = "FR", "MI", "PL", "BV"  # kinds of bound


def read_model(path: PathLike, form: Form) -> Any:
    """A ``highspy.HighsModel``. Where HiGHS would skip something with a warning, this is an error."""
    import highspy

    name, text, faults, floors = os.fspath(path), _text(path), [], dict[str, float]()
    if form == "mps":
        text = _checked_mps(_without_spaces(text), name)
    else:
        text, floors = _without_ranges(_without_brackets(_SEMICONTINUOUS.sub("semi", text)))

    def hear(event: Any) -> None:
        is_fault = event.data_out.log_type in (highspy.HighsLogType.kWarning, highspy.HighsLogType.kError)
        if is_fault and not _HARMLESS.search(event.message):
            faults.append(event.message.partition(":")[2].strip())

    highs = highspy.Highs()
    highs.cbLogging += hear
    limits = {"small_matrix_value": 1e-12, "large_matrix_value": highspy.kHighsInf}
    for option, value in {"log_to_console": False, **limits}.items():
        highs.setOptionValue(option, value)
    with tempfile.TemporaryDirectory() as folder:  # HiGHS goes by the file's name
        copy = Path(folder, f"model.{form}")
        copy.write_bytes(text.encode() + b"\n")
        if highs.readModel(str(copy)) == highspy.HighsStatus.kError:
            faults.append("it gave no reason")
    if faults and (section := _FOREIGN.search(text)):
        raise _fault(text, name, section.start(), f"qdsl does not read the section {section[1]}")
    if faults:
        fault = faults[0].replace(str(copy), name).translate(_SHOWN)
        raise QdslError(f"HiGHS cannot read all of {name} as {form.upper()}: {fault}")
    model = highs.getModel()
    if not model.lp_.num_col_:
        raise QdslError(f"{name} has no variables")
    if garbled := [each for each in (*model.lp_.col_names_, *model.lp_.row_names_) if "\ufffd" in each]:
        raise QdslError(f"{name}: the name {garbled[0]!r} is not in UTF-8")
    if form == "lp":
        _check_keywords(model.lp_, text, name)
        _check_binaries(model.lp_, text, name)
        _restore_ranges(model.lp_, floors, name)
    model.lp_.col_names_ = [each.translate(_SHOWN) for each in model.lp_.col_names_]
    model.lp_.row_names_ = [each.translate(_SHOWN) for each in model.lp_.row_names_]
    return model


def _without_brackets(text: str) -> str:
    """Gurobi writes ``x[0,1]``, where HiGHS takes any bracket for the start of products."""
    return _BRACKETED.sub(lambda name: name[0].translate(_HIDDEN), text) if "[" in text else text


def _without_ranges(text: str) -> tuple[str, dict[str, float]]:
    """JuMP writes ``c: 1 <= x + y <= 3``. HiGHS gets the upper limit, and the lower is kept by name."""
    floors = {row: float(floor) for row, floor in _RANGE.findall(text)}
    return _RANGE.sub(r"\1:", text), floors


def _restore_ranges(lp: Any, floors: dict[str, float], name: str) -> None:
    if twice := [row for row, count in Counter(lp.row_names_).items() if count > 1 and row in floors]:
        raise QdslError(f"{name}: the range {twice[0].translate(_SHOWN)!r} shares its name with another row")
    lp.row_lower_ = list(map(floors.get, lp.row_names_, lp.row_lower_))


def _without_spaces(text: str) -> str:
    """Names in fixed MPS may hold spaces. HiGHS's reader for it checks little, so they go to its free one."""
    lines, section = text.split("\n"), ""
    for at, line in enumerate(lines):
        if not line.startswith(" ") or not line.strip():
            section = section if line.startswith("*") or not line.strip() else line.split()[0].upper()
        elif section not in _HEAD:
            if not (fields := _FIXED.fullmatch(line.ljust(_FIXED_WIDTH))):
                return text
            kind, first, second, value, third, other = map(str.strip, fields.groups())
            if bool(second) == (section == "ROWS") or " " in value + other:
                return text
            if not value and section != "ROWS" and kind not in _NO_VALUE and second != "'MARKER'":
                return text
            first, second, third = (each.translate({32: _HIDDEN[32]}) for each in (first, second, third))
            lines[at] = f" {kind} {first} {second} {value} {third} {other}".rstrip()
    return joined if chr(_HIDDEN[32]) in (joined := "\n".join(lines)) else text


def _text(path: PathLike) -> str:
    with open(path, "rb") as raw:
        opened: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw
        try:
            with io.TextIOWrapper(opened, "utf-8-sig", "replace") as text:
                return text.read()
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise QdslError(f"{os.fspath(path)} is a damaged gzip file: {error}") from None


def _check_keywords(lp: Any, text: str, name: str) -> None:
    """Where a column that is named as a section starts a line, HiGHS takes it for that section."""
    for column in filter(_KEYWORD.fullmatch, lp.col_names_):
        if line := re.search(rf"^[ \t]*{column}(?!\S)(?![ \t]*:)", text, re.MULTILINE):
            raise _fault(text, name, line.start(), f"the column {column!r} is named as a section: rename it")


def _check_binaries(lp: Any, text: str, name: str) -> None:
    """HiGHS lets ``Bounds`` widen a binary, and keeps no record that it was one."""
    sections = _BINARIES.findall(re.sub(r"\\.*", "", text))
    binaries = set(" ".join(sections).split())
    for column, lower, upper in zip(lp.col_names_, lp.col_lower_, lp.col_upper_, strict=True):
        if column in binaries and (lower < 0 or upper > 1):
            raise QdslError(
                f"{name}: {column.translate(_SHOWN)!r} is listed as binary, but has bounds "
                f"{lower:g} to {upper:g}"
            )


def _fault(text: str, name: str, at: int, message: str) -> QdslError:
    return QdslError(f"{name}, line {text.count(chr(10), 0, at) + 1}: {message}")


def _misread(text: str) -> Iterator[tuple[int, str]]:
    """The lines of MPS that HiGHS would skip or mistake without a word, each with its fault."""
    section, objective, rows, products = "NAME", "", set[str](), set[frozenset[str]]()
    columns, vectors = set[str](), dict[str, str]()
    for line in re.finditer(r"^[ \t]*[^*\s].*", text, _LINES):
        fields, at = line[0].split(), line.start()
        word, is_head = fields[0].upper(), section in _HEAD
        if word in _SECTIONS.split() and (is_head or len(fields) == 1):
            section, fields = word, fields[1:]
            if not fields or section == "NAME":
                continue
        elif section == "NAME" or (len(fields) == 1 and not is_head and not line[0][0].isspace()):
            yield at, f"the section {fields[0]:.40} is not one of {_SECTIONS}"
        elif word in _TITLED and not is_head:
            if fields[2:] or line[0][0].isspace():
                yield at, f"{fields[0]!r} would be read as a section: if it is a name, rename it"
            section = word
        named, known = fields[section == "BOUNDS" :], columns if section == "BOUNDS" else rows
        has_name = section in ("RHS", "RANGES", "BOUNDS") and named[1:] and named[0] not in known
        if has_name and vectors.setdefault(section, vector := named.pop(0)) != vector:
            yield at, f"{section} has a second vector, {vector!r:.40}: keep only one"
        if section == "COLUMNS":
            columns.add(fields[0])
        elif section in ("BOUNDS", "QUADOBJ", "QMATRIX"):
            for column in named[:1] if section == "BOUNDS" else named[:1] + named[1::2]:
                if column not in columns:
                    yield at, f"{column.translate(_SHOWN)!r:.40} is not in COLUMNS"
        if section == "OBJNAME":
            objective = fields[0]
        elif section == "ROWS":
            rows.add(fields[-1])
            if word == "N" and objective not in ("", fields[-1]):
                yield at, f"the objective {objective!r:.40} must be the first row of type N"
            objective *= word != "N"
        elif section in ("COLUMNS", "RHS") and fields[-1] in rows:
            is_unnamed = section == "RHS" and fields[0] in rows  # the right-hand side's own name is optional
            if (len(fields) + is_unnamed) % 2 == 0:
                yield at, "the last row on this line has no value"
        elif section == "QUADOBJ":
            for pair in (frozenset((fields[0], other)) for other in fields[1::2]):
                if pair in products:
                    yield at, "this product is given twice: a section with both triangles is a QMATRIX"
                products.add(pair)


def _checked_mps(text: str, name: str) -> str:
    """HiGHS takes an unknown section for data, stops at ENDATA, and misses some ways to say "maximise"."""
    fault = partial(_fault, text, name)
    if not (end := re.search(r"^[ \t]*ENDATA\b", text, _LINES)):
        raise QdslError(f"{name} does not end with ENDATA: it is cut short, or is no MPS file")
    if more := re.compile(r"^[ \t]*[^*\s]", _LINES).search(text, end.end()):
        raise fault(more.start(), "there is more after ENDATA")
    if misread := next(_misread(text), None):
        raise fault(*misread)
    if sense := re.search(r"^[ \t]*OBJSENSE\s+(?:\*.*\s+)*(\S+)", text, _LINES):
        if not re.fullmatch("(MAX|MIN)(IMI[SZ]E|IMUM)?", sense[1].upper()):
            raise fault(sense.start(1), f"expected MAX or MIN after OBJSENSE, not {sense[1]!r:.40}")
        return f"{text[: sense.start()]}OBJSENSE\n {sense[1][:3].upper()}{text[sense.end() :]}"
    if re.search(r"^\*SENSE:Maximize", text, re.MULTILINE):  # as PuLP writes it
        return re.sub(r"^ROWS\b", "OBJSENSE\n MAX\nROWS", text, count=1, flags=_LINES)
    return text
