import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import umccm
from umccm.cli import main
from umccm.experiments import names
from umccm.experiments.results import Comparison

QUICK = ["--learner", "tree", "--folds", "2"]


@pytest.fixture(autouse=True)
def in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    rng = np.random.default_rng(0)
    sick = np.arange(80) % 4 == 0
    columns = {"dose": rng.normal(sick), "ward": np.arange(80) // 8, "sick": 1 * sick}
    pd.DataFrame(columns).to_csv("cases.csv", index=False)


def line_of(method, text):
    return next(line for line in text.splitlines() if line.startswith(method))


def test_help_lists_every_method(capsys):
    assert main(["compare", "--help"]) == 0
    listed = capsys.readouterr().out.split("methods:")[1].split()
    assert {*names.METHODS, *names.LEARNER_METHODS, "module:name"} <= set(listed)


def test_the_table_shows_the_scores_that_python_gives(capsys):
    assert (
        main(["compare", "vehicle", "--methods", "rus,none", "--seed", "3", *QUICK])
        == 0
    )
    out, err = capsys.readouterr()
    data = {"vehicle": umccm.datasets.load_vehicle()}
    result = umccm.compare(data, ["rus"], learner="tree", cv=2, random_state=3)
    expected = result.summary().loc["rus", ["g_mean", "tp_rate", "tn_rate", "roc_auc"]]
    shown = line_of("rus", out).replace("*", "").split()[1:5]
    assert shown == [f"{score:.3f}" for score in expected]
    assert "4/4" not in err  # Only a terminal gets the progress bar.


def test_a_users_sampler_runs_on_a_cluster_from_a_file_in_the_folder(tmp_path):
    (tmp_path / "halving.py").write_text(
        "class Half:\n  def fit_resample(self, X, y):\n    return X[:20], y[:20]\n"
    )
    with LocalCluster(
        n_workers=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path / "dask",
    ) as cluster:
        options = ["--scheduler", cluster.scheduler_address, "--out", "out", *QUICK]
        options += ["--groups", "ward", "--positive", "0"]
        assert (
            main(["compare", "cases.csv", "--methods", "halving:Half", *options]) == 0
        )
        assert cluster.scheduler.n_tasks >= 2
    result = Comparison.load("out")
    assert result.scores["rows_kept"].tolist() == [20, 20]
    described = result.run["datasets"]["cases"]
    assert (described["grouped"], described["columns"], described["positive"]) == (
        True,
        1,
        0,
    )


def test_a_folder_of_keel_partitions_gives_the_folds(tmp_path, capsys):
    header = "@relation r\n@attribute x real [0, 1]\n@attribute y {p, n}\n@data\n"
    true, flipped = "0.9, p\n0.1, n\n0.2, n\n", "0.1, p\n0.8, n\n0.9, n\n"
    (tmp_path / "toy").mkdir()
    for number, test in enumerate([true, true, true, flipped], start=1):
        (tmp_path / "toy" / f"toy-4-{number}tra.dat").write_text(header + true * 3)
        (tmp_path / "toy" / f"toy-4-{number}tst.dat").write_text(header + test)
    assert main(["compare", "toy", "--methods", "none", *QUICK]) == 0
    assert line_of("none", capsys.readouterr().out).split()[1] == "*0.750"


@pytest.fixture
def keel(tmp_path):
    """Two data sets, each a folder of two partitions and the whole set."""
    header = "@relation r\n@attribute x real [0, 1]\n@attribute y {p, n}\n@data\n"
    for name, high in [("ant", 0.9), ("bee", 0.8)]:
        rows = f"{high}, p\n0.1, n\n0.2, n\n"
        (tmp_path / "keel" / name).mkdir(parents=True)
        for end in ("", "-2-1tra", "-2-1tst", "-2-2tra", "-2-2tst"):
            (tmp_path / "keel" / name / f"{name}{end}.dat").write_text(header + rows)
    shutil.make_archive("all", "zip", "keel")
    return tmp_path / "keel"


@pytest.mark.parametrize("given", ["keel", "all.zip", "keel/*/*.dat", "keel/*"])
def test_partitions_are_one_set_each_however_they_are_given(
    keel, given, capsys, monkeypatch
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)  # The bar counts the fits.
    data = sorted(map(str, keel.parent.glob(given)))
    options = ["--methods", "none", "--learner", "tree", "--preprocessing", "minmax"]
    assert main(["compare", *data, *options]) == 0
    out, err = capsys.readouterr()
    assert [line.split()[0] for line in out.splitlines()[2:5]] == ["ant", "bee", "Mean"]
    assert "4/4" in err


def test_training_files_without_their_tests_are_refused(keel, capsys):
    assert main(["compare", *map(str, keel.glob("ant/*tra.dat"))]) != 0
    assert "ant-2-1tst.dat is not among them" in capsys.readouterr().err


def test_a_sweep_is_saved_and_part_of_it_reported_with_a_new_score(tmp_path, capsys):
    options = ["--methods", "rus,chc", "--grid", "sampling_strategy=1/2,auto", *QUICK]
    options += ["--max-evaluations", "120", "--seeds", "2", "--out", "all"]
    assert main(["compare", "cases.csv", *options]) == 0
    result = Comparison.load("all")
    assert result.table("rows_kept").iloc[0, :2].tolist() == [30, 20]
    assert result.scores["n_evaluations"].tolist() == [0] * 8 + [120] * 8
    (tmp_path / "own_score.py").write_text("def hits(t, p): return (t == p).mean()")
    chosen = "chc (sampling_strategy=auto)"
    options = ["--methods", chosen, "--scores", "own_score:hits", "--metric", "hits"]
    capsys.readouterr()
    assert main(["compare", "--from", "all", *options, "--out", "part"]) == 0
    accuracy = result.table("micro_f1").loc["cases", chosen]
    assert f"best mean hits on cases: {accuracy:.3f}" in capsys.readouterr().out
    assert "rus" not in (tmp_path / "part" / "tables" / "hits.md").read_text()


def test_each_file_has_its_own_labels_and_is_named_again_as_it_was_given(capsys):
    table = pd.read_csv("cases.csv")
    table[["sick", "dose"]].add_prefix("a:").to_csv("more.csv", index=False)
    own = "imblearn.under_sampling:RandomUnderSampler"
    options = ["more.csv:a:sick", "--methods", own, "--folds", "2", "--out", "all"]
    assert main(["compare", "cases.csv", *options, "--learner", "tree,1nn"]) == 0
    result = Comparison.load("all")
    assert result.table("rows_kept").to_dict("list") == {
        f"RandomUnderSampler + {learner}": [20, 20] for learner in ("tree", "1nn")
    }
    capsys.readouterr()
    again = ["more.csv:a:sick", "--methods", f"{own} + 1nn"]
    assert main(["compare", "--from", "all", *again]) == 0
    assert "1nn has the best mean G-means on more" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "vehicel"], "neither a file nor one of german"),
        (["compare", "."], "KEEL partitions"),
        (["compare", "vehicle", "--target", "x"], "built in"),
        (["compare", "cases.csv", "--methods", "smoot"], "no method is called 'smoot'"),
        (["compare", "cases.csv", "--positive", "yes"], "must be one of [0, 1]"),
        (["compare", "cases.csv", "--metric", "gm"], "must be one of ['g_mean', "),
        (["compare", "cases.csv", "--grid", "alfa=1"], "no method has 'alfa'"),
        (["compare", "cases.csv", "--grid", "alpha"], "has no values"),
        (["compare", "--from", "out", "--folds", "3"], "--folds has no effect"),
        (["compare", "cases.csv:dose"], "'dose'"),
        (["paper", "--learner", "tree,1nn"], "one learner"),
        (["paper", "--flag", "absent.arff"], "absent.arff"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, capsys):
    assert main(arguments) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
