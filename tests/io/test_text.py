import numpy as np
import pytest

from fewclick.core.errors import InputError
from fewclick.io.scans import read, write

CLEAN = "X,Y,Z,Intensity\n512340.125,5412345.50,-1.25,7\n512351,5412350.375,312.125,-300\n"
XYZ = [[512340.125, 5412345.5, -1.25], [512351, 5412350.375, 312.125]]
BARE = CLEAN.partition("\n")[2]
RANDOM = np.random.default_rng(0)
NORMALS = RANDOM.normal(size=(400, 3))
PARTS = {
    "intensity": RANDOM.integers(-2048, 2048, (400, 1)),
    "byte": RANDOM.integers(0, 256, (400, 1)),
    "rgb": RANDOM.integers(0, 256, (400, 3)),
    "normals": NORMALS / np.linalg.norm(NORMALS, axis=1, keepdims=True),
    "classification": RANDOM.choice([2, 6, 65], (400, 1)),
}


@pytest.fixture
def load(tmp_path):
    def load(text, name="a.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read(tmp_path / name)

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        BARE,
        CLEAN.rstrip(),
        *(text.replace("\n", ending) for text in (CLEAN, BARE) for ending in ("\r\n", "\r", ",,\n,,,\n\n", " \n")),
        *(text.replace(",", gap) for text in (CLEAN, BARE) for gap in (" ", "   ", "\t", ", ", ";", "|", " \t")),
        *(text.replace(",", gap).replace(".", ",") for text in (CLEAN, BARE) for gap in (";", "\t", " ")),
        BARE.replace(",", "\t\t"),
        "//" + CLEAN.replace(",", " ").replace("y\n", "y\n2\n"),
        "# x y z i\n" + BARE,
        "# x y z i\n" * 2 + BARE,
        "Relevé du site\n\nThe x y z of each point\n" + CLEAN,
        "# 1 2 3\n" + BARE.replace("7\n", "7\n// more\n"),
        "Easting (m) Northing (m) Height [m] Reflectance\n" + BARE.replace(",", " "),
        CLEAN.replace("7\n", "7\nX,Y,Z,Intensity\n"),
        '"' + CLEAN.replace(",", '","').replace(".", ",").replace("\n", '"\n"')[:-1],
        "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
        "".join(f"{name},{line}\n" for name, line in zip(["", "Pt #1", '"é, b"'], CLEAN.splitlines(), strict=True)),
    ],
)
def test_each_form_gives_the_same_points_before_and_after_prediction(tmp_path, load, predict, text, encoding):
    cloud = load(text, encoding=encoding)
    write(tmp_path / "b.txt", cloud, prediction := predict(cloud), confidence=True)
    again = read(tmp_path / "b.txt")
    for own in (cloud, again):
        assert (own.xyz.tolist(), own.fields["intensity"].tolist()) == (XYZ, [7, -300])
    assert again.fields["classification"].tolist() == prediction.codes.tolist()
    np.testing.assert_allclose(again.fields["fewclick_confidence"], prediction.confidence, 1e-6)


def test_only_the_label_is_added(tmp_path, load, predict):
    cloud = load("Titre\r\nid;X;Y;Z\r\na b;1,50;2,0;3e0\r\n\r\nc;;;\r\n", "a.csv")
    assert np.isnan(cloud.xyz[1]).all()
    write(tmp_path / "b.csv", cloud, predict(cloud, (65,)))
    assert (tmp_path / "b.csv").read_bytes() == b"Titre\r\nid;X;Y;Z;label\r\na b;1,50;2,0;3e0;65\r\n\r\nc;;;;65\r\n"


