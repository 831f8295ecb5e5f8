import json
import sqlite3
from contextlib import closing

import numpy as np
import pyogrio.raw
import pytest
import shapely

from regretless import InputError
from regretless.formats.rivers import read_river

DRIVERS = {"gpkg": "GPKG", "shp": "ESRI Shapefile", "geojson": "GeoJSON", "gdb": "OpenFileGDB"}


def write_river(path, crs="EPSG:4326", step=0.01):
    """Two reaches that run south along the prime meridian to the equator."""
    lines = shapely.to_wkb(shapely.linestrings([[(0, 3 * step), (0, step)], [(0, step), (0, 0)]]))
    fields = {
        "id": np.array([7, 3], np.int32),
        "toid": np.array([3, 0], np.int32),
        "name": np.array(["Río </script>", None], object),
        "cost_factor": np.array([2.5, np.nan]),
        "cost": np.array([0, 12], np.int32),
    }
    masks = [None] * 4 + [np.array([True, False])]
    options = {"driver": DRIVERS[path.suffix[1:]], "geometry_type": "LineString", "crs": crs}
    pyogrio.raw.write(path, lines, list(fields.values()), list(fields), masks, **options)
    return path


@pytest.mark.filterwarnings("ignore:Normalized/laundered")
@pytest.mark.parametrize("ending", DRIVERS)
def test_each_kind_of_file_is_read_and_comes_back_with_its_columns(tmp_path, ending):
    table = read_river(write_river(tmp_path / f"river.{ending}"), lengths=True)
    assert (table.ids, table.names) == (["3", "7"], ["", "Río </script>"])
    assert table.survey.downstream.tolist() == [-1, 0]
    assert table.survey.cost_factor.tolist() == [1, 2.5]
    assert table.survey.length == pytest.approx([1.1057, 2.2115], abs=1e-3)

    table.layer.write(tmp_path / "out.gpkg", "treatments", {"cost": np.array([0.5, np.nan])})
    about, _, shapes, fields = pyogrio.raw.read(tmp_path / "out.gpkg")
    assert about["fields"][-2:].tolist() == ["cost", "plan_cost"]
    assert (about["dtypes"][-2], about["crs"]) == ("int32", "EPSG:4326")
    np.testing.assert_equal(fields[-2:], [[np.nan, 12], [0.5, np.nan]])
    assert shapely.length(shapely.from_wkb(shapes)) == pytest.approx([0.02, 0.01])


def test_long_numbers_beside_gaps_and_time_zones_are_kept(tmp_path):
    long, line = 2**53 + 1, {"type": "LineString", "coordinates": [[0, 0], [0, 1]]}
    headings = "reach", "downstream", "parcel", "fenced", "visited"
    rows = [
        (long, None, 2**63 - 1, True, "2024-05-01T10:00:00.000-03:30"),
        (long + 2, long, None, None, "2024-12-01T10:00:00.000Z"),
        (5, long + 2, -long, False, "2024-12-01T10:00:00.000"),
        (6, 5, 7, None, None),
    ]
    features = [
        {"type": "Feature", "geometry": line, "properties": dict(zip(headings, row, strict=True))}
        for row in rows
    ]
    path = tmp_path / "river.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    for copy in tmp_path / "first.gpkg", tmp_path / "second.gpkg":
        table = read_river(path)
        assert table.outlets == [str(long)]
        table.layer.write(path := copy, "treatments", {})
        with closing(sqlite3.connect(copy)) as database:
            assert {row[2:] for row in database.execute("SELECT * FROM treatments")} == set(rows)


def test_lengths_are_on_the_ground_in_any_projection(tmp_path):
    table = read_river(write_river(tmp_path / "river.gpkg", "EPSG:3857", 1113.195), lengths=True)
    assert table.survey.length == pytest.approx([1.1057, 2.2115], abs=1e-3)


@pytest.mark.parametrize("ending", DRIVERS)
def test_a_file_of_another_kind_is_refused(tmp_path, ending):
    (tmp_path / f"river.{ending}").write_text("reach,downstream\na,\n")
    with pytest.raises(InputError, match="or a damaged one"):
        read_river(tmp_path / f"river.{ending}")


def test_a_linked_coordinate_system_is_refused(tmp_path):
    crs = {"type": "link", "properties": {"href": "river.prj"}}
    content = {"type": "FeatureCollection", "crs": crs, "features": []}
    (tmp_path / "river.geojson").write_text(json.dumps(content))
    with pytest.raises(InputError, match="save it with an EPSG code"):
        read_river(tmp_path / "river.geojson")
