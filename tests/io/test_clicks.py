import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.io.labels.clicks import read_labels, write_labels

CLEAN = "scan,x,y,z,class\na b.laz,512340.125,5412345.5,-1.25,ground\nsud/é.laz,512351,5412350.375,312.125,forêt\n"
XYZ = [[512340.125, 5412345.5, -1.25], [512351, 5412350.375, 312.125]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",").replace(",laz", ".laz")
quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("clicks") / "clicks.csv"

    def load(text, encoding="utf-8", classes=None):
        path.write_bytes(text.encode(encoding))
        return read_labels(path, classes)

    return load


def names(labels):
    return [labels.classes.names[index] for index in labels.indices]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (CLEAN, [2, 3]),
        (CLEAN.replace("\n", "\r\n"), [2, 3]),
        (CLEAN.replace("\n", "\r"), [2, 3]),
        (CLEAN.replace(",", "\t"), [2, 3]),
        (CLEAN.replace(",", " , "), [2, 3]),
        (CLEAN.replace("\n", ",,\n,,,,\n\n"), [4, 7]),
        (CLEAN.replace("scan,x,y,z,class", '"Scan",X (m),Y (m),Z (m),CLASS'), [2, 3]),
        ('The x y z class of each "click\n\n' + CLEAN, [4, 5]),
        (CLEAN.replace("ground\n", "ground\nscan,x,y,z,class\na.laz,1,2,3,\na.laz,1,2,3\n"), [2, 6]),
        (CLEAN.replace("class", "class,guess").replace("ground", 'ground,"two\nlines"'), [2, 4]),
        ("\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()), [2, 3]),
        ("sep=;\n" + EUROPEAN, [3, 4]),
        (EUROPEAN.replace("5412", "5.412.").replace("512351", "512.351"), [2, 3]),
        (EUROPEAN.replace("5412", "5\xa0412\xa0"), [2, 3]),
    ],
)
def test_spreadsheet_forms_give_the_same_clicks(load, text, rows, encoding):
    labels = load(text, encoding)
    assert (labels.xyz.tolist(), labels.scans, names(labels)) == (XYZ, ["a b.laz", "sud/é.laz"], ["ground", "forêt"])
    assert labels.rows == rows
    assert labels.source.endswith("clicks.csv")


@pytest.mark.parametrize("name", ["Здание", "地面", "Ściana", "€", "−2 m"])
def test_short_utf8_is_not_taken_for_a_code_page(load, name):
    assert names(load(f"x,y,z,class\n1,2,3,{name}\n")) == [name]


@pytest.mark.parametrize(
    ("row", "xyz"),
    [
        ("1.234,5,6,2", [1.234, 5, 6]),
        ("1,234;5,678;9,012;2", [1.234, 5.678, 9.012]),
        ("1,234;0,125;6;2", [1.234, 0.125, 6]),
        ('"1,234","1,234.5",6,2', [1234, 1234.5, 6]),
        ("1,5E+03;−2;1'234.5;2", [1500, -2, 1234.5]),
    ],
)
def test_numbers_are_read_as_their_neighbours_show(load, row, xyz):
    assert load(("x;y;z;class\n" if ";" in row else "x,y,z,class\n") + row).xyz.tolist() == [xyz]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("PK\x03\x04", "save the sheet as CSV"),
        ("1,2,3,ground", "no header"),
        ("title\nx,y,class\n1,2,a", "row 2: no column is called z"),
        ("x,y,z,Z,class", "row 1: two columns are called 'z'"),
        ("x,y,z,class,guess\n1,2,3,,ground", "no row has a class"),
        ("x;y;z;class\n\n1,234;567;12;a", "row 3: x is '1,234', where ',' may mark decimals or thousands"),
        ("x;y;z;class\n1,5;2.345;1;a", "row 2: y is '2.345', where"),
        ("x;y;z;class\n512.340.125;2,5;1;a", "row 2: x is '512.340.125', where"),
        ("x,y,z,class\n1,5,2,5,3,5,a", "row 2: 7 values under 4 headings"),
        ("x,y,z,class\n1,nan,3,a", "row 2: y is 'nan', which is not a number"),
        ("x,y,z,class\n1,1e999,3,a", "row 2: y is '1e999'"),
        ("x,y,z,class\n1,2,,a", "row 2: z is empty"),
        ("scan,x,y,z,class\na,1,2,3,b\n1,2,3,ground", "row 3: z is 'ground'"),
        ('x,y,z,class\n1,2,3,"a\n1,2,4,b', "row 2: a quote"),
        ("x,y,z,class\n1,2,3,a\n1,2,4,300", "row 3: class is 300"),
    ],
)
def test_the_message_names_file_row_and_cause(load, text, message):
    with pytest.raises(InputError, match=rf"clicks\.csv.*{message}"):
        load(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: cannot be read"):
        read_labels(tmp_path / "absent.csv")


def test_classes_come_from_a_file(tmp_path, load):
    (tmp_path / "classes.csv").write_text("code,name\n0,floor\n65,pole\n")
    labels = load("x y z class\n1 2 3 POLE\n1 2 4 0\n", classes=tmp_path / "classes.csv")
    assert (names(labels), labels.scans) == (["pole", "floor"], ["", ""])
    with pytest.raises(InputError, match="row 2: unknown class 'wire'"):
        load("x,y,z,class\n1,2,3,wire\n", classes=str(tmp_path / "classes.csv"))


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@a", "'=a", "'a", "<b>x</b>", 'a "b", c;d', "été"])
def test_names_stay_text_and_read_back(tmp_path, name):
    write_labels(path := tmp_path / "clicks.csv", Labels([[-1, 2, 3]], [name], scans=["=a.laz"]))
    scan, x, _, _, written = list(csv.reader(path.read_text("utf-8-sig").splitlines()))[1]
    assert (scan[0], x) == ("'", "-1.0")
    assert written[0] not in "=+-@"
    assert (names(read_labels(path)), read_labels(path).scans) == ([name], ["=a.laz"])


@quick
@given(st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=1, max_size=4))
def test_positions_read_back_bit_for_bit(tmp_path_factory, xyz):
    path = tmp_path_factory.getbasetemp() / "positions.csv"
    write_labels(path, Labels(xyz, ["pole"] * len(xyz), classes=Classes((65,), ("pole",))))
    assert read_labels(path).xyz.tobytes() == np.array(xyz).tobytes()


@quick
@given(st.lists(st.text("0123.,-e '\"\n\0;", max_size=7), min_size=3, max_size=3))
def test_any_cells_give_numbers_or_a_message(load, cells):
    try:
        assert np.isfinite(load("x;y;z;class\n" + ";".join(cells) + ";a").xyz).all()
    except InputError as error:
        assert "clicks.csv" in str(error)
