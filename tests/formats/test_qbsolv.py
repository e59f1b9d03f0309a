"""qbsolv's text format."""

import dimod
import numpy as np
import pytest

from qdsl import Binary, Placeholder, QdslError, ReLU, from_dimod, read_qubo

CLEAN = "c sample\np qubo 0 4 2 2\n0 0 -1.5\n2 2 0.001\n0 1 2\n1 2 -300\n"
WANTED = dimod.BQM(
    {"x[0]": -1.5, "x[2]": 0.001, "x[3]": 0}, {("x[0]", "x[1]"): 2, ("x[1]", "x[2]"): -300}, 0, "BINARY"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.qubo"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.removeprefix("c sample\n"),
        CLEAN.replace(" ", "\t "),
        CLEAN.replace("\n", " \n\n  c label é\n"),
        CLEAN.replace("0.001", "1e-3").replace("-300", "-3.E+02").replace("1 2\n", "1 +2.0\n"),
        CLEAN.replace("1 2 -300", "2 1 -300").rstrip(),
    ],
)
def test_untidy_files_read_like_a_clean_one(path, text):
    path.write_bytes(text.encode())
    assert read_qubo(path).compile().to_bqm() == WANTED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (CLEAN, "", "line 1: the file ends without the header"),
        ("p qubo 0 4 2 2\n", "", "line 2: an entry comes before"),
        ("0 4 2 2", "0 4 2", "line 2: expected 'p qubo"),
        ("0 4 2 2", f"0 {10**12} 2 2", "line 2: 1,000,000,000,000 nodes"),
        ("0 1 2\n", "0 1 2\np qubo 0 4 2 2\n", "line 6: a second header"),
        ("1 2 -300\n", "", "line 5: the file ends after 1 couplers"),
        ("1 2 -300\n", "1 2", "line 6: expected 'i j value'"),
        ("1 2 -300\n", "1 2 -300\n3 3 1\n", "line 7: too many diagonal"),
        ("1 2 -300", "1 0 2", "line 6: the pair 0 1 is already on line 5"),
        ("1 2 -300", "4 2 -300", "line 6: there is no node 4"),
        ("1 2 -300", "-1 2 -300", "line 6: expected"),
        ("-1.5", "-1,5", "line 3: expected"),
        ("-1.5", "nan", "line 3: expected"),
        ("-1.5", "1e999", "line 3: 1e999 overflows"),
        ("c sample", 'c qdsl: label 0 "a"', "line 2: node 1 has no label"),
        (
            "c sample",
            'c qdsl: label 0 "a"\nc qdsl: label 1 "a"',
            "line 2: the label 'a' is already on line 1",
        ),
        ("c sample", "c qdsl: label 0 print(1)", "line 1: 'print.1.' is not a label"),
        ("c sample", "c qdsl: offset 1\nc qdsl: offset 2", "line 2: a second offset"),
    ],
)
def test_a_faulty_file_is_an_error_with_its_line(path, old, new, message):
    path.write_text(CLEAN.replace(old, new))
    with pytest.raises(QdslError, match=message):
        read_qubo(path)


def test_labels_offset_and_every_digit_survive(path):
    labels = ["a\n0 0 9", 'é"\u2028', 3, "3", (1, ("b", 2.5)), frozenset([1, "x"]), b"\xff", "q[2]"]
    bqm = dimod.generators.gnp_random_bqm(labels, 0.7, "BINARY", random_state=0)
    bqm.add_linear_from({"idle": 0, "tiny": 1e-300})
    from_dimod(bqm).compile().write_qubo(path)
    assert read_qubo(path).compile().to_bqm() == bqm


def test_a_plain_reader_sees_the_same_coefficients(path):
    model = ReLU(Binary("b", shape=3) @ [0.1, 0.2, 0.4] - 0.3).compile()
    model.write_qubo(path)
    linear, upper, _ = model.to_arrays()
    header, *entries = (line.split() for line in path.read_text().splitlines() if line[0] != "c")
    assert header == ["p", "qubo", "0", str(len(linear)), str(len(linear)), str(upper.nnz)]
    matrix = np.zeros(upper.shape)
    for i, j, value in entries:
        matrix[int(i), int(j)] += float(value)
    assert (matrix == upper.toarray() + np.diag(linear)).all()
    assert read_qubo(path, name="y").compile().variables == [f"y[{i}]" for i in range(len(linear))]


def test_a_written_file_cut_anywhere_is_an_error(path):
    (1.25 * Binary("a") * Binary("b") + 7).compile().write_qubo(path)
    text = path.read_text().rstrip()
    for length in range(len(text)):
        path.write_text(text[:length])
        with pytest.raises(QdslError, match="line"):
            read_qubo(path)


def test_a_failed_write_loses_nothing(path, monkeypatch):
    path.write_text(CLEAN)
    for H, message in ((Binary(range(2)), "cannot be stored"), (Placeholder("p") * Binary("a"), "bind")):
        with pytest.raises(QdslError, match=message):
            H.compile().write_qubo(path)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"model\.qubo"):
        Binary("a").compile().write_qubo(path)
    assert path.read_text() == CLEAN and list(path.parent.iterdir()) == [path]
