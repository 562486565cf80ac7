import csv
import gzip
import io
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import metricspace as ms

CLEAN = "id,x,y\na,1.5,2\nb,1000.25,-3\nc,4,5.5\n"
POINTS = [[1.5, 2], [1000.25, -3], [4, 5.5]]

SAVED = {
    "clean": CLEAN,
    "byte-order mark, CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas, but not in the header": "id,x,y\na,1.5,2,\nb,1000.25,-3,\nc,4,5.5,\n",
    "decimal commas": "id;x;y\na;1,5;2\nb;1000,25;-3\nc;4;5,5\n",
    "decimal commas, no header": "a;1,5;2,0\nb;1000,25;-3,0\nc;4,0;5,5\n",
    "thousands points": "id;x;y\na;1,5;2\nb;1.000,25;-3\nc;4;5,5\n",
    "thousands commas": 'id,x,y\na,1.5,2\nb,"1,000.25",-3\nc,4,5.5\n',
    "thousands spaces, true minus": "id;x;y\na;1,5;2\nb;1\u00a0000,25;−3\nc;4;5,5\n",
    "title": "Survey of 2030, north\n\n" + CLEAN,
    "padded title": "Survey,,\nExported:,2030-01-31,\n,,\n" + CLEAN,
    "title over decimal commas": "Survey, north\nid;x;y\na;1,5;2\nb;1000,25;-3\nc;4;5,5\n",
    "comments": "# made by a script\n# for a test\n" + CLEAN,
    "header in a comment": "# " + CLEAN,
    "spreadsheet's hint": "sep=,\n" + CLEAN,
    "units": CLEAN.replace("y\n", "y\n,m,m\n"),
    "blank rows": CLEAN.replace("b,", "\n  \n,,\nb,") + ",,\n",
    "total": CLEAN + "Total,1005.75,4.5\n",
    "all quoted": '"id","x","y"\n"a","1.5","2"\n"b","1000.25","-3"\n"c","4","5.5"\n',
    "R's row names": '"x","y"\n"a",1.5,2\n"b",1000.25,-3\n"c",4,5.5\n',
    "notes over lines": 'id,x,y,note\na,1.5,2,"one;\ntwo"\nb,1000.25,-3,\nc,4,5.5,"5"" tall"\n',
    "labels": "id,x,y,label\na,1.5,2,0\nb,1000.25,-3,1\nc,4,5.5,0\n",
    "no header": CLEAN.partition("\n")[2],
}


