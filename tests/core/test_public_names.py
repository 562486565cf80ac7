"""Each public name is in docs/api.md, has a docstring, and has a type that a user's mypy sees."""

import inspect
import re
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import metricspace as ms
import metricspace.sklearn

NAMES = [
    *ms.__all__,
    *(f"compiled.{name}" for name in ms.compiled.__all__),
    *(f"sklearn.{name}" for name in metricspace.sklearn.__all__),
]


def test_the_page_lists_the_public_names_and_no_others():
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
    first_cells = "".join(re.findall(r"^\|([^|]*)\|", page, re.MULTILINE))
    assert set(re.findall(r"`([\w.]+)[^`]*`", first_cells)) == set(NAMES)


def test_each_name_and_method_has_a_docstring():
    missing = []
    for name in NAMES:
        value = attrgetter(name)(ms)
        # Dataclasses and named tuples make one up from their fields.
        if not value.__doc__ or value.__doc__.startswith(f"{name.rpartition('.')[2]}("):
            missing.append(name)
        for key, member in vars(value).items() if inspect.isclass(value) else ():
            public = key[0] != "_" and (inspect.isroutine(member) or isinstance(member, property))
            if public and not inspect.getdoc(getattr(value, key)):
                missing.append(f"{name}.{key}")
    assert not missing


def test_mypy_sees_the_types_from_outside(tmp_path):
    expected = {
        "ms.all_knn([0, 1], 1)": "Graph",
        "ms.all_knn([0, 1], 1).distances": "ndarray",
        "ms.Index([0]).within([1], 1).cost.evaluations": "int",
        "ms.knn_sample([0, 1], k=2)": "Sample",
        "ms.sklearn.KNeighborsTransformer().fit([0])": "KNeighborsTransformer",
    }
    revealed = [f"ms.{name}" for name in NAMES] + list(expected)
    program = [
        "import metricspace as ms, metricspace.sklearn",
        *(f"reveal_type({each})" for each in revealed),
    ]
    (tmp_path / "user.py").write_text("\n".join([*program, "ms.all_knn([0, 1], worker=2)"]))
    # Reading these libraries would take most of the time.
    skipped = "numba.*,llvmlite.*,matplotlib.*,pyarrow.*,dask.*,distributed.*,polars.*,ruamel.*"
    settings = f"[mypy]\n[mypy-{skipped}]\nfollow_imports = skip\nfollow_imports_for_stubs = True\n"
    (tmp_path / "mypy.ini").write_text(settings)
    said = subprocess.run(
        [sys.executable, "-m", "mypy", "user.py"], cwd=tmp_path, capture_output=True, text=True
    )
    errors = re.findall(r"\d: error: (.*)", said.stdout)
    assert len(errors) == 1, errors
    assert 'Unexpected keyword argument "worker"' in errors[0]
    types = dict(zip(revealed, re.findall(r'Revealed type is "(.*)"', said.stdout), strict=True))
    # Only numba can give a type to a record or an intrinsic of compiled code.
    assert not [name for name, kind in types.items() if kind == "Any" and "compiled." not in name]
    for expression, kind in expected.items():
        assert types[expression].partition("[")[0].endswith(kind)
