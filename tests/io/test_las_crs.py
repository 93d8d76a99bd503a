import pyproj
import pytest

from fewclick.io.describing import describe
from fewclick.io.scans import read

FOOT, US_FOOT = 0.3048, 1200 / 3937


def wkt(system, version="WKT1_GDAL"):
    return b"LASF_Projection", 2112, pyproj.CRS(system).to_wkt(version).encode() + b"\0"


@pytest.mark.parametrize("version", ["WKT1_GDAL", "WKT2_2019"])
@pytest.mark.parametrize("place", ["vlrs", "evlrs"])
@pytest.mark.parametrize(
    ("system", "across", "up"),
    [("EPSG:32632", 1, 1), ("EPSG:2992", FOOT, FOOT), ("EPSG:2263+5703", US_FOOT, 1), ("EPSG:2991+6360", 1, US_FOOT)],
)
def test_units_from_wkt(tmp_path, las, system, across, up, place, version):
    found = describe(las.build(tmp_path / "a.las", wkt_bit=True, **{place: [wkt(system, version)]}))
    assert found["units_m"] == pytest.approx([across, across, up], rel=1e-9)
    assert found["crs"] == pyproj.CRS(system).name


@pytest.mark.parametrize(
    ("keys", "across", "up"),
    [
        ({3072: 2263}, US_FOOT, US_FOOT),
        ({3072: 32104, 3076: 9003}, US_FOOT, US_FOOT),
        ({1024: 1, 2048: 4269, 3072: 32767, 3076: 9002, 4099: 9001}, FOOT, 1),
        ({3072: 32632, 4096: 6360}, 1, US_FOOT),
        ({3072: 32632, 4096: 5703, 4099: 9002}, 1, FOOT),
        ({3072: 32632, 3076: 32632, 4096: 5030}, 1, 1),
        ({2048: 4326}, 1, 1),  # the points are no degrees
    ],
)
def test_units_from_geotiff_keys(tmp_path, las, keys, across, up):
    cloud = read(las.build(tmp_path / "a.las", 2, 0, vlrs=[las.geo_keys(keys)]))
    assert cloud.units_m == pytest.approx((across, across, up), rel=1e-9)


@pytest.mark.parametrize("latitude", [-33.9, 0, 69.6])
@pytest.mark.parametrize("form", ["wkt", "code", "model"])
def test_degrees_are_measured_where_the_scan_is(tmp_path, las, form, latitude):
    vlr = {"wkt": wkt(4326), "code": las.geo_keys({2048: 4326}), "model": las.geo_keys({1024: 2, 2048: 32767})}[form]
    length = pyproj.Geod(ellps="WGS84").line_length
    east, north = length([0, 1e-4], [latitude] * 2), length([0, 0], [latitude, latitude + 1e-4])
    cloud = read(las.build(tmp_path / "a.las", vlrs=[vlr], y=latitude))
    assert cloud.units_m == pytest.approx((east * 1e4, north * 1e4, 1), rel=1e-4)


@pytest.mark.parametrize(("wkt_bit", "unit"), [(True, FOOT), (False, 1)])
def test_the_header_says_which_form_rules(tmp_path, las, wkt_bit, unit):
    cloud = read(las.build(tmp_path / "a.las", vlrs=[las.geo_keys({3072: 32632}), wkt(2992)], wkt_bit=wkt_bit))
    assert cloud.units_m == (unit,) * 3


@pytest.mark.parametrize(("text", "warns"), [(b"", False), (b"''\0", False), (b'PROJCS["cut \xe9', True)])
def test_without_a_usable_system_units_are_metres(tmp_path, las, caplog, text, warns):
    found = describe(las.build(tmp_path / "a.las", vlrs=[(b"LASF_Projection", 2112, text)], wkt_bit=True))
    assert (found["crs"], found["units_m"], "not understood" in caplog.text) == (None, [1, 1, 1], warns)