@pytest.mark.parametrize("file", ["points.csv", "points.txt"])
@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it(read, form, file):
    data = read(SAVED[form], file)
    assert data.points.tolist() == POINTS
    assert data.ids.to_pylist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("contents", "points"),
    [
        ("  1.5   2\n1000.25\t-3 \n\n4 5.5", POINTS),
        ("# x y\n1.5 2\n1000.25 -3\n# a remark\n4 5.5\n", POINTS),
        ("My survey\nid x y\na 1.5 2\nb 1000.25 -3\nc 4 5.5\n", POINTS),
        ("1,5 2,0\n1000,25 -3,0\n4,0 5,5\n", POINTS),
        ("0\n1\n4\n", [[0], [1], [4]]),
        ("1,2,3\n4,5,6\n7,8,9\n", [[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
        (",0,1\n0,1.5,2\n1,1000.25,-3\n2,4,5.5\n", POINTS),
        ("x;y\n1,234;2\n3;4\n", [[1.234, 2], [3, 4]]),
        ("x;y\n1.234;2,5\n3;4\n", [[1234, 2.5], [3, 4]]),
        ("x;y\n1.234;2\n3;4\n", [[1.234, 2], [3, 4]]),
        ("colour,r,g\n#102030,16,32\n#ff0000,255,0\n", [[16, 32], [255, 0]]),
        ("#102030,16,32\n#ff0000,255,0\n", [[16, 32], [255, 0]]),
        ("id,x,y\n#1 Pizza,16,32\n#2,255,0\n#100,1,2\n", [[16, 32], [255, 0], [1, 2]]),
        ("name,x\nTotal,1\nb,2\nTotal,7\n", [[1], [2], [7]]),
        ("Letter,1,2,3,4,5,6,7,8\nT,2,8,3,5,1,8,13,0\n", [[2, 8, 3, 5, 1, 8, 13, 0]]),
        ("x,y\n1,2\n", [[1, 2]]),
        ("x,,z\n1,2,4\n4,5,7\n", [[1, 2, 4], [4, 5, 7]]),
        ("x y\n1 2\n# remark\n3 5\n", [[1, 2], [3, 5]]),
    ],
)
def test_other_layouts(read, contents, points):
    assert read(contents, "points.dat").points.tolist() == points


ROWS = "".join(f"{row % 3},{row}.5,{row}.25\n" for row in range(10))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "is empty"),
        ("\n\n", "no rows"),
        ("id,x,y\n", "line 1: there are no rows under this header"),
        ("x,y\n1,2\n\n3\n4,5\n", "line 4: this row has 1 cell, but the table starts with 2 columns"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: this row has 3 cells"),
        ("x,y\n1\n3,4\n6,7\n", "line 2"),
        ("x,y\n1,2,3\n3,4\n6,7\n", "line 2"),
        ("1\n3,4\n6,7\n", "line 2: .* starts with 1 column"),
        ("1,2,3\n3,4\n6,7\n", "line 2: .* starts with 3 columns"),
        ("1,5 2,0\n3,5 4,0\n", "column 2 has text"),
        ("x,y\nabc,def\n1,2\n3,4\n", "line 2: column x has 'abc'"),
        ("id,x,y\na,NA,NA\nb,1,2\nc,3,4\n", "line 2: column x has 'NA'"),
        ("x,y\nNA,NA\n1,2\n3,4\n", "line 2: column x has 'NA'"),
        ("NA,NA\n1,2\n3,4\n", "line 1: column 1 has 'NA'"),
        ('x,y,note\n1,2,"a\nb"\n3,nan,c\n', "line 4: column y has 'nan', which is not a finite number"),
        ("x,y\n1,2\n3,\n", "line 3: column y is empty"),
        ("x,price\n1,$2\n3,$4\n", "line 2: column price has '\\$2'"),
        ('x,y,note\n1,2,"open\n3,4,b\n5,6,c\n', "line 2: a quotation mark"),
        ('x,y\n"1,234",2\n3,4\n', "line 2: column x has '1,234'.*option decimal"),
        ("x;y\n1.234;2.5\n3,5;4\n", "line 2: column x has '1.234'.*option decimal"),
        ("x\n1,5\n2,5\n3,5\n", "line 1: .*option skip"),
        ("country,area,2030\nA,1,2\nB,3,4\n", "line 1: this may be a header or a point"),
        ("0,1\n0.5,0.25\n0.75,0.5\n", "may be a header or a point"),
        ("sample,400,410\na,0.5,0.25\nb,0.75,0.5\n", "may be a header or a point"),
        ("Alice\nBob\n", "may be a header or a point"),
        (ROWS, "column 1 has whole numbers beside fractions.*--ignore 1"),
        ("customer,x,y\n101,0.5,1\n102,0.1,2\n107,0.2,1\n", "column customer counts upwards"),
        ("zip,x\n02139,1\n10001,2\n", "column zip has leading zeros"),
        ("x,date,y\n1,43832,2\n3,43894,4\n", "column date is named like a date"),
        ("name,city\nAda,Rome\nBob,Oslo\n", "say which of the columns name, city"),
        ("1 2\n3 4\n", "dataset whitespace"),
        (b"PK\x03\x04\xff", "workbook"),
        (b"name,x\nn\xe9,1\n", "line 2: the byte 0xE9 .* option encoding"),
        ("x,y\n1,2\n".encode("utf-16-le"), "line 1: .*option encoding"),
    ],
)
def test_faults_and_doubts_are_named(read, contents, message):
    with pytest.raises(ms.InputError, match=message):
        read(contents)


@pytest.mark.parametrize(
    ("header", "row", "options", "message"),
    [
        ("x,y,serial", "{v},{v},{n}", {}, "serial counts upwards"),
        ("name,x,account,y", "p{n},{v},{n},{v}", {}, "account counts upwards"),
        ("id,serial,x", "p{n},{n},{v}", {"id": "id"}, "serial counts upwards"),
        ("X,a1,a2", "{n},{v},{v}", {}, "X counts upwards"),
        ("serial,x,y,outcome", "{n},{v},{v},0", {"ignore": "outcome"}, "serial counts upwards"),
        ("age,customerid", "30,{code}", {}, "customerid has distinct whole numbers"),
        ("station,NO,O3", "s{n},{v},{v}", {}, "NO is named like an id"),
        ("x,conc", "{v},<0.{n}", {}, "line 2: column conc has '<0.1'"),
        ("lng,lat", "{v},{v}", {"metric": "haversine", "columns": "lng,lat"}, "columns lat, lng"),
    ],
)
def test_no_doubtful_column_is_used_or_dropped_in_silence(read, header, row, options, message):
    rows = [row.format(n=n, v=n % 3 + 0.5, code=9000 + n * 7 % 23) for n in range(1, 21)]
    with pytest.raises(ms.InputError, match=message):
        read("\n".join([header, *rows]), **options)


def test_the_counters_of_a_frame_that_was_saved_twice_are_left_out(read):
    rows = [f"{n},{n},{n},{n}.5,1" for n in range(20)]
    assert read("\n".join([",Unnamed: 0.1,Unnamed: 0,x,y", *rows])).points.shape == (20, 2)


