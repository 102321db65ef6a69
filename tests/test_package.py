"""The layers, and what holds for the package as a whole."""

import ast
import graphlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import umccm

ROOT = Path(umccm.__file__).parent
# A module imports only from its own package, and from those after it here.
LAYERS = """__main__ cli experiments reporting datasets files loading prototypes
classifier fitting base sampler persistence decisions nearest committee encoding
evolution roles metrics parsing core""".split()  # noqa: SIM905


def imports():
    """Map each module to the names that it imports, at the top or in a function."""
    found = {}
    for path in ROOT.rglob("*.py"):
        name = ".".join(path.relative_to(ROOT.parent).with_suffix("").parts)
        found[name] = names = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {node.module, *(f"{node.module}.{a.name}" for a in node.names)}
    del found["umccm.__init__"]
    return found


def test_imports_point_down_the_layers():
    upward = [
        (module, name)
        for module, names in imports().items()
        for name in names
        if name.startswith("umccm.")
        and LAYERS.index(name.split(".")[1]) < LAYERS.index(module.split(".")[1])
    ]
    assert upward == []
    assert len([*graphlib.TopologicalSorter(imports()).static_order()]) > 50  # no cycle


def test_only_the_operators_import_deap():
    users = [
        module
        for module, names in imports().items()
        if any(name.partition(".")[0] == "deap" for name in names)
    ]
    assert sorted(users) == [
        "umccm.evolution.columns.trees",
        "umccm.evolution.operators",
    ]


def test_other_libraries_are_used_by_their_public_names():
    private = {name for names in imports().values() for name in names if "._" in name}
    assert private == {"sklearn.utils._safe_indexing"}  # documented as public


def test_the_paths_that_a_released_manual_shows_can_be_imported():
    paths = """classifier.UMCCMClassifier prototypes.UMCCMPrototypeClassifier
    sampler.UMCCMSampler loading.load_model reporting.evaluation.evaluate
    reporting.results.Evaluation encoding.TableEncoder datasets.training.read_table
    datasets.scoring.read_for_model datasets.bundled.load_vehicle metrics.g_mean
    evolution.operators.Operators experiments.comparison.compare
    experiments.results.Comparison experiments.scores.Score
    experiments.report.write_report experiments.partitions.read_partitions
    experiments.chc.CHCSampler experiments.chc.EUSSampler
    experiments.boosting.EUSBoostClassifier experiments.boosting.RUSBoostClassifier
    experiments.self_paced.SelfPacedClassifier"""
    for path in paths.split():
        module, _, name = f"umccm.{path}".rpartition(".")
        assert callable(pkgutil.resolve_name(f"{module}:{name}"))


def run(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | variables, text=True)


def test_importing_and_help_load_nothing_heavy():
    code = "import sys, umccm.cli; umccm.cli.main(['--help']); print(*sys.modules)"
    assert not {"numpy", "numba", "pandas", "sklearn"} & set(run(code).split())


@pytest.mark.parametrize(
    "model",
    [
        umccm.UMCCMClassifier(n_estimators=1),
        umccm.UMCCMPrototypeClassifier(max_iter=1),
    ],
)
def test_scoring_loads_nothing_that_only_training_needs(model, vehicle, tmp_path):
    saved, data, out = (str(tmp_path / name) for name in ("m", "new.csv", "out.csv"))
    model.fit(*vehicle).save(saved)
    vehicle[0].head(30).to_csv(data, index=False)
    code = f"""
import sys, sklearn.base
unavoidable = set(sys.modules)
import pandas, umccm.cli
umccm.load_model({saved!r}).predict(pandas.read_csv({data!r}))
assert umccm.cli.main(["predict", {saved!r}, {data!r}, "--out", {out!r}]) == 0
print(*set(sys.modules) - unavoidable)
"""
    unwanted = """deap imblearn jinja2 lightgbm matplotlib onnx pyarrow.parquet scipy
    scikit_posthocs sklearn tqdm umccm.evolution umccm.reporting xlsxwriter"""
    loaded = run(code).split()
    assert "umccm.persistence" in loaded
    assert [name for name in loaded if name.startswith((*unwanted.split(),))] == []


def test_only_the_frame_of_the_graph_imports_onnx():
    users = [module for module, names in imports().items() if "onnx" in names]
    assert users == ["umccm.persistence.onnx_file"]


def test_kernels_run_where_no_cache_can_be_written():
    code = """
import numba.core.caching, numpy
numba.core.caching.CacheImpl._locator_classes = []  # as when each finds no folder
from umccm.core.distances import squared_distances
print(squared_distances(numpy.ones((1, 3), "f4"), numpy.zeros((3, 1), "f4")))
"""
    assert run(code).strip() == "[[3.]]"


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="UMCCM"):
        _ = umccm.UMCCM


def test_a_fit_runs_with_the_compiler_turned_off():
    code = """
import numpy, umccm
X = numpy.arange(24.0)[:, None]
model = umccm.UMCCMClassifier(n_estimators=1, sampler=umccm.UMCCMSampler(max_iter=1))
print(model.fit(X, X[:, 0] > 18).predict([[0], [23]]))
"""
    assert run(code, NUMBA_DISABLE_JIT="1").strip() == "[False  True]"


def test_the_tables_of_an_evaluation_do_not_wait_for_matplotlib():
    code = "import sys, umccm.reporting.evaluation_tables; print(*sys.modules)"
    assert "matplotlib" not in run(code).split()
