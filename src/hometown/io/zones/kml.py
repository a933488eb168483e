"""Reads the polygons of a KML file. No link, entity or style is followed, so it opens nothing else."""

import re
from itertools import chain
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np
import shapely

from hometown.core.errors import InputError
from hometown.io.tables.text import File
from hometown.io.zones.layer import DEGREES, BoundaryLayer, Wanted, polygon_of


def read_kml(file: File, wanted: Wanted) -> BoundaryLayer:
    """Each placemark that has a polygon, with its `name`, its `folder` and its extended data."""
    wanted.among([file.name])
    root = _parsed(file)
    folders = {
        mark: folder.findtext("name")
        for folder in root.iter("Folder")
        for mark in folder.findall("Placemark")
    }
    marks = [mark for mark in root.iter("Placemark") if mark.find(".//Polygon") is not None]
    if not marks and root.find(".//NetworkLink") is not None:
        raise InputError(
            f"{file.name}: it only links to its zones, and links are not followed. Save the zones themselves."
        )
    try:
        shapes = [
            shapely.multipolygons(np.array([*map(_polygon, mark.iter("Polygon"))], object)) for mark in marks
        ]
    except (ValueError, IndexError, shapely.errors.GEOSException) as error:
        raise InputError(f"{file.name}: a coordinate is not a longitude and a latitude.") from error
    rows = [_properties(mark) | {"folder": folders.get(mark)} for mark in marks]
    columns = {
        name: np.fromiter((row.get(name) for row in rows), object) for name in dict.fromkeys(chain(*rows))
    }
    return BoundaryLayer(
        np.array(shapes, object), {name: values for name, values in columns.items() if any(values)}, DEGREES
    )


def _parsed(file: File) -> Element:
    """Without namespaces, whose prefixes some programs leave undeclared."""

    def refuse(*_: Any) -> None:
        raise InputError(
            f"{file.name}: it has a DOCTYPE, which could name other files. KML needs none: delete it."
        )

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: builder.start(tag.rpartition(":")[2], attributes)
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse
    try:
        parser.Parse(b"".join(file.pieces()).lstrip(), True)
    except InputError:
        raise
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise InputError(
            f"{file.name}: not a readable KML file ({error}). Save it again, as UTF-8."
        ) from error
    return builder.close()


def _polygon(polygon: Element) -> Any:
    texts = (
        ring.text or ""
        for side in ("outer", "inner")
        for ring in polygon.iterfind(f"{side}BoundaryIs//coordinates")
    )
    rings = [
        [[*map(float, point.split(",")[:2])] for point in re.sub(r"\s*,\s*", ",", text).split()]
        for text in texts
    ]
    return polygon_of(rings)


def _properties(mark: Element) -> dict[str, str | None]:
    data = {one.get("name", ""): one.findtext("value") for one in mark.iter("Data")}
    data |= {one.get("name", ""): one.text for one in mark.iter("SimpleData")}
    return ({"name": name} if (name := mark.findtext("name")) else {}) | data
