"""The kinds of cell in a mesh, under meshio's names, and their numbers in VTK.

A name is a shape, followed by the number of nodes unless these are only its corners: ``tetra``,
``tetra10``. Nodes are in VTK's order, so the corners come first.
"""

from string import digits

# From vtkCellType.h.
_FIXED_SIZE = {
    "vertex": 1,
    "line": 3,
    "triangle": 5,
    "pixel": 8,
    "quad": 9,
    "tetra": 10,
    "voxel": 11,
    "hexahedron": 12,
    "wedge": 13,
    "pyramid": 14,
    "penta_prism": 15,
    "hexa_prism": 16,
    "line3": 21,
    "triangle6": 22,
    "quad8": 23,
    "tetra10": 24,
    "hexahedron20": 25,
    "wedge15": 26,
    "pyramid13": 27,
    "quad9": 28,
    "hexahedron27": 29,
    "quad6": 30,
    "wedge12": 31,
    "wedge18": 32,
    "hexahedron24": 33,
    "triangle7": 34,
    "line4": 35,
    "pyramid19": 37,
}
_SHAPES_OF_ANY_ORDER = ("line", "triangle", "quad", "tetra", "hexahedron", "wedge", "pyramid")
_ANY_SIZE = {
    "poly_vertex": 2,
    "poly_line": 4,
    "strip": 6,
    "polygon": 7,
    "quadratic_polygon": 36,
    "convex_point_set": 41,
    **{f"lagrange_{shape}": 68 + n for n, shape in enumerate(_SHAPES_OF_ANY_ORDER)},
    **{f"bezier_{shape}": 75 + n for n, shape in enumerate(_SHAPES_OF_ANY_ORDER)},
}
_POLYHEDRON = 42
_NAMES = {number: name for name, number in (_FIXED_SIZE | _ANY_SIZE).items()}

# Paths over the corners that trace every edge of a shape.
OUTLINES = {
    "line": [0, 1],
    "triangle": [0, 1, 2, 0],
    "pixel": [0, 1, 3, 2, 0],
    "quad": [0, 1, 2, 3, 0],
    "tetra": [0, 1, 2, 0, 3, 1, 2, 3],
    "pyramid": [0, 1, 2, 3, 0, 4, 1, 2, 4, 3],
    "wedge": [0, 1, 2, 0, 3, 4, 1, 2, 5, 4, 3, 5],
    "voxel": [0, 1, 3, 2, 0, 4, 5, 1, 3, 7, 5, 4, 6, 7, 6, 2],
    "hexahedron": [0, 1, 2, 3, 0, 4, 5, 1, 2, 6, 5, 4, 7, 6, 7, 3],
}


def shape_of(kind: str) -> str:
    """Return the shape of a kind of cell whatever its order, such as tetra for tetra10."""
    shape = kind.rstrip(digits).lower().removeprefix("vtk_")
    shape = shape.removeprefix("lagrange_").removeprefix("bezier_")
    return {"curve": "line", "quadrilateral": "quad", "tetrahedron": "tetra"}.get(shape, shape)


def corner_count(kind: str) -> int | None:
    """Return how many of a cell's nodes are corners, or None for a shape of any size."""
    outline = OUTLINES.get(shape_of(kind))
    return None if outline is None else max(outline) + 1


def kind_of_vtk_cell(number: int, nodes: int) -> str | None:
    """Return the name of a VTK cell type, or None for an empty or unknown one.

    A polyhedron becomes the hull of its nodes, since a mesh holds no faces.
    """
    name = "convex_point_set" if number == _POLYHEDRON else _NAMES.get(number)
    return f"{name}{nodes}" if name in _ANY_SIZE else name


def vtk_number(kind: str) -> int | None:
    """Return the VTK cell type of a kind of cell, or None if VTK has none."""
    return _FIXED_SIZE.get(kind) or _ANY_SIZE.get(kind.rstrip(digits))
