"""LP and MPS files give the whole model, or an error."""

import gzip

import pytest

from qdsl import QdslError, read_lp, read_mps

LP = """Maximize
 obj: 5 p + 4 q + 3 u
Subject To
 cap: 2 p + 3 q + u <= 9
 link: p - 3 u <= 0
Bounds
 0 <= p <= 3
General
 p q
Binary
 u
End
"""
MPS = """NAME plan
OBJSENSE
    MAX
ROWS
 N obj
 L cap
 L link
COLUMNS
    M 'MARKER' 'INTORG'
    p obj 5 cap 2
    p link 1
    q obj 4 cap 3
    u obj 3 cap 1
    u link -3
    M 'MARKER' 'INTEND'
RHS
    r cap 9
BOUNDS
 UP b p 3
 PL b q
ENDATA
"""


@pytest.fixture
def read(tmp_path):
    def read(text, old="", new="", pack=str.encode, **options):
        assert old in text
        (path := tmp_path / "plan.txt").write_bytes(pack(text.replace(old, new)))
        return (read_mps if "ROWS" in text else read_lp)(path, **options)

    return read


def solved(H):
    best = H.compile().solve("highs").best
    return best.objective, *(best[name] for name in "pqu")


@pytest.mark.parametrize("text", [LP, MPS], ids=["lp", "mps"])
def test_case_91(read, text):
    model = read(text).compile()
    assert model.guarantee.exact and list(model.weights) == ["cap", "link"]
    assert model.decode({"p": 3, "q": 3, "u": 0})[0].broken == {"cap": [()], "link": [()]}
    windows = "\ufeff" + text.strip().replace("\n", "\r\n")
    for H in (read(text), read(windows), read(text, pack=lambda text: gzip.compress(text.encode()))):
        assert solved(H) == (-18, 3, 0, 1)


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        (LP, "3 u\n", "3 u + 2\n", (-20, 3, 0, 1)),
        (LP, "3 u\n", "3 u + [ 4 p * q - 6 p ^ 2 ] / 2\n", (-17, 1, 2, 1)),
        (LP, "3 q + u", "3 q + u + p", (-13, 2, 0, 1)),
        (LP, "2 p + 3 q + u <= 9", "0.1 p + 0.1 q <= 0.7", (-34, 3, 4, 1)),
        (LP, "2 p + 3 q + u <= 9", "1e-10 p + 1e-10 q = 1e-10", (-8, 1, 0, 1)),
        (LP, "Bounds", " objective: q >= 1\n none: 0 p >= -1\nBounds", (-17, 2, 1, 1)),
        (LP, "Bounds", "Bounds\n u = 0", (-12, 0, 3, 0)),
        (LP, "Binary\n u", "Binary\n u \\ but not p", (-18, 3, 0, 1)),
        (LP, "General\n p q\nBinary\n u", "Binary\n u\nGeneral\n p q", (-18, 3, 0, 1)),
        (LP, " cap:", " bin :", (-18, 3, 0, 1)),
        (LP, "cap: 2 p", "cap: 9 <= 2 p", (-16, 1, 2, 1)),
        (LP.replace("Maxi", "Mini"), "cap: 2 p", "cap[0]: 0.65e1 <= 2 p", (11, 0, 2, 1)),
        (LP, "2 p + 3 q + u <= 9", f"q <= {128.2 - 127.2}", (-22, 3, 1, 1)),
        (LP, "link: p", "link: -inf <= 1 p", (-18, 3, 0, 1)),
        (MPS, "PL b q", "LI b q 0\n UI b q 10E20", (-18, 3, 0, 1)),
        (MPS, "UP b p 3", "LI b p -10E20\n UI b p 2.5", (-17, 2, 1, 1)),
        (MPS, "ROWS", "OBJNAME\n obj\nROWS", (-18, 3, 0, 1)),
        (MPS, "OBJSENSE", "OBJNAME obj\nOBJSENSE", (-18, 3, 0, 1)),
        (MPS, "ENDATA", "QUADOBJ\n p q 2\n p p -6\nENDATA", (-17, 1, 2, 1)),
        (MPS, "ENDATA", "QMATRIX\n p q 2\n q p 2\n p p -6\nENDATA", (-17, 1, 2, 1)),
        (MPS, "ENDATA", "QSECTION obj\n p q 2\n p p -6\nENDATA", (-17, 1, 2, 1)),
        (MPS, "r cap 9", "cap 9 link 0", (-18, 3, 0, 1)),
        (MPS.replace("link", "9"), "r cap 9", "r cap 9 9 0", (-18, 3, 0, 1)),
        (MPS, "cap 9", "cap 9 obj -2", (-20, 3, 0, 1)),
        (MPS, "BOUNDS", "RANGES\n    r link 0.5\nBOUNDS\n UP b u 0", (-12, 0, 3, 0)),
        (MPS.replace("MAX", "MIN"), "BOUNDS", "RANGES\n    r cap 2\nBOUNDS", (11, 0, 2, 1)),
        (MPS, "OBJSENSE\n    MAX", "OBJSENSE MAXIMIZE", (-18, 3, 0, 1)),
        (MPS, "    MAX", "* a comment\nmax", (-18, 3, 0, 1)),
        (MPS, "NAME plan\nOBJSENSE\n    MAX", "*SENSE:Maximize\nNAME plan", (-18, 3, 0, 1)),
        (MPS, "NAME plan\nOBJSENSE\n    MAX", "* a plan\n*SENSE:Maximize\nNAME plan", (-18, 3, 0, 1)),
        (MPS, "UP b p 3\n PL b q", "UP p 3\n PL q", (-18, 3, 0, 1)),
    ],
    ids=lambda value: "" if value in (LP, MPS) else repr(value)[:30],
)
def test_what_the_formats_can_say(read, text, old, new, expected):
    assert solved(read(text, old, new)) == expected


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        (LP.replace(" p q\n", " q\n p\n"), " q", " gen", "line 9: the column 'gen' is named as a section"),
        (LP.replace(" p q\n", " q p\n"), " q", " Bin", "the column 'Bin' is named as a section"),
        (MPS, " q", " name", "'name' would be read as a section"),
        (MPS, "PL b q", "PL b Q", "'Q' is not in COLUMNS"),
        (MPS, "ENDATA", "QUADOBJ\n p Q 2\nENDATA", "'Q' is not in COLUMNS"),
        (MPS, "PL b q", "PL other q", "BOUNDS has a second vector, 'other'"),
        (MPS, "r cap 9", "r cap 9\n    r2 link 1", "RHS has a second vector, 'r2'"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_names_that_highs_would_mistake_are_refused(read, text, old, new, cause):
    with pytest.raises(QdslError, match=cause):
        read(text, old, new)


FIXED = """NAME          a plan
ROWS
 N  the cost
 L  my cap
 G  row 2
COLUMNS
    MARKER    'MARKER'                 'INTORG'
    part a    the cost            -5   my cap               2
    part a    row 2                1
    part  b   the cost            -4   my cap               3
    MARKER    'MARKER'                 'INTEND'
RHS
              my cap               9   row 2                1
RANGES
    a range   row 2                2
BOUNDS
 UP BOUND 1   part a               7
 PL BOUND 1   part  b
ENDATA
"""


def test_fixed_mps_names_may_hold_spaces(read):
    model = read(FIXED).compile()
    best = model.solve("highs").best
    assert (best.objective, best["part a"], best["part  b"]) == (-19, 3, 1)
    assert list(model.weights) == ["my cap", "row 2"]
    with pytest.raises(QdslError, match="row 3"):
        read(FIXED, "a    row 2", "a    row 3")


def test_lp_names_may_hold_brackets_as_gurobi_writes_them(read):
    text = (
        LP.replace("3 u\n", "3 u + [ 4 p * q - 6 p ^ 2 ]/2\n")
        .replace(" p", " x[0,a-b]")
        .replace(" q", " y[1][2]")
    )
    model = read(text, "cap:", "cap[-1]:").compile()
    best = model.solve("highs").best
    assert (best.objective, best["x[0,a-b]"], best["y[1][2]"]) == (-17, 1, 2)
    assert list(model.weights) == ["cap[-1]", "link"]
    assert solved(read(LP, "3 u\n", "3 u +[4 p*q-6 p^2]/2\n")) == (-17, 1, 2, 1)


def test_continuous_and_unbounded_columns(read):
    assert solved(read(LP, " p q", " p")) == pytest.approx((-18 - 8 / 3, 3, 2 / 3, 1))
    assert solved(read(LP, " p q", " p", steps=6)) == (-20, 3, 0.5, 1)
    assert solved(read(LP, " p q", "", steps={"p": 2, "q": 12})) == (-20, 3, 0.5, 1)
    with pytest.raises(QdslError, match=r"nothing bounds 'q' from above.* bounds="):
        read(LP, "+ 3 q", "- 3 q")
    assert solved(read(LP, "+ 3 q", "- 3 q", bounds={"q": (None, 5), "p": (-9, 9)})) == (-38, 3, 5, 1)
    chain = LP.replace("0 <= p <= 3", "p free").replace("Bounds", " floor: p + u >= -1\nBounds")
    assert solved(read(chain, "Maximize", "Minimize")) == (-7, -2, 0, 1)
    for options in ({"bounds": {"z": (0, 1)}}, {"steps": {"z": 3}}, {"bounds": {"q": 3}}, {"bounds": (0, 1)}):
        with pytest.raises(QdslError, match=r"no column 'z'|\(lower, upper\)"):
            read(LP, **options)


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        (LP, LP, "", "no variables"),
        (LP, LP, "name,value\n", "plan.txt:1:1"),
        (LP, "End", "SOS\n s: S1:: p:1 q:2\nEnd", "SOS"),
        (LP, "End", "Semi-continuous\n p\nEnd", "'p' is semi-continuous"),
        (LP, "End", "Semicontinuous\np\nEnd", "'p' is semi-continuous"),
        (LP, "Bounds", "Lazy Constraints 1\n p <= 1\nBounds", "line 6: .* section Lazy Constraints"),
        (LP, "End", "General Constraints\n p = ABS ( q )\nEnd", "section General Constraints"),
        (LP, "Maximize\n obj:", "Maximize multi-objectives\n obj: Priority=1\n", "section multi-obj"),
        (LP, "link: p", "cap: -1 <= p", "'cap' shares its name"),
        (MPS, "ROWS\n N obj", "OBJNAME other\nROWS\n N obj\n N other", "'other' must be the first"),
        (MPS, "OBJSENSE\n   ", "OBJSENS", "line 2: the section OBJSENS "),
        (MPS, "ENDATA", "QUADOBJ\n p q 2\n q p 2\nENDATA", "line 23: this product is given twice"),
        (LP, "+ u <=", "+ u + 1 <=", "constant on the left"),
        (LP, "link: p", "link: u = 1 -> p", "indicator"),
        (LP, "3 q", "1e-13 q", "1e-13"),
        (LP, "<= 9", "<= -1", "leave 'q' no value"),
        (MPS, MPS, "", "no MPS file"),
        (MPS, "ENDATA", "SOS\n S1 SOS s 1\n  p 1\n  q 2\nENDATA", "line 21: the section SOS"),
        (MPS, "COLUMNS", "LAZYCONS\n L c3\nCOLUMNS", "LAZYCONS"),
        (MPS, "ENDATA", "ENDATA\nQUADOBJ\n p p 2\nENDATA", "more after ENDATA"),
        (MPS, "p link 1", "p cap 1", "duplicate"),
        (MPS, "p link 1", "p lnk 1", "lnk"),
        (MPS, "cap 3", "cap 3,5", "3,5"),
        (MPS, "p link 1", "p link 1 cap", "line 11: the last row on this line has no value"),
        (MPS, "cap 9", "cap 9 link", "no value"),
        (MPS, "r cap 9", "cap 9 link", "no value"),
        (LP, "Bounds", "Bounds\n u <= 5", "'u' is listed as binary, but has bounds 0 to 5"),
        (LP.replace("Binary\n", "BINARIES"), "Bounds", "Bounds\n u free", "'u' is listed as binary"),
        (MPS, "MAX", "MOST", "MAX or MIN"),
    ],
    ids=lambda value: "" if value in (LP, MPS) else value[:20],
)
def test_no_part_of_a_file_is_skipped(read, text, old, new, cause):
    with pytest.raises(QdslError, match=cause):
        read(text, old, new)


@pytest.mark.parametrize("text", [LP, MPS], ids=["lp", "mps"])
def test_a_file_that_is_cut_short_is_an_error(read, text):
    for length in range(len(text.strip())):
        with pytest.raises(QdslError):
            read(text, text, text[:length])
    with pytest.raises(QdslError, match="damaged gzip"):
        read(text, pack=lambda text: gzip.compress(text.encode())[:-9])
    with pytest.raises(QdslError, match="UTF-8"):
        read(text, "link", "größe", pack=lambda text: text.encode("latin-1"))
