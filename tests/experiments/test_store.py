import dataclasses
import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import matthews_corrcoef, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import umccm
from umccm.experiments import fingerprint
from umccm.experiments.fingerprint import Fingerprinter
from umccm.experiments.report import write_report
from umccm.experiments.results import Comparison

SAMPLER = """
    from steps import STEP

    class Thin:
        def fit_resample(self, X, y):
            return X[::STEP], y[::STEP]
"""


@pytest.fixture
def run(tmp_path, make_data):
    options = {"learner": "tree", "cv": 2, "verbose": False, "report": False}
    data, out = {"d": make_data()}, tmp_path / "out"
    return partial(umccm.compare, datasets=data, methods=["rus"], out=out, **options)


def keys(result):
    return {each["key"] for each in result.run["results"]}


def test_saved_folds_are_reused_when_methods_and_data_sets_are_added(run, make_data):
    first = run().scores
    data = {"new": make_data(1), "d": make_data()}
    scores = run(datasets=data, methods=["smote", "rus"]).scores
    # The seconds could not be equal if the folds had been run again.
    pd.testing.assert_frame_equal(scores[-2:].reset_index(drop=True), first)


def test_whatever_can_change_a_score_changes_the_key(run, make_data):
    X, y = make_data()
    nudged = X.copy()
    nudged[3, 2] += 1e-9
    changes = [
        {},
        {"datasets": {"d": (nudged, y)}},
        {"datasets": {"d": (X, np.roll(y, 1))}},
        {"datasets": {"d": (pd.DataFrame(X).astype({0: "category"}), y)}},
        {"datasets": {"d": (pd.DataFrame(X), y)}},
        {"cv": 3},
        {"noise": 0.2},
        {"pos_label": 0},
        {"random_state": 1},
        {"groups": np.arange(150) // 2},
        {"methods": ["ros"]},
        {"learner": DecisionTreeClassifier(max_depth=2)},
        {"learner": FrozenEstimator(DecisionTreeClassifier().fit(X, y))},
        {"learner": FrozenEstimator(DecisionTreeClassifier().fit(-X, y))},
    ]
    found = [key for change in changes for key in keys(run(**change))]
    assert len(set(found)) == len(found)


def test_another_keep_gives_fresh_scores_in_a_used_folder(run, tmp_path):
    row = np.arange(200)
    table = {"id": row, "x": np.random.default_rng(0).random(200), "y": row >= 150}
    pd.DataFrame(table).to_csv(tmp_path / "cases.csv", index=False)
    X, y = umccm.datasets.read_table(tmp_path / "cases.csv", keep=["id"])
    forgetful = X.copy()
    forgetful.attrs = {}  # The same values, in which `id` is now an identifier.
    kept = run(datasets={"d": (X, y)})
    with pytest.warns(UserWarning, match="'id'"):
        ignored = run(datasets={"d": (forgetful, y)})
    assert ignored.table().loc["d", "rus"] < 0.7 < 0.95 < kept.table().loc["d", "rus"]
    assert keys(run(datasets={"d": (X.copy(), y)})) == keys(kept)


def test_a_library_upgrade_changes_the_keys_of_its_own_methods_only(run, monkeypatch):
    before = [keys(run(methods=[name])) for name in ("rus", "none")]
    real = fingerprint.metadata.version
    monkeypatch.setattr(
        fingerprint.metadata,
        "version",
        lambda name: "99" if name == "imbalanced-learn" else real(name),
    )
    assert not keys(run(methods=["rus"])) & before[0]
    assert keys(run(methods=["none"])) == before[1]


def test_editing_a_method_or_what_it_imports_changes_its_key(run, write_module):
    found = []
    for step, source in [
        (2, SAMPLER),
        (2, SAMPLER),
        (3, SAMPLER),
        (3, SAMPLER.replace("::", "1::")),
    ]:
        write_module("steps", f"STEP = {step}")
        write_module("thin", source)
        found.append(frozenset(keys(run(methods=["thin:Thin"]))))
    assert found[0] == found[1]
    assert len(set(found)) == 3


def test_a_method_without_a_file_is_keyed_by_its_code_and_the_values_it_uses(run):
    def as_in_a_notebook(step, start=0):
        cell = {"__name__": "notebook", "OPTIONS": {"step": step}}
        exec(
            "class Thin:\n"
            "    def fit_resample(self, X, y):\n"
            f"        return X[{start}::OPTIONS['step']], y[{start}::OPTIONS['step']]",
            cell,
        )
        return frozenset(keys(run(methods=[cell["Thin"]()])))

    found = [
        as_in_a_notebook(2),
        as_in_a_notebook(2),
        as_in_a_notebook(3),
        as_in_a_notebook(2, 1),
    ]
    assert found[0] == found[1]
    assert len(set(found)) == 3


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("evolution/operators.py", {"umccm-sampler"}),
        ("encoding/curves.py", {"umccm-sampler", "rus", "tuned-threshold"}),
        ("experiments/comparison.py", set()),
    ],
)
def test_an_edit_to_umccm_changes_only_the_keys_that_it_can_affect(
    run, monkeypatch, edited, stale
):
    def key_of_each():
        cv = [(range(100), range(100, 150))]
        result = run(methods=["umccm-sampler", "rus", "tuned-threshold"], cv=cv)
        return {each["method"]: each["key"] for each in result.run["results"]}

    before, read = key_of_each(), Path.read_bytes
    target = Path(umccm.__file__).parent / edited
    monkeypatch.setattr(Path, "read_bytes", lambda p: read(p) + b"#" * (p == target))
    assert {name for name, key in key_of_each().items() if key != before[name]} == stale


