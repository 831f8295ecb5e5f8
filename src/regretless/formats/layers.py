"""GIS files, through pyogrio: their layers' columns and geometry, and a GeoPackage to write."""

import json
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from regretless.archive import replacing
from regretless.errors import InputError
from regretless.extras import import_extra
from regretless.formats import files

KINDS = {
    ".gpkg": "GeoPackage",
    ".shp": "shapefile",
    ".geojson": "GeoJSON file",
    ".json": "GeoJSON file",
    ".gdb": "file geodatabase",
}
_SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\x00\x00\x27\x0a"}
_UTC_OFFSET = re.compile(r":[\d.]+([-+])(\d\d):?(\d\d)?$")
_CATALOGUE = "a00000001.gdbtable"


class GisFile:
    """A file whose kind was checked, since GDAL would try every format that it knows."""

    def __init__(self, path: files.File) -> None:
        ending, whole = files.ending(path), Path(path).absolute()
        self.path, self._kind = path, KINDS[ending]
        self._pyogrio = import_extra("pyogrio", "gis", f"{path}: a {self._kind}")
        self._source: Path | bytes = whole
        if ending == ".gdb":
            whole.stat()  # a missing folder keeps the system's message
            fits = (whole / _CATALOGUE).is_file()
        elif ending in _SIGNATURES:
            with Path(path).open("rb") as file:
                fits = file.read(len(_SIGNATURES[ending])) == _SIGNATURES[ending]
        else:
            with files.decoding(path, self._kind):
                content = json.loads(files.read_text(path), object_hook=self._without_links)
                fits = content["type"] == "FeatureCollection"
        if not fits:
            raise InputError(f"{path}: not a {self._kind}, or a damaged one")
        if "!" in str(whole):  # pyogrio's mark of an archive
            if ending in (".shp", ".gdb"):
                raise InputError(f"{whole}: the path of a {self._kind} may not hold a '!'")
            self._source = whole.read_bytes()

    def _without_links(self, entry: dict[str, Any]) -> dict[str, Any]:
        """GDAL would download a coordinate system that is given by its address."""
        lower = {key.lower(): value for key, value in entry.items()}
        if str(lower.get("type")).lower().startswith(("link", "url")) and "properties" in lower:
            raise InputError(f"{self.path}: its 'crs' is a link; save it with an EPSG code")
        return {key: entry[key] for key in entry.keys() & {"type"}}

    def _call(self, function: Callable[..., Any], **options: Any) -> Any:
        with files.decoding(self.path, self._kind), warnings.catch_warnings(action="ignore"):
            return function(self._source, **options)

    def layers(self) -> Iterator[tuple[str, list[str]]]:
        """Each layer's name and headings. The first is that of the features' own numbers."""
        for name, _ in self._call(self._pyogrio.list_layers):
            about = self._call(self._pyogrio.read_info, layer=name)
            own, fields = about["fid_column"], list(about["fields"])
            taken = own in fields or (not own and "fid" in map(str.lower, fields))
            yield name, ["" if taken else own or "fid", *fields]

    def read(self, name: str, columns: Sequence[str] | None = None) -> "Layer":
        """Some columns of a layer, or all of them with its geometry."""
        options = {"columns": columns, "read_geometry": columns is None, "return_fids": True}
        about, features, geometry, arrays = self._call(
            self._pyogrio.raw.read, layer=name, datetime_as_string=False, **options
        )
        fields = dict(zip(about["fields"], arrays, strict=True))
        zones = {}
        for heading, kind in zip(about["fields"], about["dtypes"], strict=True):
            if fields[heading].dtype.kind == "f" and kind.startswith(("int", "bool")):
                fields[heading] = self._with_gaps(name, heading, kind, features, fields[heading])
            elif columns is None and kind.startswith("datetime") and kind != "datetime64[D]":
                zones[heading] = self._time_zones(name, heading)
        return Layer(features, fields, zones, geometry, about["geometry_type"], about["crs"])

    def _with_gaps(
        self, name: str, heading: str, kind: str, features: np.ndarray, floats: np.ndarray
    ) -> np.ndarray:
        """Whole numbers or flags with NULLs, which pyogrio gives as floats, as a masked array."""
        gaps, rounded = np.isnan(floats), np.abs(floats) >= 2**53
        values = np.where(gaps | rounded, 0, floats).astype(kind)
        if rounded.any():  # read without the gaps, they keep their digits
            options = {"columns": [heading], "read_geometry": False, "fids": features[rounded]}
            *_, (values[rounded],) = self._call(self._pyogrio.raw.read, layer=name, **options)
        return np.ma.masked_array(values, gaps)

    def _time_zones(self, name: str, heading: str) -> np.ndarray:
        """In GDAL's code: 0 if unknown, and else 100 plus the quarters of an hour ahead of UTC."""
        options = {"columns": [heading], "read_geometry": False, "datetime_as_string": True}
        *_, (times,) = self._call(self._pyogrio.raw.read, layer=name, **options)
        offsets = (_UTC_OFFSET.search((time or "").replace("Z", "+00")) for time in times)
        return np.array(
            [
                100 + int(f"{at[1]}1") * (4 * int(at[2]) + int(at[3] or 0) // 15) if at else 0
                for at in offsets
            ]
        )


@dataclass(frozen=True, eq=False)
class Layer:
    """Features, with their columns and their geometry as well-known binary."""

    features: np.ndarray
    fields: dict[str, np.ndarray]
    """Whole numbers and flags are masked where they are NULL."""
    time_zones: dict[str, np.ndarray]
    """Of the columns of times, which NumPy keeps without them."""
    geometry: Any
    geometry_type: str | None
    crs: str | None

    def only(self, features: np.ndarray) -> "Layer":
        """The features with these numbers, in this order."""
        order = np.argsort(self.features)
        rows = order[np.searchsorted(self.features, features, sorter=order)]
        fields = {name: field[rows] for name, field in self.fields.items()}
        zones = {name: zone[rows] for name, zone in self.time_zones.items()}
        geometry = None if self.geometry is None else self.geometry[rows]
        return Layer(features, fields, zones, geometry, self.geometry_type, self.crs)

    def lines(self) -> tuple[list[list[np.ndarray]], bool]:
        """Per feature, its lines as [point, (x, y)]; and whether those are longitude and latitude.

        An area is given by its outline.
        """
        shapely = import_extra("shapely", "gis", "a layer's geometry")
        pyproj = import_extra("pyproj", "gis", "a layer's geometry")
        shapes = shapely.from_wkb(self.geometry, on_invalid="ignore")
        is_area = shapely.get_dimensions(shapes) == 2
        shapes[is_area] = shapely.boundary(shapes[is_area])
        parts, feature = shapely.get_parts(shapes, return_index=True)
        points, part = shapely.get_coordinates(parts, return_index=True)
        crs = pyproj.CRS(self.crs) if self.crs else None
        on_earth = bool(crs and crs.geodetic_crs)
        if crs and on_earth and not crs.is_geographic:
            # Within one datum, so that no grid of shifts is needed.
            to_degrees = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)
            points = np.column_stack(to_degrees.transform(*points.T))
        on_earth = on_earth and not (np.abs(points[np.isfinite(points[:, 1]), 1]) > 90).any()
        lines: list[list[np.ndarray]] = [[] for _ in shapes]
        ends = np.searchsorted(part, np.arange(1, len(parts)))
        for owner, line in zip(feature, np.split(points, ends), strict=False):
            if len(line) and np.isfinite(line).all():
                lines[owner].append(line)
        return lines, on_earth

    def kilometres(self) -> np.ndarray | None:
        """Per feature, the length of its lines on the ellipsoid: NaN if it has none."""
        if self.geometry is None or not any(
            kind in str(self.geometry_type) for kind in ("LineString", "Unknown")
        ):
            return None
        lines, on_earth = self.lines()
        earth = import_extra("pyproj", "gis", "a layer's geometry").Geod(ellps="WGS84")
        metres = [sum(earth.line_length(*line.T) for line in own) or np.nan for own in lines]
        return np.array(metres) / 1000 if on_earth else None

    def write(self, path: Path, name: str, added: Mapping[str, np.ndarray]) -> None:
        """Write a GeoPackage with more columns. One whose heading is taken gets `plan_` before it.

        NaN and `None` become NULL.
        """
        fields: dict[str, np.ndarray] = {}
        masks, zones = [], {}

        def unused(heading: str, prefix: str) -> str:
            while heading.lower() in map(str.lower, fields):
                heading = prefix + heading
            return heading

        for heading, field in self.fields.items():
            masks.append(np.ma.getmaskarray(field) if np.ma.is_masked(field) else None)
            field = np.ma.getdata(field)
            if field.dtype == object:
                field = np.array(list(map(_as_text, field)), object)
            fields[written := unused(heading, "_")] = field
            if heading in self.time_zones:
                zones[written] = self.time_zones[heading]
        for heading, field in added.items():
            fields[unused(heading, "plan_")] = field
            masks.append(None)
        pyogrio = import_extra("pyogrio", "gis", "a GeoPackage")
        with replacing(path) as draft, warnings.catch_warnings(action="ignore"):
            package = draft.with_name(f"{draft.name}.gpkg")
            try:
                pyogrio.raw.write(
                    os.fspath(package),
                    self.geometry,
                    list(fields.values()),
                    list(fields),
                    field_mask=masks,
                    gdal_tz_offsets=zones,
                    layer=name,
                    driver="GPKG",
                    geometry_type=self.geometry_type,
                    promote_to_multi=False,
                    crs=self.crs,
                    dataset_options={
                        "VERSION": "1.2"
                    },  # which every QGIS 3 opens without a warning
                    layer_options={"FID": unused("fid", "_"), "GEOMETRY_NAME": unused("geom", "_")},
                )
                draft.write_bytes(package.read_bytes())
            finally:
                package.unlink(missing_ok=True)


def _as_text(cell: Any) -> str | None:
    """A GeoPackage has no lists, times of day or, through pyogrio, bytes."""
    if isinstance(cell, np.ndarray):
        return json.dumps(cell.tolist(), ensure_ascii=False)
    return cell if cell is None else cell.hex() if isinstance(cell, bytes) else str(cell)
