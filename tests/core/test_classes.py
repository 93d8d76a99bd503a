import pytest

from fewclick.core.classes import Classes
from fewclick.core.errors import InputError


def test_spellings_of_one_name_are_one_class():
    classes = Classes.infer(["Ground", "ground ", "GROUND", "2", "low_vegetation", "forêt", "fore\u0302t"])
    assert (classes.codes, classes.names) == ((2, 3, 23), ("Ground", "low_vegetation", "forêt"))
    assert [classes.find(word) for word in ["2.0", "Low  Vegetation", "FORE\u0302T", "7", "x"]] == [0, 1, 2, None, None]


def test_codes_come_back_as_given_and_names_avoid_them():
    classes = Classes.infer(["0", "65", "5", "vegetation", "pole"])
    assert classes.codes == (0, 5, 23, 65)
    assert classes.names[1:3] == ("vegetation", "pole")
    with pytest.raises(InputError, match="is class 23 the same as 'pole'"):
        Classes.infer(["23", "pole"])


def test_free_codes_fit_old_formats_while_they_can_and_ignore_order():
    words = [f"kind {letter}" for letter in "abcdefghij"]
    assert Classes.infer(words).codes == (*range(23, 32), 64)
    assert Classes.infer(words) == Classes.infer(words[::-1])
    with pytest.raises(InputError, match="more than LAS has free codes"):
        Classes.infer(f"kind {number}" for number in range(300))


def test_a_name_wins_over_a_code():
    assert Classes((1, 2), ("2", "other")).find("2") == 0


def test_select_keeps_codes_names_and_colours_together():
    assert Classes((1, 2), ("a", "b"), ("", "#ffffff")).select([1]) == Classes((2,), ("b",), ("#ffffff",))


@pytest.mark.parametrize(
    ("codes", "names", "cause"),
    [((1, 1), "ab", "both"), ((1, 2), "aA", "two codes"), ((-1,), "a", "0 to 255"), ((1, 2), "a", "one name")],
)
def test_clashes_are_refused(codes, names, cause):
    with pytest.raises(InputError, match=cause):
        Classes(codes, tuple(names))
