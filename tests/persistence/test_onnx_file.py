"""onnxruntime gives what the model gives."""

import itertools
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from umccm import (
    UMCCMClassifier,
    UMCCMPrototypeClassifier,
    UMCCMSampler,
    datasets,
    load_model,
)
from umccm.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FORMAT_1 = Path(__file__).with_name("saved-format-1")


def quick(**parameters):
    sampler = UMCCMSampler(max_iter=1)
    return UMCCMClassifier(
        n_estimators=2, sampler=sampler, random_state=0, **parameters
    )


def prototypes(**parameters):
    return UMCCMPrototypeClassifier(
        estimator=quick(), max_iter=3, random_state=0, **parameters
    )


def as_input(column, is_text):
    if is_text:
        return column.astype(object).map(lambda v: "" if pd.isna(v) else str(v))
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(seconds=1)
    return column.astype(float)


def run(path, X):
    X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X).rename(columns=str)
    session = onnxruntime.InferenceSession(path)
    feed = {
        each.name: as_input(X[each.name], "string" in each.type).to_numpy()[:, None]
        for each in session.get_inputs()
    }
    return session.run(["label", "probabilities"], feed)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture
def agrees(path):
    def check(model, X):
        model.to_onnx(path)
        onnx.checker.check_model(path, full_check=True)
        labels, probabilities = run(path, X)
        np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-4)
        assert labels.tolist() == model.predict(X).tolist()

    return check


def test_neighbours_with_an_index(scattered, agrees, tmp_path):
    X, y = scattered
    model = quick().fit(X[:10_000], y[:10_000])
    assert len(model.committee_.members[0].learners[-1].centres) > 1
    model.save(tmp_path / "m")
    agrees(load_model(tmp_path / "m"), X[-1000:])


def date_parts(model):
    (step,) = (step for step in model.encoding_.steps if step.tag == "date-parts")
    return {part.name for part in step.parts}


def test_mixed_columns_with_missing_and_unseen_values(mixed_frame, agrees, path):
    X, y = mixed_frame
    model = quick().fit(X, y)
    agrees(model, X)
    agrees(model, X.assign(town="Atlantis", amount=X["amount"] * 1e9, flag=np.nan))
    agrees(model, X.head(1))
    assert run(path, X.head(0))[1].shape == (0, 2)
    written = onnx.load(path)
    kinds = dict(zip(X, model.column_kinds_, strict=True))
    used = [name for name in X if kinds[name] != "ignored"]
    assert [each.name for each in written.graph.input] == used != list(X)
    assert {node.domain for node in written.graph.node} == {"", "ai.onnx.ml"}
    assert json.loads(written.metadata_props[0].value) == ["fraud", "ok"]


@pytest.mark.parametrize(
    "labels", [["b", "ä", "c"], [5, -1, 2], [True, False], [2.0, 1.0]]
)
def test_the_decision_is_exported_as_it_stands(make_data, agrees, labels):
    X, y = make_data([500, 60, 40][: len(labels)])
    model = quick().fit(X, np.array(labels)[y])
    decisions = set()
    for parameters in [
        {},
        {"costs": {labels[0]: 30}},
        {"costs": "balanced", "operating_point": {"recall": 0.5, "label": labels[1]}},
        {"operating_point": {"cut": 0.002, "label": labels[1]}},
    ]:
        agrees(model.set_params(**parameters), X)
        decisions.add(tuple(model.predict(X)))
    assert len(decisions) > 2


def dated(n_rows=600, zone=None):
    """Risk follows the hour, the month and the card's age; some dates precede 1970."""
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(-2 * 10**8, 2 * 10**8, n_rows))
    paid = pd.Series(pd.to_datetime(seconds, unit="s"))
    paid = paid.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else paid
    age = rng.integers(900, size=n_rows)
    opened = (paid - pd.to_timedelta(age, "D")).mask(rng.random(n_rows) < 0.1)
    y = (paid.dt.hour < 3) | (paid.dt.month == 3) | (age < 60)
    return pd.DataFrame({"paid": paid, "opened": opened}), y


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "+05:30"])
def test_dates_yield_their_calendar_parts_on_the_clock_of_training(agrees, zone):
    X, y = dated(zone=zone)
    model = quick().fit(X, y)
    assert {"hour", "weekday", "month", "span"} <= date_parts(model)
    # New York's clocks change at these two instants. pytz's rules end in 2037.
    changes = pd.to_datetime(["2031-03-09 07:00", "2041-11-03 06:00"], utc=bool(zone))
    around = pd.Series(changes.append(changes - pd.Timedelta(seconds=1)))
    around = around.dt.tz_convert(zone) if zone else around
    agrees(model, pd.concat([X, X.head(4).assign(paid=around)]))


