import pytest

from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.io.labels.classes import read_classes, write_classes


@pytest.mark.parametrize("colours", [(), ("#8b5a2b", "", "#000000")])
def test_classes_read_back(tmp_path, colours):
    classes = Classes((65, 0, 2), ("=1+1", "pole, steel", "forêt " * 9 + "dense"), colours)
    write_classes(tmp_path / "classes.csv", classes)
    assert read_classes(tmp_path / "classes.csv") == classes


def test_a_spreadsheet_is_understood(tmp_path):
    path = tmp_path / "classes.csv"
    path.write_bytes("Légende;;\r\n\r\nName;Color;Code\r\nforêt ;#F80;2,0\r\n;;\r\nmur;AABBCC;6\r\n".encode("cp1252"))
    assert read_classes(path) == Classes((2, 6), ("forêt", "mur"), ("#ff8800", "#aabbcc"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "no classes"),
        ("2.5,a", "row 2: code is '2.5'"),
        ("256,a", "row 2: .*0 to 255"),
        ("2,", "row 2: code 2 has no name"),
        ("2,a,reddish", "row 2: colour is 'reddish'"),
        ("2,a\n\n2,b", "row 4: code 2 is given to both 'a' and 'b'"),
        ("2,a\n3,A", "row 3: class 'A' has two codes"),
    ],
)
def test_the_message_names_file_row_and_cause(tmp_path, rows, message):
    (tmp_path / "classes.csv").write_text(f"code,name,colour\n{rows}")
    with pytest.raises(InputError, match=rf"classes\.csv.*{message}"):
        read_classes(tmp_path / "classes.csv")