def test_a_killed_run_goes_on_where_it_stopped(run, write_module, tmp_path, make_data):
    source = """
        import os
        from pathlib import Path
        from imblearn.under_sampling import RandomUnderSampler

        class Fatal(RandomUnderSampler):
            def fit_resample(self, X, y):
                if "DIE" in os.environ and len(list(Path("out").rglob("*.npz"))) >= 3:
                    os._exit(9)
                return super().fit_resample(X, y)
    """
    write_module("fatal", source)
    np.savez(tmp_path / "data", *make_data())
    script = (
        "import os, numpy, umccm; os.environ['DIE'] = '1'; "
        "umccm.compare({'d': list(numpy.load('data.npz').values())}, "
        "['umccm', 'fatal:Fatal'], learner='tree', cv=2, out='out')"
    )
    killed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False)
    saved = {
        path.stem: path.stat().st_mtime_ns for path in tmp_path.rglob("out/*/*.npz")
    }
    assert (killed.returncode, len(saved)) == (9, 3)
    resumed, fresh = (
        run(methods=["umccm", "fatal:Fatal"], **o) for o in ({}, {"out": None})
    )
    assert resumed.scores["brier"].equals(fresh.scores["brier"])
    after = {
        path.stem: path.stat().st_mtime_ns for path in tmp_path.rglob("out/*/*.npz")
    }
    assert len(after) == 4 and after.items() > saved.items()


def test_a_draw_does_not_change_the_fingerprint_of_a_distribution():
    before = Fingerprinter()(stats.binom)
    stats.binom.rvs(10, 0.5)
    assert Fingerprinter()(stats.binom) == before


def test_pickling_an_object_does_not_change_its_fingerprint():
    @dataclasses.dataclass
    class Method:
        size: int = 1

    before = Fingerprinter()(Method)
    Method().__reduce_ex__(4)  # Python caches a list on the class.
    assert Fingerprinter()(Method) == before


def test_a_damaged_fold_is_run_again(run, tmp_path):
    expected = run().table()
    for size, path in enumerate((tmp_path / "out" / "saved-folds").iterdir()):
        path.write_bytes(path.read_bytes()[: 200 * size])
    with pytest.raises(ValueError, match="run the comparison again"):
        Comparison.load(tmp_path / "out")
    pd.testing.assert_frame_equal(run().table(), expected)


def test_a_folder_with_other_peoples_files_is_left_alone(run, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="choose another folder"):
        run(out=tmp_path)
    assert (tmp_path / "scores.csv").read_text() == "mine"


def test_a_loaded_comparison_equals_the_one_that_was_run(run, tmp_path):
    result, loaded = run(), Comparison.load(tmp_path / "out")
    assert loaded.run == result.run
    pd.testing.assert_frame_equal(loaded.scores, result.scores)
    pd.testing.assert_frame_equal(
        loaded.predictions("d", "rus"), result.predictions("d", "rus")
    )
    pd.testing.assert_frame_equal(loaded.kept("d", "rus"), result.kept("d", "rus"))


SAMPLE = Path(__file__).parent / "saved-format-1"