@pytest.mark.parametrize("make", [quick, prototypes])
def test_a_trend_agrees_within_the_range_of_training_and_outside_it(agrees, make):
    days = np.random.default_rng(0).integers(-15_000, 10_000, 400)
    X = pd.DataFrame({"joined": pd.to_datetime(days, unit="D")})
    model = make().fit(X, days < -10_000)
    assert model.score(X, days < -10_000) > 0.9
    ends = [days.min() - 1, days.min(), days.max(), days.max() + 1, np.nan]
    agrees(model, pd.DataFrame({"joined": pd.to_datetime([*days, *ends], unit="D")}))


def test_numbers_that_are_codes_agree_whether_known_or_not(agrees):
    rng = np.random.default_rng(0)
    zips = rng.integers(60, size=3000)
    X = pd.DataFrame({"zip": 10_000 + 3 * zips})
    model = quick().fit(X, rng.random(3000) < rng.beta(1, 3, 60)[zips])
    assert "class-rates" in {step.tag for step in model.encoding_.steps}
    agrees(model, pd.DataFrame({"zip": [*range(9990, 10_200), 10_003.5, np.nan]}))


def test_dates_of_several_offsets_are_refused(path):
    X, y = dated(zone="America/New_York")
    model = quick().fit(X[["paid"]].astype(str), y)
    with pytest.raises(ValueError, match=r"'paid' had several offsets.*named zone"):
        model.to_onnx(path)
    assert not path.exists()


def test_class_rates_and_their_crosses(agrees):
    rng = np.random.default_rng(0)
    shop, side = rng.integers(100, size=4000), rng.integers(2, size=4000)
    y = rng.random(4000) < expit(5 * (shop % 2 == side) - 5)
    X = pd.DataFrame({"shop": [f"ü{n}" for n in shop], "side": side})
    model = quick(column_kinds={"shop": "category"}).fit(X, y)
    assert {"class-rates", "crosses"} <= {s.tag for s in model.encoding_.steps}
    new = X.head(4).assign(shop=["new", "new", None, None], side=[0, 1, 0, 1])
    agrees(model, pd.concat([X, new]))
    agrees(model.fit(X[["shop"]], shop < 20), pd.concat([X, new])[["shop"]])


def test_formulas_on_zeros_gaps_and_huge_numbers(agrees):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 3)), columns=[*"abc"])
    model = quick().fit(X, X.eval("a * b / c") > 1)
    assert "/" in model.formulas_["formula"][0]
    odd = [0.0, -0.0, np.nan, 1e308, -1e308, 5e-324, 1.0]
    agrees(model, pd.DataFrame(itertools.product(odd, repeat=3), columns=[*"abc"]))
    agrees(model, X)


def test_several_gaussians_a_class(agrees):
    rng = np.random.default_rng(0)
    y = rng.random(2500) < 0.1
    X = rng.normal(size=(2500, 5)) * np.where(y, 0.5, 1)[:, None]
    model = quick().fit(X, y)
    learners = {each.tag: each for each in model.committee_.members[0].learners}
    assert len(learners["discriminant"].owners) > 2
    agrees(model, X)


def test_many_classes(agrees):
    y = np.arange(700) % 70
    X = np.random.default_rng(0).normal(size=(700, 3)) + y[:, None]
    agrees(quick().fit(X, y), X)


@pytest.mark.parametrize("make", [quick, prototypes])
@pytest.mark.parametrize("value", [1.0, "a", np.nan, pd.Timestamp("2024-01-01")])
def test_a_table_that_tells_nothing(agrees, make, value):
    X = pd.DataFrame({"only": [value] * 40})
    agrees(make().fit(X, np.arange(40) < 10), X)


def test_sparse_input_needs_only_the_columns_that_are_seen(agrees, path):
    X = sparse.random(200, 3000, density=0.05, format="csr", random_state=0)
    model = quick().fit(X, X[:, :5].sum(axis=1).A1 > 0)
    X.data[::7], X.data[1::7] = np.nan, -9
    agrees(model, X)
    assert len(onnx.load(path).graph.input) < 3000


@pytest.mark.parametrize("name", ["classes", "command", "large", "mixed", "sparse"])
def test_models_of_format_1(agrees, name):
    model = load_model(FORMAT_1 / f"{name}.umccm")
    if hasattr(model, "feature_names_in_"):
        X = datasets.read_for_model(FORMAT_1 / f"{name}.csv", model)
    else:
        X = pd.read_csv(FORMAT_1 / f"{name}.csv").to_numpy()[:, : model.n_features_in_]
    agrees(model, X)


