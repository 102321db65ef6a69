import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from umccm import datasets


@pytest.fixture(scope="session")
def vehicle():
    return datasets.load_vehicle()


@pytest.fixture(scope="session")
def make_data():
    """Return a maker of learnable data with exactly the class counts asked for."""

    def make(counts=(270, 30), n_columns=5, seed=0):
        n_classes = len(counts)
        X, y = make_classification(
            n_classes * max(counts),
            n_columns,
            n_informative=3,
            n_redundant=0,
            n_classes=n_classes,
            n_clusters_per_class=1,
            flip_y=0,
            shuffle=False,
            random_state=seed,
        )
        rows = np.concatenate(
            [np.flatnonzero(y == k)[:n] for k, n in enumerate(counts)]
        )
        np.random.default_rng(seed).shuffle(rows)
        return X[rows], y[rows]

    return make


@pytest.fixture
def mixed_frame(make_data):
    """A table with every kind of column that people hold, and gaps in most."""
    X, y = make_data()
    n, rng = len(y), np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "amount": X[:, 0],
            "ratio": pd.array(X[:, 1], dtype="Float64"),
            "count": pd.array((3 * X[:, 2]).astype(int), dtype="Int64"),
            "town": rng.choice(["Oslo", "Lima", "Pune"], n),
            "grade": pd.Categorical(rng.choice([1, 2, 3], n)),
            "consent": pd.array(X[:, 3] > 0, dtype="boolean"),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(X[:, 4], "D"),
            "wait": pd.to_timedelta(rng.integers(99, size=n), "s"),
        }
    )
    for name in frame:
        frame.loc[rng.random(n) < 0.05, name] = None
    frame = frame.assign(
        flag=X[:, 0] > 0, identifier=2**60 + np.arange(n), empty=np.nan, constant=1
    ).set_axis([f"row {i}" for i in rng.permutation(n)])
    return frame, pd.Series(np.where(y, "fraud", "ok"), frame.index, name="outcome")


@pytest.fixture(scope="session")
def make_notes():
    """Return a maker of notes of 6 to 14 words, many with their class's clue."""
    filler = """the a of to and was is on at by for with card bank shop said called
    today later again money account client branch online paid asked about from his her
    it not very after before when bill cash phone letter week""".split()  # noqa: SIM905

    def make(labels, clues, seed=0, share=0.8):
        rng, notes = np.random.default_rng(seed), []
        for label in labels:
            words = rng.choice(filler, rng.integers(6, 15)).tolist()
            if label in clues and rng.random() < share:
                words.insert(rng.integers(len(words)), clues[label])
            notes.append(" ".join(words).capitalize() + ".")
        return notes

    return make


@pytest.fixture(scope="session")
def payments():
    """Payments in time order. Tills are bad for a while, and odd amounts always."""
    n, rng = 8000, np.random.default_rng(0)
    day = np.sort(rng.uniform(0, 200, n))
    card, till = rng.integers([150, 120], size=(n, 2)).T
    since_taken = day - rng.uniform(-50, 1000, 120)[till]
    is_stolen = rng.random(n) < 0.02
    amount = rng.lognormal(3, 1, 150)[card] * rng.lognormal(0, 0.3, n)
    X = pd.DataFrame(
        {
            "time": pd.Timestamp("2025") + pd.to_timedelta(day, "D").round("s"),
            "card": card,
            "till": till,
            "amount": (amount * np.where(is_stolen, 5, 1)).round(2),
        }
    )
    return X, is_stolen | ((since_taken > 0) & (since_taken < 50))


@pytest.fixture(scope="session")
def scattered():
    """Common rows in 100 tight clusters, and rare rows anywhere between them."""
    rng = np.random.default_rng(0)
    y = rng.random(13_000) < 0.05
    X = rng.normal(size=(100, 6))[rng.choice(100, len(y))]
    X[y] = rng.normal(size=(y.sum(), 6))
    return X + rng.normal(0, 0.15, X.shape), y