@pytest.mark.parametrize(
    ("contents", "options", "points"),
    [
        (CLEAN, {"columns": ["Y", "x"]}, [row[::-1] for row in POINTS]),
        (CLEAN, {"columns": "2-"}, POINTS),
        (CLEAN, {"ignore": 3}, [row[:1] for row in POINTS]),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}, POINTS),
        (ROWS, {"ignore": 1}, [[row + 0.5, row + 0.25] for row in range(10)]),
        ('x,y\n"1,234",2\n3,4\n', {"decimal": "."}, [[1234, 2], [3, 4]]),
        ('x,y\n"1,234",2\n3,4\n', {"decimal": ","}, [[1.234, 2], [3, 4]]),
        ("0,1\n0.5,0.25\n", {"header": True}, [[0.5, 0.25]]),
        ("0,1\n0.5,0.25\n", {"header": False}, [[0, 1], [0.5, 0.25]]),
        ("x\n1,5\n2,5\n", {"delimiter": ";"}, [[1.5], [2.5]]),
        ("junk\n1,5\n2,5\n", {"skip": 1}, [[1, 5], [2, 5]]),
        ("Longitude,height,Latitude\n10,3,60\n11,4,61\n", {"metric": "haversine"}, [[60, 10], [61, 11]]),
    ],
)
def test_options_settle_doubts(read, contents, options, points):
    assert read(contents, **options).points.tolist() == points


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["xx"]}, "no column 'xx'; did you mean 'x'"),
        ({"columns": "2-9"}, "the columns are 1 to 3"),
        ({"columns": "x,2"}, "a column twice"),
        ({"columns": "id,x"}, "line 2: column id has 'a'"),
        ({"metric": "haversine"}, "latitude and longitude"),
        ({"encoding": "klingon"}, "not a known text encoding"),
    ],
)
def test_wrong_options(read, options, message):
    with pytest.raises(ms.MetricSpaceError, match=message):
        read(CLEAN, **options)


def test_text_stays_text(read):
    cells = ["NA", "007", "1e5", "=1+1", "<b>"]
    contents = "id,x\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(cells))
    assert read(contents).ids.to_pylist() == cells
    assert read(contents, columns="id").points == cells
    assert read("code\n007\n12\n", metric="edit_distance").points == ["007", "12"]


def test_it_says_what_it_read(read):
    summary = read("Title\nid;x;y;label;note\na;1,5;2;0;u\nb;2;3;1;v\n").summary
    assert summary.endswith(
        "2 points from the numbers in columns x, y; ids from column id; not used: columns label, note; "
        "skipped 1 line at the top; decimal commas"
    )


def test_a_large_gzipped_table_is_exact_and_a_late_fault_has_its_line(read):
    points = np.random.default_rng(0).normal(size=(60_000, 2))
    contents = "x,y\n" + "".join(f"{x!r},{y!r}\n" for x, y in points.tolist())
    assert np.array_equal(read(gzip.compress(contents.encode(), 1), "points.CSV.gz").points, points)
    with pytest.raises(ms.InputError, match="line 60002: column y has 'oops'"):
        read(contents + "1,oops\n2,3\n")


CELLS = st.text(st.sampled_from('ab1 ,;"\n\t|=é#'), max_size=6)
IDS = CELLS.filter(lambda cell: not re.match(r"\s*#[\s#]", cell))  # which would start a comment


@example([("\n#", 0.0, "")], ",")
@example([("", 0.0, ";"), ("", 0.0, ";\n;1")], ",")
@given(st.lists(st.tuples(IDS, st.floats(-1e9, 1e9), CELLS), min_size=1), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_comes_back(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("id", "x", "note"), *rows])
    dataset = ms.Registry().create("dataset", {"name": "csv", "path": "any.csv", "columns": "x"})
    data = dataset.parse(text.getvalue().encode(), None)
    assert data.points[:, 0].tolist() == [row[1] for row in rows]
    assert data.ids.to_pylist() == [row[0] for row in rows]
    assert data.columns["note"].to_pylist() == [row[2] for row in rows]


def test_parquet(read, tmp_path):
    def written(**columns):
        pyarrow.parquet.write_table(pa.table(columns), tmp_path / "points.parquet")
        return read(None, "points.parquet")

    data = written(id=[7, 8], zip=["007", "010"], x=[1.5, 2.5], y=[1, 2])
    assert (data.points.tolist(), data.ids.to_pylist()) == ([[1.5, 1], [2.5, 2]], ["7", "8"])
    assert written(name=["a", "b"], size=[1, 2], vector=[[1.0, 2], [3, 4]]).points.tolist() == [
        [1, 2],
        [3, 4],
    ]
    assert written(word=["007", "cat"]).points == ["007", "cat"]
    with pytest.raises(ms.InputError, match="row 1: column y is empty"):
        written(x=[1.5, 2.5], y=[1, None])
    with pytest.raises(ms.InputError, match="not a whole Parquet file"):
        read(b"PAR1", "points.parquet")