def test_results_saved_in_format_1_still_open():
    loaded, written = Comparison.load(SAMPLE), pd.read_csv(SAMPLE / "scores.csv")
    numbers = written.columns[3:-1]
    np.testing.assert_allclose(loaded.scores[numbers], written[numbers])
    first = loaded.predictions("sample", "rus").query("fold == 0")
    auc = roc_auc_score(first["true"] == "rare", first["probability_rare"])
    assert auc == pytest.approx(written.query("method == 'rus'")["roc_auc"].iloc[0])


def test_results_saved_in_format_1_get_the_new_scores_and_a_report(tmp_path):
    loaded = Comparison.load(SAMPLE)
    folds = loaded.predictions("sample", "rus").groupby("fold")
    expected = [matthews_corrcoef(f["true"], f["predicted"]) for _, f in folds]
    assert loaded.scores["mcc"][2:].tolist() == pytest.approx(expected)
    assert loaded.scores["reduction_rate"].tolist() == [0, 0, 0.5, 0.5]
    write_report(loaded, tmp_path)
    assert "| 3.00 |" in (tmp_path / "tables" / "data.md").read_text()


def test_a_format_1_search_on_a_split_of_its_own_is_not_guessed_at(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "old")
    run = json.loads((folder / "run.json").read_text())
    run["datasets"]["sample"]["test_to_train"] = 40 / 35  # Five rows were left out.
    (folder / "run.json").write_text(json.dumps(run))
    path = folder / "saved-folds" / f"{run['results'][2]['key']}.npz"
    with np.load(path) as file:
        arrays = dict(file)
    record = json.loads(arrays.pop("record").item())
    record["history"] = [{"best_fitness": 0.7, "mean_fitness": 0.6}] * 2
    np.savez(path, record=json.dumps(record).encode(), **arrays)
    loaded = Comparison.load(folder)
    assert loaded.scores["reduction_rate"].isna().all()
    assert loaded.scores["n_evaluations"].isna().tolist() == [False, False, True, False]
    history = loaded.history("sample", "rus")[["generation", "best_fitness"]]
    assert history.to_numpy().tolist() == [[1, 0.7], [2, 0.7]]


def test_results_saved_in_format_2_still_open(tmp_path):
    sample = SAMPLE.with_name("saved-format-2")
    loaded, written = Comparison.load(sample), pd.read_csv(sample / "scores.csv")
    numbers = written.columns[3:-1]
    np.testing.assert_allclose(loaded.scores[numbers], written[numbers])
    kept = loaded.kept("sample", "population_size=10").groupby("seed").size()
    assert kept.tolist() == written["rows_kept"][:2].tolist()
    write_report(loaded, tmp_path)
    saved = {path.stem for path in tmp_path.glob("*/*")}
    assert {"sweep", "convergence", "recall", "g_mean-seeds"} <= saved


def test_the_run_of_format_2_is_what_its_file_holds():
    sample = SAMPLE.with_name("saved-format-2")
    written = json.loads((sample / "run.json").read_text())
    added = {"preprocessing": "umccm"}
    assert {"format": 2, **Comparison.load(sample).run} == written | added


def test_results_saved_in_format_3_still_open(tmp_path):
    sample = SAMPLE.with_name("saved-format-3")
    loaded, written = Comparison.load(sample), pd.read_csv(sample / "scores.csv")
    numbers = written.columns[3:-1]
    np.testing.assert_allclose(loaded.scores[numbers], written[numbers])
    assert {"format": 3, **loaded.run} == json.loads((sample / "run.json").read_text())
    kept = loaded.kept("sample", "rus").groupby("fold").size()
    assert kept.tolist() == written["rows_kept"][:2].tolist()
    write_report(loaded, tmp_path)
    assert (tmp_path / "tables" / "g_mean.md").exists()


def test_a_folder_in_use_is_refused_until_it_is_free(run, tmp_path):
    refusals = []

    def second_comparison(y_true, y_pred):
        with pytest.raises(FileExistsError, match="another comparison") as refusal:
            run(methods=["ros"])
        refusals.append(refusal)
        return 0

    run(scores={"second": second_comparison})
    assert refusals
    assert list(Comparison.load(tmp_path / "out").table()) == ["rus"]
    assert list(run(methods=["ros"]).table()) == ["ros"]


def test_a_later_format_is_refused_by_name(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "later")
    run = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps({**run, "format": 4}))
    with pytest.raises(ValueError, match=r"format 4.*upgrade umccm"):
        Comparison.load(folder)
