import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewclick.core.errors import InputError
from fewclick.io.formats.ascii.rows import Style, read_rows, splice_rows, write_rows
from fewclick.io.formats.fields import Changes

quick = settings(derandomize=True, deadline=None, max_examples=200, database=None)


def as_bytes(text):
    return np.frombuffer(text.encode(), np.uint8)


def parse(words):
    return read_rows(as_bytes("\n".join(f"{word} 0 0" for word in words)), 0, Style(), [None] * 3, [0, 1, 2]).xyz[:, 0]


@pytest.mark.parametrize("form", ["%r", "%.18e", "%.3f", "%.17g", "%.16g", "%.25f", "%+.9E"])
def test_numbers_are_rounded_as_python_rounds_them(form):
    random = np.random.default_rng(0)
    words = [form % value for value in (random.normal(size=30_000) * 10.0 ** random.integers(-9, 18, 30_000)).tolist()]
    assert parse(words).tobytes() == np.array(list(map(float, words))).tobytes()


def test_ties_go_to_the_even_number():
    words = [f"{2**53 + step}{end}" for step in range(9) for end in ("", ".0", ".001")] + [f"{2**52 + 1}.5"]
    assert parse(words).tolist() == list(map(float, words))


@quick
@given(st.text("0123456789.eE+-", min_size=1, max_size=25) | st.sampled_from(["NaN", "-inf", "Infinity", "nano"]))
def test_a_word_is_a_number_if_python_says_so(word):
    try:
        expected = float(word)
    except ValueError:
        with pytest.raises(InputError, match="row 1: column 1 is"):
            parse([word])
    else:
        np.testing.assert_array_equal(parse([word]), [expected])


@quick
@given(st.floats(), st.floats(width=32), st.integers(-(2**63), 2**63 - 1))
def test_printed_numbers_give_the_same_bits(double, single, whole):
    write_rows(
        file := io.BytesIO(), {"a": np.array([double]), "b": np.float32([single]), "c": np.int64([whole])}, Style()
    )
    a, b, c = file.getvalue().split()
    assert (repr(float(a)), repr(np.float32(b)), int(c)) == (repr(double), repr(np.float32(single)), whole)


def test_a_column_widens_when_a_late_row_needs_it():
    data = as_bytes("0 0 0 7 1\n" * 60_000 + "0 0 0 -300 0.5\n")
    *_, whole, fraction = read_rows(data, 0, Style(), [None] * 5, [0, 1, 2]).columns
    assert (whole.dtype, whole.sum(), fraction.sum()) == (np.int32, 7 * 60_000 - 300, 60_000.5)


@pytest.mark.parametrize(
    ("dropped", "expected"),
    [
        ("", b' 1.0, "a,b" ,7,,0.5\r\n# note\n\n4,,65,5,0.25 \n'),
        ("a", b'  "a,b" ,7,,0.5\r\n# note\n\n,65,5,0.25 \n'),
        ("bd", b" 1.0,7,0.5\r\n# note\n\n4,65,0.25\n"),
    ],
)
def test_splicing_changes_only_its_cells(dropped, expected):
    changes = Changes(frozenset(dropped), {"c": np.uint8([7, 65]), "e": np.float32([0.5, 0.25])})
    splice_rows(
        file := io.BytesIO(),
        as_bytes(' 1.0, "a,b" ,3,\r\n# note\n\n4,,2,5 \n'),
        0,
        Style(",", ","),
        list("abcd"),
        changes,
    )
    assert file.getvalue() == expected