@pytest.mark.parametrize(
    "parts",
    ["", "intensity", "byte", "rgb", "normals", "intensity rgb", "rgb intensity", "rgb normals", "normals rgb"],
)
@pytest.mark.parametrize("label", ["", " classification"])
def test_columns_with_no_names_are_told_by_their_values(tmp_path, predict, parts, label):
    parts = (parts + label).split()
    np.savetxt(tmp_path / "a.xyz", before := np.hstack([NORMALS * 50, *(PARTS[part] for part in parts)]), "%.4f")
    cloud = read(tmp_path / "a.xyz")
    for part in parts:
        found = cloud.fields[{"byte": "intensity", "normals": "nx"}.get(part, part)].reshape(400, -1)
        np.testing.assert_allclose(found, PARTS[part][:, : found.shape[1]], atol=1e-4)
    write(tmp_path / "b.xyz", cloud, prediction := predict(cloud))
    assert (tmp_path / "b.xyz").read_text().count("\n") == 400
    expected = np.column_stack([before[:, : before.shape[1] - bool(label)], prediction.codes])
    np.testing.assert_allclose(np.loadtxt(tmp_path / "b.xyz"), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ([NORMALS, PARTS["byte"], PARTS["rgb"]], "may be 'x y z intensity red green blue' or 'x y z red green blue i"),
        ([NORMALS, NORMALS[:, :2]], "do not show what they are"),
        ([np.arange(400)[:, None], NORMALS], "may be x or a point number"),
    ],
)
def test_columns_that_cannot_be_told_apart_are_asked_for(tmp_path, columns, cause):
    np.savetxt(tmp_path / "a.txt", np.hstack(columns))
    with pytest.raises(InputError, match=f"{cause}.*add a first line that names each column"):
        read(tmp_path / "a.txt")


def test_pts_has_its_own_order_and_may_hold_several_scans(tmp_path, load, predict):
    cloud = load("1\n1 2 3 9 10 20 30\n1\n4 5 6 8 40 50 60\n", "a.pts")
    assert (cloud.fields["intensity"].tolist(), cloud.fields["rgb"][1].tolist()) == ([9, 8], [40, 50, 60])
    write(tmp_path / "b.pts", cloud, predict(cloud, (2,)))
    assert (tmp_path / "b.pts").read_text() == "1\n1 2 3 9 10 20 30 2\n1\n4 5 6 8 40 50 60 2\n"


def test_longitude_and_latitude_are_degrees(load):
    assert load("lat,lon,alt\n60,5,1\n").units_m == pytest.approx((55_800, 111_412, 1), rel=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN[:-15], ", row 3: 2 values where 4"),
        (CLEAN + "1,2,3,4,5\n", ", row 4: more values"),
        (CLEAN + "1,2,3,N/A\n", ", row 4: column 4 is 'N/A'"),
        ("1,two,3\n4,5,6\n", ", row 1: column 2 is 'two'"),
        ("x;y;z\n1.234,5;2,5;3\n", ", row 2: column 1 is '1.234,5'"),
        ("x,y,z\n1,5,2,5,3,5\n", ", row 2: more values"),
        ('x,y,z,note\n1,2,3,"a\n', ", row 2: the quote in column 4"),
        ("#N/A,2,3\n4,5,6\n", ", row 1: column 1 is '#N/A'"),
        ("3\n1 2 3\n", ": the file is cut short.*1 of 3 points"),
        ("a,b,c\n1,2,3\n", ": no column is called x or y or z"),
        ("1 2\n3 4\n", ": its rows have 2 values"),
        ("Read me first.\n", ": no points were found"),
        ("0 " * 5000, ": it has 5,000 values for each point"),
    ],
    ids=range(13),
)
def test_the_message_names_file_row_and_cause(load, text, message):
    with pytest.raises(InputError, match=rf"a\.txt{message}"):
        load(text)


@pytest.mark.parametrize("parts", [[], ["rgb"]])
def test_a_last_column_with_unlabelled_points_is_no_intensity(tmp_path, parts):
    codes = np.where(np.arange(400)[:, None] % 7, PARTS["classification"], -1)
    np.savetxt(tmp_path / "a.xyz", np.hstack([NORMALS * 50, *(PARTS[part] for part in parts), codes]), "%.4f")
    fields = read(tmp_path / "a.xyz").fields
    assert set(fields) == {*parts, "classification"}
    np.testing.assert_array_equal(fields["classification"], codes[:, 0] % 256)
