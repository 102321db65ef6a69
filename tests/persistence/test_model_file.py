import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from umccm import UMCCMClassifier, UMCCMPrototypeClassifier, UMCCMSampler, load_model
from umccm.committee.defaults import LEARNERS
from umccm.committee.learners.interface import Learner
from umccm.persistence import archive

RELEASED = Path(__file__).with_name("saved-format-1")
seeded = settings(derandomize=True, deadline=None, database=None)


def fit(X, y, **parameters):
    sampler = UMCCMSampler(max_iter=1)
    model = UMCCMClassifier(
        n_estimators=2, sampler=sampler, random_state=0, **parameters
    )
    return model.fit(X, y)


def released_rows():
    return pd.read_csv(RELEASED / "expected.csv", parse_dates=["when"])


def test_a_learner_without_a_check_cannot_be_loaded(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Unchecked(Learner):
        tag = "linear"
        weights: object
        biases: object

        def __call__(self, X, out):
            out[:] = 0

    monkeypatch.setitem(LEARNERS, Unchecked, None)
    with pytest.raises(ValueError, match=r"abstract.*check"):
        load_model(RELEASED / "model.umccm")


@settings(seeded, max_examples=25)
@given(
    labels=st.sampled_from(
        [st.text(), st.integers(-(2**62), 2**62), st.booleans()]
    ).flatmap(lambda kind: st.lists(kind, min_size=2, max_size=4, unique=True)),
    names=st.lists(st.text(), min_size=3, max_size=3, unique=True),
    towns=st.lists(st.text(), min_size=1, max_size=4),
    form=st.sampled_from(["frame", "array", "sparse"]),
    costs=st.sampled_from(["balanced", "equal", "own"]),
)
def test_a_loaded_model_is_the_saved_one(
    tmp_path_factory, labels, names, towns, form, costs
):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("models") / "m"
    codes = np.arange(40) % len(labels)
    X = rng.normal(size=(40, 3)) + codes[:, None]
    if form == "frame":
        days = pd.to_datetime(X[:, 1], unit="D")
        values = [np.where(X[:, 0] > 0, X[:, 0], np.nan), days, np.resize(towns, 40)]
        X = pd.DataFrame(dict(zip(names, values, strict=True)))
    X = sparse.csr_matrix(X) if form == "sparse" else X
    costs = {labels[0]: 3} if costs == "own" else costs
    saved = fit(X, [labels[k] for k in codes], costs=costs)
    saved.save(path, notes={"towns": towns})
    loaded = load_model(path)
    assert_array_equal(loaded.predict_proba(X), saved.predict_proba(X))
    assert_array_equal(loaded.predict(X), saved.predict(X), strict=True)
    for name in ("classes_", "costs_", "feature_importances_", "oob_score_"):
        assert_array_equal(getattr(loaded, name), getattr(saved, name))
    assert loaded.notes_ == {"towns": towns}
    loaded.save(path.with_name("again"))
    assert path.with_name("again").read_bytes() == path.read_bytes()


def test_own_learners_need_pickle_and_the_old_file_stays(make_data, tmp_path):
    path = tmp_path / "m"
    path.write_text("old")
    with pytest.raises(ValueError, match=r"joblib\.dump"):
        fit(*make_data(), estimator=DecisionTreeClassifier()).save(path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["m"])  # noqa: PTH208


def rewritten(path, document, is_migrated=False):
    """Copy the sample, with its JSON changed in place by a function."""
    load_model(RELEASED / "model.umccm").save(path)
    with zipfile.ZipFile(path if is_migrated else RELEASED / "model.umccm") as source:
        content, data = json.loads(source.read("model.json")), source.read("arrays.bin")
    document(content)
    with zipfile.ZipFile(path, "w") as target:
        target.writestr("model.json", json.dumps(content))
        target.writestr("arrays.bin", data)
    return path


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    with pytest.raises(ValueError, match=r"format version 4.*upgrade"):
        load_model(rewritten(tmp_path / "m", lambda d: d.update(version=4)))


def test_a_file_past_the_limit_is_refused_unread(monkeypatch):
    monkeypatch.setitem(archive.MAX_BYTES, "arrays.bin", 100)
    with pytest.raises(ValueError, match="over the limit"):
        load_model(RELEASED / "model.umccm")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[:-30],
        lambda data: data[:3000] + bytes(8) + data[3008:],
        lambda data: b"\x80\x04cos\ngetcwd\n)R.",
    ],
    ids=["empty", "truncated", "overwritten", "pickle"],
)
def test_a_damaged_file_gets_a_clear_error(tmp_path, spoil):
    (tmp_path / "m").write_bytes(spoil((RELEASED / "model.umccm").read_bytes()))
    with pytest.raises(ValueError, match="truncated or damaged"):
        load_model(tmp_path / "m")


def part(model, name):
    member = model.committee_.members[0]
    found = {each.tag: each for each in (*member.learners, member)}
    return found["boosting"].trees if name == "trees" else found[name]


