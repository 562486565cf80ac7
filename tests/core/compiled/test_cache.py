import subprocess
import sys

RUN = """
import logging
import numpy as np
import metricspace as ms

logging.basicConfig()
logging.getLogger("metricspace.compiling").setLevel("DEBUG")
"""

JOBS = """
points = np.random.default_rng(0).random((300, 3))
ms.all_knn(points, 3)
ms.all_knn(points, 3, metric=lambda a, b: abs(a - b).sum())
ms.all_knn(["cat", "cart", "dog"], 1, metric="edit_distance")
"""


def run(code, folder):
    return subprocess.run(
        [sys.executable, "-B", "-c", RUN + code], cwd=folder, capture_output=True, text=True, check=True
    )


def test_a_second_process_compiles_nothing(tmp_path):
    run(JOBS, tmp_path)
    assert run(JOBS, tmp_path).stderr == ""


def test_a_changed_callee_or_constant_in_another_file_is_not_served_stale(tmp_path):
    (tmp_path / "caller.py").write_text(
        "import callee\nfrom metricspace import compiled\nfrom sizes import SIZE\n\n"
        "@compiled.jit\ndef outer():\n    return callee.inner() + SIZE\n"
    )
    outcomes = []
    for inner, size in [(1, 10), (1, 10), (2, 10), (2, 20)]:
        (tmp_path / "sizes.py").write_text(f"SIZE = {size}\n")
        (tmp_path / "callee.py").write_text(
            f"from metricspace import compiled\n\n@compiled.inline\ndef inner():\n    return {inner}\n"
        )
        done = run("import caller; print(caller.outer())", tmp_path)
        outcomes.append((int(done.stdout), "compiling outer" in done.stderr))
    assert outcomes == [(11, True), (11, False), (12, True), (22, True)]
