import sys

import pytest

import metricspace as ms
from metricspace.registry import installed

PLUGIN = """
import metricspace as ms

class Gap(ms.Metric):
    def distance(self, a, b):
        return abs(a - b)

@ms.hookimpl
def {hook}():
    return {offers}
"""


class SetDifference(ms.Metric):
    weight: ms.Count = 1

    def distance(self, a, b):
        return self.weight * len(a ^ b)


def offering(**metrics):
    class Offering:
        @ms.hookimpl
        def metricspace_metrics(self):
            return metrics

    return Offering()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays out a distribution with an entry point, as an installer does."""
    names = []

    def install(name, source=None, hook="metricspace_metrics", offers="{'gap': Gap}"):
        (tmp_path / f"{name}.py").write_text(source or PLUGIN.format(hook=hook, offers=offers))
        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[metricspace]\nplugin = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        names.append(name)

    installed()  # so that the shared registry never sees these
    yield install
    for name in names:
        sys.modules.pop(name, None)


def nearest(metric, registry):
    return ms.all_knn(
        [0, 1, 5], 1, metric=metric, algorithm="brute_force", registry=registry
    ).indices.tolist()


@pytest.mark.parametrize(
    ("flaw", "why"),
    [
        ({"source": "import absent_library"}, "absent_library"),
        ({"source": "def ("}, "SyntaxError"),
        ({"source": "raise SystemExit(3)"}, "SystemExit"),
        ({"offers": "1 / 0"}, "ZeroDivisionError"),
        ({"offers": "[Gap]"}, "mapping"),
        ({"offers": "None"}, "offers nothing"),
        ({"offers": "{7: Gap}"}, "mapping"),
        ({"hook": "metricspace_metric"}, "did you mean 'metricspace_metrics'"),
        ({"hook": "metrics"}, "unknown hook 'metrics'"),
        ({"source": "def metricspace_metrics(): return {}"}, "hookimpl"),
    ],
    ids=str,
)
def test_a_broken_plugin_is_named_and_stops_nothing_else(install, flaw, why):
    install("a_flawed", **flaw)
    install("z_sound", offers="{'sound': Gap}")
    registry = ms.Registry()
    ((provider, reason),) = registry.broken.items()
    assert "a_flawed" in provider
    assert why in reason
    assert nearest("sound", registry) == nearest("euclidean", registry) == [[1], [0], [1]]
    with pytest.raises(ms.ConfigError, match=r"unknown metric 'gap'.*a_flawed.*is broken"):
        nearest("gap", registry)


@pytest.mark.parametrize("name", ["gap", "euclidean"])
def test_a_clash_names_both_providers_and_spares_other_names(install, name):
    install("first")
    install("second", offers=f"{{{name!r}: Gap}}")
    registry = ms.Registry()
    with pytest.raises(ms.PluginError, match="provided by both") as error:
        nearest(name, registry)
    assert "second" in str(error.value)
    assert ("first" if name == "gap" else "metricspace-knn") in str(error.value)
    assert nearest("manhattan", registry) == [[1], [0], [1]]


def test_a_plugin_in_a_running_program_stays_in_its_own_registry():
    registry, sets = ms.Registry(offering(set_difference=SetDifference)), [{1}, {1, 2}, {7, 8, 9}]
    metric = {"name": "set_difference", "weight": 2}
    graph = ms.all_knn(sets, 1, metric=metric, algorithm="brute_force", registry=registry)
    assert graph.distances.tolist() == [[2], [2], [8]]
    for other in (None, ms.Registry()):
        with pytest.raises(ms.ConfigError, match="unknown metric 'set_difference'"):
            ms.all_knn(sets, 1, metric=metric, registry=other)


def test_a_misspelt_hook_in_a_running_program_is_refused():
    class Misspelt:
        @ms.hookimpl
        def metricspace_dataset(self):
            return {}

    with pytest.raises(ms.PluginError, match=r"Misspelt.*did you mean 'metricspace_datasets'"):
        ms.Registry(Misspelt())


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("absent_module:Gap", "cannot be loaded: ModuleNotFoundError"),
        (abs, "not a subclass of metricspace.Metric"),
        (ms.Metric, "does not define distance"),
    ],
)
def test_a_bad_offer_fails_only_when_it_is_used(target, message):
    registry = ms.Registry(offering(bad=target, good=SetDifference))
    assert registry.find("metric", "good") is SetDifference
    with pytest.raises(ms.PluginError, match=f"'bad' of Offering .*{message}"):
        registry.find("metric", "bad")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("euclidian", "did you mean 'euclidean'"),
        ({"name": "haversine", "sphere_radios": 1}, "did you mean 'sphere_radius'"),
        ({"name": "minkowski", "p": True}, "p=True should be a number"),
        ({"name": "quadratic_form"}, "'matrix' is missing"),
        ({"p": 3}, "give a name"),
    ],
)
def test_a_bad_spec_is_explained(spec, message):
    with pytest.raises(ms.ConfigError, match=message):
        installed().create("metric", spec)


def test_every_installed_name_loads_and_has_help():
    for kind, offers in installed().offers.items():
        for name in offers:
            assert installed().find(kind, name).__doc__, name
