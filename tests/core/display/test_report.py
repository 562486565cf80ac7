import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

import metricspace as ms
from metricspace.cli import main

MARKUP = ["<b>", "<script>document.title='hacked'</script>", '"><img src=x>', "a&amp;b"]


class Page(HTMLParser):
    """A page's tags, and the texts and images under each heading."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.sections, self._texts = [], [], {}, []
        self.sections[""] = self._texts
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "img":
            self._texts.append("IMAGE")

    def handle_data(self, text):
        if self.tags and self.tags[-1] == "h2":
            self._texts = self.sections[text] = []
        else:
            self._texts.append(text)


def report_of(folder):
    return Page(ms.report(folder).read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    (folder / "<i>.txt" if os.name == "posix" else folder / "i.txt").write_text("\n".join(MARKUP))
    dataset = {"name": "lines", "path": str(next(folder.glob("*.txt")))}
    config = {"dataset": dataset, "metric": "edit_distance", "algorithm": {"name": "brute_force", "k": 2}}
    ms.run(config, output=folder / "run")
    return folder / "run"


def test_a_page_is_self_contained_and_its_items_stay_text(words):
    page = report_of(words)
    assert list(page.sections)[1:] == [
        "Evaluations",
        "Distances",
        "Intrinsic dimension",
        "Hubs",
        "Outliers",
        "Example neighbours",
        "Config",
    ]
    assert page.sections["Evaluations"] == ["IMAGE", "IMAGE"]
    assert "name: edit_distance" in page.sections["Config"][0]
    assert set(MARKUP) <= set(page.sections["Example neighbours"])
    assert not {"b", "i", "script"} & set(page.tags)
    assert len(page.links) == 4
    assert all(link.startswith("data:image/svg+xml;base64,") for link in page.links)


@pytest.mark.skipif(not shutil.which("chromium"), reason="no Chromium")
def test_chromium_shows_the_items_as_text(words, tmp_path):
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    options = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        f"--user-data-dir={tmp_path}",
        *quiet,
        *as_root,
    ]
    command = ["chromium", *options, "--dump-dom", ms.report(words).as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout)
    assert "run: metricspace report" in page.sections[""]
    assert set(MARKUP) <= set(page.sections["Example neighbours"])


def test_the_hub_and_the_outlier_are_named(tmp_path):
    star = [[1, 0], [0, 1], [0, 0], [-1, 0], [0, -1], [40, 0]]
    ms.all_knn(star, 1).save(tmp_path / "graph")
    sections = report_of(tmp_path / "graph").sections
    assert sections["Hubs"][4:6] == ["2", "4"]
    assert sections["Outliers"][5:9] == ["5", "39", "0", "39"]
    ms.within(star, 1).save(tmp_path / "pairs")
    sections = report_of(tmp_path / "pairs").sections
    assert sections["Hubs"][4:6] == ["2", "4"]
    assert sections["Outliers"] == ["1 point is in no pair.", "Point", "5"]


def test_a_result_without_pairs_has_its_cost_alone(tmp_path):
    ms.within([0, 5], 1).save(tmp_path / "run")
    assert list(report_of(tmp_path / "run").sections) == ["", "Evaluations", "Config"]


@pytest.mark.parametrize(
    "algorithm", [{"name": "knn_sample", "k": 9}, {"name": "greedy_permutation", "size": 9}]
)
def test_a_sample_is_drawn_over_data_that_has_since_gone(tmp_path, algorithm):
    points = np.random.default_rng(0).random((100, 2))
    np.save(tmp_path / "points.npy", points)
    ms.run({"dataset": str(tmp_path / "points.npy"), "algorithm": algorithm}, output=tmp_path / "run")
    (tmp_path / "points.npy").unlink()
    assert report_of(tmp_path / "run").sections["The sample over the data"] == ["IMAGE"]
    np.testing.assert_array_equal(ms.load(tmp_path / "run").details["plane"]["places"], points)


def test_a_sweep_has_its_plot_and_embeds_no_other_file(tmp_path):
    folder = tmp_path / "sweep"
    dataset = {"name": "uniform", "n": 20, "dimension": 2}
    ms.run({"dataset": dataset, "algorithm": {"name": "brute_force", "k": {"each": [1, 2]}}}, output=folder)
    shutil.copy(folder / "plot.png", tmp_path / "private.png")
    manifest = json.loads((folder / "sweep.json").read_text())
    manifest["plots"] += ["../private.png", "table.csv"]
    (folder / "sweep.json").write_text(json.dumps(manifest))
    page = report_of(folder)
    assert page.sections["Evaluations per element"] == ["IMAGE"]
    assert page.sections["Cells"].count("brute_force") == 2


def test_the_command_replaces_its_own_page_alone(words, tmp_path, capsys):
    mine = tmp_path / "mine.html"
    mine.write_text("mine")
    assert [main(["report", str(words)]) for _ in range(2)] == [0, 0]
    assert main(["report", str(words), "-o", str(mine)]) == 1
    assert mine.read_text() == "mine"
    assert main(["report", str(tmp_path)]) == 1
    assert re.search(r"mine\.html exists.*\n.*is not a result", capsys.readouterr().err)


def test_a_damaged_log_gets_a_clear_error(words, tmp_path):
    folder = shutil.copytree(words, tmp_path / "copy")
    (folder / "log.jsonl").write_text("{")
    with pytest.raises(ms.InputError, match=r"copy is damaged"):
        ms.report(folder)


def test_the_export_command_goes_by_the_extension(words, tmp_path, capsys):
    for name, start in (("a.mtx", b"%%MatrixMarket"), ("a.graphml", b"<?xml"), ("a.PARQUET", b"PAR1")):
        assert main(["export", str(words), str(tmp_path / name)]) == 0
        assert (tmp_path / name).read_bytes().startswith(start)
    assert main(["export", str(words), str(tmp_path / "a.xlsx")]) == 1
    assert "must end in one of .parquet, .mtx, .graphml" in capsys.readouterr().err
