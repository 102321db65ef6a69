"""Files that a release has saved keep opening. The samples are never regenerated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from umccm import evaluate, load_model
from umccm.cli import main

FORMAT_1, FORMAT_2, FORMAT_3 = (
    Path(__file__).with_name(f"saved-format-{n}") for n in (1, 2, 3)
)
ENSEMBLES_OF_2 = ["mixed", "classes", "sparse", "shops", "pairs"]
ENSEMBLES_OF_3 = [
    *("events", "words", "inventions", "binned"),
    *("monotone", "neighbours", "classes", "sparse"),
]
ENSEMBLES = [
    *((FORMAT_2, name) for name in ENSEMBLES_OF_2),
    *((FORMAT_3, name) for name in ENSEMBLES_OF_3),
]
SAMPLES = [
    *ENSEMBLES,
    *((FORMAT_1, name) for name in ["mixed", "classes", "sparse", "large"]),
    *((FORMAT_2, name) for name in ["dates", "prototypes"]),
    (FORMAT_3, "prototypes"),
]


@pytest.fixture(params=["as released", "saved again"])
def sample(request, tmp_path):
    """Return the path of a sample, or of the same model in today's format."""

    def path_of(folder, name):
        if request.param == "as released":
            return folder / f"{name}.umccm"
        model = load_model(folder / f"{name}.umccm")
        model.save(tmp_path / name, notes={**model.notes_, "missing": ["60"]})
        return tmp_path / name

    return path_of


def recorded(folder, name, model):
    """Return a sample's rows as the model takes them, and with their outputs."""
    rows = pd.read_csv(folder / f"{name}.csv", dtype={"zip": str, "price": str})
    form = {"classes": np.array, "sparse": sparse.csr_matrix}.get(name, pd.DataFrame)
    return form(rows.iloc[:, : model.n_features_in_]), rows


def test_the_first_sample_gives_its_probabilities_and_notes():
    model = load_model(FORMAT_1 / "model.umccm")
    rows = pd.read_csv(FORMAT_1 / "expected.csv", parse_dates=["when"])
    X = rows[model.feature_names_in_]
    assert_allclose(model.predict_proba(X), rows[model.classes_], atol=1e-5)
    assert_array_equal(model.predict(X), rows["prediction"])
    assert model.notes_ == {"purpose": "a sample"}


@pytest.mark.parametrize(("folder", "name"), SAMPLES)
def test_each_sample_gives_its_recorded_output(sample, folder, name):
    model = load_model(sample(folder, name))
    X, rows = recorded(folder, name, model)
    assert_allclose(model.predict_proba(X), rows.filter(like="probability"), atol=1e-6)
    assert_array_equal(model.predict(X), rows["prediction"])


@pytest.mark.parametrize(("folder", "name"), ENSEMBLES)
def test_a_sample_keeps_what_cuts_reasons_and_drift_need(folder, name):
    model = load_model(folder / f"{name}.umccm")
    X, rows = recorded(folder, name, model)
    cuts = pd.read_csv(folder / f"{name}-cuts.csv")
    assert_allclose(model.operating_points(), cuts, atol=1e-6)
    reasons = model.explain(X)
    chances = 1 / (1 + np.exp(-reasons.sum(axis=1) - reasons.attrs["base"]))
    assert_allclose(chances, rows[f"probability_{model.label_}"], atol=1e-6)
    assert evaluate(model, X).drift["psi"].notna().sum() > 2
    assert model.notes_ == {"sample": name}


def test_format_3_keeps_its_formulas_and_its_operating_point():
    model = load_model(FORMAT_3 / "inventions.umccm")
    assert set(model.formulas_["formula"]) == {"wear * torque / oil", "line by tool"}
    assert model.operating_point == {"recall": 0.8}


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2])
def test_a_model_of_the_command_keeps_its_reading_rules(sample, folder, tmp_path):
    out = tmp_path / "scored.csv"
    arguments = [sample(folder, "command"), folder / "command.csv", "--out", out]
    assert main(["predict", *map(str, arguments), "--prefix", "new_"]) == 0
    rows = pd.read_csv(out, sep=";", decimal=",")
    assert (rows["age"] == -999).any()
    assert_allclose(rows["new_probability_ill"], rows["probability_ill"], atol=1e-6)
    assert load_model(folder / "command.umccm").notes_ == {}
