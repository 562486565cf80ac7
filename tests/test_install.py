"""The package works from outside the checkout, however it was installed."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import metricspace as ms

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.install


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel_from_sdist(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a clone")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel_from_sdist, git_url])
def test_an_installed_copy_runs_and_has_every_plugin(source, tmp_path):
    home = tmp_path / "environment"
    venv.create(home)
    python = home / "bin" / "python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        source(tmp_path),
        cwd=tmp_path,
    )
    # The dependencies come from this environment, behind the new copy.
    site = next(home.glob("lib/*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    code = (
        "import json, metricspace as ms, metricspace_plugins as plugins\n"
        "registry = ms.Registry()\n"
        "offers = registry.offers.items()\n"
        "found = {kind: [n for n in names if registry.find(kind, n)] for kind, names in offers}\n"
        "print(json.dumps([ms.__file__, plugins.__file__, found]))"
    )
    *files, found = json.loads(run(python, "-c", code, cwd=tmp_path))
    assert all(Path(file).is_relative_to(site) for file in files)
    assert found == {kind: list(names) for kind, names in ms.Registry().offers.items()}

    (tmp_path / "points.csv").write_text("x,y\n0,0\n3,4\n9,12\n")
    table = run(home / "bin" / "metricspace", "knn", "points.csv", "-k", "1", cwd=tmp_path)
    assert [float(line.split(",")[-1]) for line in table.splitlines()[1:]] == [5, 5, 10]