def test_prototypes(mixed_frame, agrees):
    X, y = mixed_frame
    model = prototypes().fit(X, y.mask(X["town"] == "Oslo", "other"))
    agrees(model, pd.concat([X, X.assign(town="Atlantis", amount=1e9)]))
    cut = model.prototypes_.filter(like="fraud").to_numpy().max()  # met exactly
    agrees(model.set_params(operating_point={"cut": cut, "label": "fraud"}), X)


def test_prototypes_of_dates(agrees):
    X, y = dated(1500, "Europe/London")
    model = prototypes().fit(X, y)
    assert {"hour", "month", "span"} <= set(model.column_scales_["reading"])
    days = pd.date_range("1899-12-01", periods=4000, freq="19D", tz="UTC")[2:]
    days = days[days.year < 2100].tz_convert("Europe/London")
    agrees(model, pd.concat([X, pd.DataFrame({"paid": days, "opened": days[0]})]))


def test_columns_named_as_the_outputs_get_an_underscore(make_data, path):
    X, y = make_data()
    X = pd.DataFrame(X, columns=["label", "label_", "probabilities", "", "Concat:0"])
    model = quick().fit(X, y)
    model.to_onnx(path)
    names = ["label__", "label_", "probabilities_", "_", "Concat:0"]
    found = run(path, X.set_axis(names, axis=1))[1]
    np.testing.assert_allclose(found, model.predict_proba(X), atol=1e-4)


def test_own_learners_and_unfitted_models_are_refused(make_data, path):
    with pytest.raises(NotFittedError):
        quick().to_onnx(path)
    model = quick(estimator=LogisticRegression()).fit(*make_data())
    with pytest.raises(ValueError, match=r"your own learners.*joblib"):
        model.to_onnx(path)


@pytest.mark.parametrize("by_command", [False, True])
@pytest.mark.parametrize("options", [[], ["--prototypes", "6"]])
def test_categories_match_in_each_spelling_of_training(
    agrees, path, by_command, options
):
    rng = np.random.default_rng(0)
    spellings = ["North   ", "north", "South   ", " South", "n/a", "West    "]
    X = pd.DataFrame({"region": rng.choice(spellings, 400), "x": rng.normal(size=400)})
    X = X.assign(name=[f"Secret {k}  " for k in range(400)])
    X.loc[0, "region"] = "Secret town  "
    y = X["region"].isin(["North   ", "north", "n/a"]) & (X["x"] > 0)
    data, saved = path.with_name("a.csv"), path.with_name("a.umccm")
    if by_command:
        X.assign(y=y).to_csv(data, index=False)
        assert main(["fit", str(data), "--model", str(saved), *options]) == 0
    else:
        (prototypes() if options else quick()).fit(X, y).save(saved)
    agrees(load_model(saved), X)
    stored = zipfile.ZipFile(saved).read("model.json")
    if options:  # A prototype is a real row, and may be the one of that town.
        stored = stored.replace(b"Secret town", b"")
    assert b"Secret" not in stored


def test_the_command_keeps_missing_marks_and_takes_a_decision(make_data, path, capsys):
    X, y = make_data()
    X = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "up", "down")})
    X.loc[::5, "a"], X.loc[::7, "b"] = -999, "-999"
    data, saved = (str(path.with_name(name)) for name in ("a.csv", "a.umccm"))
    X.assign(y=y).to_csv(data, index=False)
    assert main(["fit", data, "--model", saved, "--missing=-999"]) == 0
    assert main(["export", saved, "--out", str(path), "--cut", "0.4"]) == 0
    labels, probabilities = run(path, X)
    np.testing.assert_allclose(
        probabilities, load_model(saved).predict_proba(X), atol=1e-4
    )
    assert (labels == (probabilities[:, 1] >= 0.4)).all()
    assert main(["export", saved, "--out", data]) == 1
    assert "name an .onnx file" in capsys.readouterr().err


def test_without_onnx_the_command_names_the_extra(path):
    code = "import sys, umccm.cli as c; sys.modules['onnx'] = None; sys.exit(c.main())"
    arguments = ["export", FORMAT_1 / "model.umccm", "--out", path]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True)
    assert done.returncode == 1
    assert done.stderr.decode().strip().endswith("pip install 'umccm[onnx]'")
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA])
def test_pythons_missing_values_are_missing_categories(tmp_path, blank):
    towns = np.resize(np.array(["Oslo", "Lima", "Pune", blank], object), (200, 1))
    X, y = pd.DataFrame(towns, columns=["town"]), np.arange(200) % 4 == 3
    model = quick().fit(X, y)
    model.to_onnx(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    (found,) = session.run(["probabilities"], {"town": towns})
    assert abs(found - model.predict_proba(X)).max() < 1e-4
