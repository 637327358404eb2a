"""Reading and writing, beside the libraries that read clean files without any checks."""

from pathlib import Path

import meshio
import numpy as np
import pandas as pd
import pyarrow as pa
import SimpleITK
import tifffile
from pyarrow import csv

from qiskit_qtwin.io.cases import read_cases
from qiskit_qtwin.io.fe_results import read_fe_results
from qiskit_qtwin.io.tables import read_table, write_table
from qiskit_qtwin.io.volumes import open_volume
from tests.benchmarks.sweep.cases import case
from tests.benchmarks.sweep.maths import normal
from tests.benchmarks.sweep.scans import scan


def frame(rows, columns):
    return pd.DataFrame(normal(rows, columns), columns=[f"u{i}" for i in range(columns)])


def text_table(rows, columns, engine="c"):
    table = frame(rows, columns)
    write_table("table.csv", table.to_numpy(), list(table))
    return lambda: read_table("table.csv"), lambda: pd.read_csv("table.csv", engine=engine)


case("`read_table`, CSV of 9 columns, rows", 2, 100_000, 1_000_000, peer="pandas, C")(
    lambda rows: text_table(rows, 9)
)
case("`read_table`, the same", 2, 100_000, 1_000_000, peer="pandas, Arrow")(
    lambda rows: text_table(rows, 9, "pyarrow")
)
case("`read_table`, CSV of 100 rows, columns", 3, 10_000, 100_000, peer="pandas, C")(
    lambda columns: text_table(100, columns)
)


@case("`read_table`, a log with time stamps, rows", 2, 100_000, 1_000_000, peer="pandas, C")
def _(rows):
    times = pd.date_range("2024-03-01", periods=rows, freq="10ms", name="Time")
    frame(rows, 7).set_axis(times).to_csv("log.csv", sep=";", decimal=",", float_format="%.6f")
    return lambda: read_table("log.csv"), lambda: pd.read_csv("log.csv", sep=";", decimal=",")


@case("`read_table`, Parquet of 100 columns, rows", 2, 3000, 30_000, peer="pandas")
def _(rows):
    frame(rows, 100).to_parquet("table.parquet")
    return lambda: read_table("table.parquet"), lambda: pd.read_parquet("table.parquet")


@case("`read_table`, Excel of 9 columns, rows", 2, 1000, 10_000, peer="pandas, calamine")
def _(rows):
    frame(rows, 9).to_excel("table.xlsx", index=False)
    return lambda: read_table("table.xlsx"), lambda: pd.read_excel("table.xlsx", engine="calamine")


@case("`read_cases`, 7 and 1,017 columns, rows", 2, 1000, 10_000, peer="pandas")
def _(rows):
    for name, columns in (("x.csv", 7), ("y.csv", 1017)):
        write_table(name, normal(rows, columns), list(frame(1, columns)))
    return lambda: read_cases("x.csv", "y.csv"), lambda: [*map(pd.read_csv, ("x.csv", "y.csv"))]


@case("Writing CSV of 1,017 columns, rows", 1, 100, 1000, peer="Arrow")
def _(rows):
    values, names = normal(rows, 1017), list(frame(1, 1017))
    arrow = pa.Table.from_arrays(list(values.T), names)
    return (
        lambda: write_table("ours.csv", values, names),
        lambda: csv.write_csv(arrow, "stock.csv"),
    )


@case("`read_fe_results`, 10 VTU files, nodes", 10, 3000, 30_000, peer="meshio")
def _(nodes):
    lines, paths = np.c_[: nodes - 1, 1:nodes], [f"{number}.vtu" for number in range(10)]
    for path in paths:
        meshio.write(path, meshio.Mesh(normal(nodes, 3), {"line": lines}, {"U": normal(nodes, 3)}))
    return lambda: read_fe_results("."), lambda: [*map(meshio.read, paths)]


@case("`read_fe_results`, 10 Ansys listings, nodes", 10, 3000, 30_000)
def _(nodes):
    header = "PRINT U NODAL SOLUTION PER NODE\n NODE UX UY UZ"
    for number in range(10):
        rows = np.c_[1 : nodes + 1, normal(nodes, 3)]
        np.savetxt(Path(f"{number}.lis"), rows, "%8d%12.5E%12.5E%12.5E", header=header, comments="")
    return lambda: read_fe_results(".")


@case("`open_volume`, TIFF, side", 17, 200, 431, peer="tifffile")
def _(side):
    tifffile.imwrite("scan.tif", scan(side))
    return lambda: np.asarray(open_volume("scan.tif")), lambda: tifffile.imread("scan.tif")


@case("`open_volume`, gzip NRRD, side", 17, 111, 239, peer="SimpleITK")
def _(side):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(scan(side)), "scan.nrrd", True)
    return (
        lambda: np.asarray(open_volume("scan.nrrd")),
        lambda: SimpleITK.GetArrayFromImage(SimpleITK.ReadImage("scan.nrrd")),
    )
