import laspy
import numpy as np
import pytest

import fewclick
from fewclick.core.axes import Axes
from fewclick.io import streams
from fewclick.io.columns import Columns


@pytest.mark.parametrize(("point_format", "code"), [(1, 9), (3, 77), (5, 9), (7, 77), (10, 77)])
@pytest.mark.parametrize("suffixes", [(".laz", ".laz"), (".las", ".laz"), (".laz", ".las")])
@pytest.mark.parametrize("count", [0, 100_000, 100_001])
def test_a_file_in_chunks_is_written_as_it_is_whole(tmp_path, monkeypatch, point_format, code, suffixes, count):
    monkeypatch.setattr(streams, "_CHUNK_POINTS", 50_000)
    las = laspy.create(point_format=point_format)
    las.X, las.Y, las.Z = np.arange(count), np.arange(count) % 7, np.arange(count) % 11
    las.return_number = 1 + np.arange(count) % 3
    las.write(tmp_path / "first.las")
    source, whole, chunked = tmp_path / f"in{suffixes[0]}", *(tmp_path / f"{name}{suffixes[1]}" for name in "ab")
    fewclick.write(source, fewclick.read(tmp_path / "first.las"))
    cloud, codes = fewclick.read(source), np.where(np.arange(count) < 70_000, 2, code).astype(np.uint8)
    cloud.fields["classification"] = codes
    fewclick.write(whole, cloud, fields={"number": np.arange(count)})

    def columns_of(chunk, first):
        return Columns(codes[first : first + len(chunk)], {"number": first + np.arange(len(chunk))}, frozenset())

    stream = streams.open_to_reread(source, Axes(), tmp_path)
    assert [len(chunk) for chunk, _ in stream.chunks()] == {0: [0], 100_000: [50_000] * 2}.get(
        count, [50_000] * 2 + [1]
    )
    assert stream.fingerprint == cloud.fingerprint
    for own in (streams.open_stream(source), stream):
        own.write(chunked, columns_of, codes.max(initial=0))
        assert chunked.read_bytes() == whole.read_bytes()
    back = laspy.read(chunked, laz_backend=laspy.LazBackend.Laszip)
    assert np.array_equal(back.X, las.X)
    assert np.array_equal(back.classification, codes)
    assert list(back.header.number_of_points_by_return[:3]) == np.bincount(np.arange(count) % 3, minlength=3).tolist()
