import numpy as np
import pandas as pd
import pytest

from umccm.datasets import read_table
from umccm.datasets.training import Roles, read_training_table
from umccm.files.options import Options

pytestmark = pytest.mark.filterwarnings("ignore:.*rows share a")

N = 400
Y = np.repeat(["ok", "fraud"], [360, 40])  # A file sorted by class.
PERSON = np.arange(N) // 4


def rng():
    return np.random.default_rng(0)


IDENTIFIERS = {
    "row number": ("v", np.arange(N)),
    "in steps of ten": ("v", rng().permutation(N) * 10),
    "starting again in each class": ("v", np.r_[0:360, 0:40]),
    "small gaps": ("v", rng().integers(1, 5, N).cumsum()),
    "wide gaps": ("v", 10**6 + rng().integers(1, 5000, N).cumsum()),
    "a range for each class": ("v", rng().integers(0, 10**6, N) + (Y == "ok") * 10**7),
    "one row out of line": ("v", rng().integers(1, 5000, N).cumsum()[
        np.r_[:50, 399, 51:399, 50]
    ]),
    "too long for a float": ("v", [f"12345678901234567{i:03}" for i in range(N)]),
    "text": ("v", [f"C{i:05}" for i in range(N)]),
    "named": ("CustomerID", rng().integers(0, 10**6, N)),
    "named in words": ("Account no.", rng().integers(0, 10**6, N)),
}  # fmt: skip
REPEATING = {
    "repeated": ("v", 1000 + PERSON),
    "repeated unevenly": ("v", np.repeat(np.arange(100), [1, 7, 2, 6, 4] * 20)),
    "repeated in any order": ("v", rng().permutation(100)[PERSON]),
    "repeated text": ("v", [f"P{i}" for i in PERSON]),
    "repeated names": ("v", [f"{i:x} Smith" for i in PERSON]),
    "repeated across classes": ("patient", np.arange(N) % 50),
    "a few people": ("subject_id", np.arange(N) // 40),
}  # fmt: skip
MEASUREMENTS = {
    "unique fractions": ("v", np.sort(rng().random(N))),
    "unique whole numbers": ("v", rng().choice(10**5, N, replace=False)),
    "sorted in each class": ("v", np.r_[0:360, 0:360:9] ** 2 + rng().integers(0, 9, N)),
    "separating the classes": ("v", np.sort(rng().normal(5e5, 1e5, N).astype(int))[
        np.r_[rng().permutation(360), 360:N]
    ]),
    "sorted, and named as one": ("income", rng().integers(1, 500, N).cumsum()),
    "long, and named as one": ("timestamp", 10**15 + rng().integers(0, 10**14, N)),
    "crowded": ("v", rng().integers(0, 2000, N)),
    "a threshold": ("v", np.r_[rng().integers(0, 27, 360), rng().integers(27, 30, 40)]),
    "few kinds": ("region_id", rng().integers(0, 12, N)),
    "a count": ("number of visits", rng().integers(0, 60, N)),
    "a name ending in id": ("uric acid", rng().integers(100, 500, N)),
    "many kinds": ("v", [f"{i:x} town" for i in rng().integers(0, 60, N)]),
    "dates": ("v", pd.date_range("2020-01-01", periods=N)[rng().permutation(N)]),
}  # fmt: skip


def save(folder, name, values, shuffled=False):
    frame = pd.DataFrame({name: values, "noise": rng().normal(size=N), "y": Y})
    frame = frame.sample(frac=1, random_state=0) if shuffled else frame
    frame.to_csv(folder / "cases.csv", index=False)
    return folder / "cases.csv"


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(("name", "values"), IDENTIFIERS.values(), ids=IDENTIFIERS)
def test_identifiers_are_left_out_and_named(tmp_path, name, values, shuffled):
    with pytest.warns(UserWarning, match=f"left out '{name}' as an identifier"):
        X, _ = read_table(save(tmp_path, name, values, shuffled))
    assert X.columns.tolist() == ["noise"]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(("name", "values"), MEASUREMENTS.values(), ids=MEASUREMENTS)
def test_measurements_stay(tmp_path, name, values, shuffled):
    X, _ = read_table(save(tmp_path, name, values, shuffled))
    assert X.columns.tolist() == [name, "noise"]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(("name", "values"), REPEATING.values(), ids=REPEATING)
def test_identifiers_that_repeat_give_groups(tmp_path, name, values, shuffled):
    table = read_training_table(
        save(tmp_path, name, values, shuffled), Roles(), Options()
    )
    assert table.groups.tolist() == pd.factorize(table.X[name])[0].tolist()


def test_an_identifier_can_be_kept(tmp_path):
    X, _ = read_table(save(tmp_path, "rank", np.arange(N)), keep="rank")
    assert X["rank"].tolist() == list(range(N))


@pytest.mark.parametrize("roles", [Roles(), Roles(groups="Patient")])
def test_an_identifier_that_repeats_gives_the_groups(tmp_path, roles):
    path = save(tmp_path, "patient", [f"1234567890123456{i:03}" for i in PERSON])
    table = read_training_table(path, roles, Options())
    assert table.groups.tolist() == PERSON.tolist()
    assert ("patient" in table.X) == (roles.groups is None)


def test_rows_with_no_group_do_not_form_one(tmp_path):
    path = save(tmp_path, "ward", ["a", "A ", "", ""] * 100)
    groups = read_training_table(path, Roles(groups="ward"), Options()).groups
    assert sorted(np.bincount(groups)) == [1] * 200 + [200]