@pytest.mark.parametrize(
    ("name", "field", "place", "value"),
    [
        ("member", "columns", -1, 99),
        ("member", "columns", 0, -1),
        ("trees", "features", 0, 99),
        ("trees", "children", (0, 1), 10**6),
        ("trees", "children", (0, 1), 0),
        ("trees", "roots", -1, 10**6),
        ("trees", "roots", 1, 0),
        ("trees", "outputs", 0, 3),
        ("trees", "values", 0, np.nan),
        ("trees", "values", 0, np.inf),
        ("discriminant", "columns", 0, 99),
        ("gaussian-kernel", "columns", 0, -1),
        ("neighbours", "columns", 0, 99),
        ("neighbours", "lists", (0, 0), 10**6),
        ("neighbours", "lists", (0, 0), -1),
    ],
)
def test_an_index_out_of_bounds_never_reaches_compiled_code(
    tmp_path, name, field, place, value
):
    model = load_model(RELEASED / "model.umccm")
    getattr(part(model, name), field)[place] = value
    model.save(tmp_path / "m")
    with pytest.raises(ValueError, match="damaged"):
        load_model(tmp_path / "m")


@pytest.mark.parametrize(
    ("name", "field"),
    [("trees", "features"), ("trees", "children"), ("discriminant", "columns")],
)
def test_an_index_just_past_the_end_is_refused(tmp_path, name, field):
    model = load_model(RELEASED / "model.umccm")
    indices = getattr(part(model, name), field)
    indexed = indices if field == "children" else part(model, "member").columns
    indices[0] = len(indexed)
    model.save(tmp_path / "m")
    with pytest.raises(ValueError, match="bad position"):
        load_model(tmp_path / "m")


def test_bytes_that_no_array_accounts_for_are_refused(tmp_path):
    with (
        zipfile.ZipFile(RELEASED / "model.umccm") as source,
        zipfile.ZipFile(tmp_path / "m", "w") as target,
    ):
        target.writestr("model.json", source.read("model.json"))
        target.writestr("arrays.bin", source.read("arrays.bin") + bytes(4))
    with pytest.raises(ValueError, match="bad length"):
        load_model(tmp_path / "m")


@pytest.mark.parametrize(
    "edit",
    [
        lambda document: document["encoding"]["categories"][2].insert(0, "east"),
        lambda document: document["facts"].update(classes=["a", "a", "b"]),
        lambda document: document["facts"].update(n_estimators=[1]),
        lambda document: document.update(version=0),
    ],
)
def test_a_document_that_contradicts_itself_is_refused(tmp_path, edit):
    with pytest.raises(ValueError, match="damaged"):
        load_model(rewritten(tmp_path / "m", edit))


def places(node):
    """Yield each container of a JSON document with each of its keys."""
    keys = node if isinstance(node, dict) else range(len(node))
    for key in list(keys):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(seeded, max_examples=250)
@given(
    st.integers(0, 10**4),
    st.sampled_from([None, -1, 0, 1, 2.0, 10**30, "x", [], {}, [1]]),
    st.booleans(),
)
def test_an_edited_document_is_refused_or_still_predicts(
    tmp_path_factory, place, value, is_migrated
):
    def edit(document):
        every = list(places(document))
        node, key = every[place % len(every)]
        node[key] = value

    try:
        model = load_model(
            rewritten(tmp_path_factory.mktemp("models") / "m", edit, is_migrated)
        )
    except ValueError as error:
        assert "model" in str(error) or "upgrade" in str(error)
    else:
        X = (
            released_rows()
            .iloc[:, :4]
            .set_axis(getattr(model, "feature_names_in_", range(4)), axis=1)
        )
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize(
    "tag", ["numbers", "date-parts", "indicators", "class-rates", "discriminant"]
)
def test_an_edited_part_of_a_raw_table_is_refused_or_still_predicts(tmp_path, tag):
    rng, path = np.random.default_rng(0), tmp_path / "m"
    X = pd.DataFrame({"at": pd.date_range("2024", periods=400, freq="h")})
    X["due"] = X["at"] + pd.to_timedelta(rng.integers(9, size=400), "D")
    X["town"] = pd.Categorical(rng.integers(15, size=400))
    X["side"], X["size"] = rng.choice(["left", "right"], 400), rng.normal(size=400)
    fit(X, np.hypot(X["at"].dt.hour - 12, rng.normal(0, 2, 400)) < 3).save(path)
    with zipfile.ZipFile(path) as source:
        content, data = json.loads(source.read("model.json")), source.read("arrays.bin")
    own = next(n for n, key in places(content) if key == "part" and n[key] == tag)
    for node, key in list(places(own)):
        sound = node[key]
        for node[key] in (-1, 2, 99, 0.5, []):
            with zipfile.ZipFile(path, "w") as target:
                target.writestr("model.json", json.dumps(content))
                target.writestr("arrays.bin", data)
            try:
                model = load_model(path)
            except ValueError as error:
                assert "damaged" in str(error)
            else:
                assert_allclose(model.predict_proba(X[:2]).sum(axis=1), 1)
        node[key] = sound


@pytest.mark.parametrize("kind", [UMCCMClassifier, UMCCMPrototypeClassifier])
def test_a_loaded_model_is_refitted_with_the_saved_parameters(
    make_data, tmp_path, kind
):
    X, y = make_data()
    X = pd.DataFrame(X).add_prefix("x").assign(leak=y)
    declared = {"leak": "ignored", np.int64(0): "number"}
    model = kind(column_kinds=declared, random_state=3)
    if kind is UMCCMPrototypeClassifier:
        model.set_params(max_iter=np.int64(2), population_size=3)
    model.fit(X, y).save(tmp_path / "m")
    again = clone(load_model(tmp_path / "m"))
    assert again.get_params() == model.get_params()
    assert_array_equal(again.fit(X, y).predict_proba(X), model.predict_proba(X))
