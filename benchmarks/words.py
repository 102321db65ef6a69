"""Free text: against CatBoost's `text_features`, and what words cost in time.

Each part yields dicts, and its `report_` twin turns their table into Markdown blocks.
"""

import string
import time
import warnings
from functools import partial
from itertools import chain
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline

from benchmarks import business
from benchmarks.business import Business, public, without_missing_text
from benchmarks.speed import seconds as least_seconds
from umccm import UMCCMClassifier
from umccm.metrics import g_mean
from umccm.roles import kinds


def reviews():
    parts = [public("modeldata", name) for name in ("training_data", "testing_data")]
    table = pd.concat(parts, ignore_index=True)
    y = table.pop("score") == "other"
    return Business(table, y), ["review"]


def birds():
    """The remarks describe the outcome, so this shows reading, and not foresight."""
    table = public("openintro", "birds")
    y = table.pop("effect").notna()
    return Business(table, y, "date"), ["remarks"]


def tweets():
    """Which were sent from an iPhone."""
    table = public("dslabs", "trump_tweets").sample(8000, random_state=0)
    y = table["source"] == "Twitter for iPhone"
    return Business(table[["text"]], y), ["text"]


def artworks():
    """Which were made from 2010 on."""
    table = public("modeldata", "tate_text")
    texts = ["title", "medium"]
    return Business(table[texts], table["year"] >= 2010), texts


TABLES = {reviews: (0, 1, 2), birds: (0,), tweets: (0,), artworks: (0,)}  # and seeds


def cpu_seconds(job, *arguments):
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        job(*arguments)
    return time.process_time() - start


def by_catboost(table, texts, seed):
    """It has the business benchmark's settings, and is told which columns are text."""
    from catboost import CatBoostClassifier

    X, y = without_missing_text(table.prepared()), table.y
    train, test = table.split(seed)
    model = CatBoostClassifier(
        iterations=300,
        learning_rate=0.08,
        text_features=texts,
        cat_features=[c for c in X.select_dtypes(exclude="number") if c not in texts],
        random_seed=seed,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    seconds = cpu_seconds(model.fit, X.iloc[train], y.iloc[train])
    chances = model.predict_proba(X.iloc[test], thread_count=1)[:, 1]
    return {
        "g_mean": g_mean(y.iloc[test], chances >= y.iloc[train].mean()),
        "average_precision": average_precision_score(y.iloc[test], chances),
        "seconds": seconds,
    }


def by_us(table, seed):
    """We get the raw table, and are told nothing."""
    train, test = table.split(seed)
    model = UMCCMClassifier(random_state=seed)
    seconds = cpu_seconds(model.fit, table.X.iloc[train], table.y.iloc[train])
    chances, y = model.predict_proba(table.X.iloc[test]), table.y.iloc[test]
    return {
        "g_mean": g_mean(y, model.decide(chances)),
        "estimate": model.oob_score_,
        "average_precision": average_precision_score(y, chances[:, 1]),
        "seconds": seconds,
    }


def random_texts(n_rows, n_words, rng, n_known=30_000):
    """Return texts of made-up words, which are as unevenly common as real ones."""
    letters = np.array(list(string.ascii_lowercase))
    words = ["".join(rng.choice(letters, n)) for n in rng.integers(2, 10, n_known)]
    shares = 1 / np.arange(1, n_known + 1)  # Zipf's law
    drawn = rng.choice(n_known, (n_rows, n_words), p=shares / shares.sum())
    return pd.Series(map(" ".join, np.array(words, object)[drawn].tolist()))


def generated(n_rows):
    """Texts of 50 words. Half of the rare rows, and a few others, end in a clue."""
    rng = np.random.default_rng(0)
    y = rng.random(n_rows) < 0.05
    has_clue = rng.random(n_rows) < np.where(y, 0.5, 0.02)
    clues = "clue" + random_texts(n_rows, 1, rng, n_known=200)
    last = clues.where(has_clue, random_texts(n_rows, 1, rng))
    return pd.DataFrame({"text": random_texts(n_rows, 49, rng) + " " + last}), y


def _warm():
    cpu_seconds(UMCCMClassifier().fit, *generated(2000))


def words(data, environment):
    _warm()
    for load, seeds in TABLES.items():
        table, texts = load()
        for seed in seeds:
            run = {"dataset": load.__name__, "seed": seed}
            yield {**run, "method": "UMCCM", **by_us(table, seed)}
            yield {**run, "method": "CatBoost", **by_catboost(table, texts, seed)}


def report_words(results):
    yield "## Free text"
    yield (
        "Real tables; the test rows are a random quarter, or of birds the last. "
        "CatBoost is given `text_features`, and decides by probability ÷ class "
        "frequency. Seconds are those of one core."
    )
    means = results.drop(columns="seed").groupby(["dataset", "method"], sort=False)
    yield as_markdown(means.mean())


def random_words(data, environment):
    """Add a column of 20 random words to tables that have no text."""
    for load in (business.churn, business.lending, business.birds):
        for seed in business.SEEDS:
            table = load(seed)
            noise = random_texts(len(table.y), 20, np.random.default_rng(seed))
            without = by_us(table, seed)
            table.X["note"] = noise.to_numpy()
            beside = by_us(table, seed)
            lost = {m: without[m] - beside[m] for m in ("g_mean", "average_precision")}
            yield {"dataset": load.__name__, **lost}


def report_random_words(results):
    yield "What a column of 20 random words costs, over three seeds:"
    yield as_markdown(results.groupby("dataset", sort=False).mean())


def words_time(data, environment):
    _warm()
    for job, ours, peer in chain(_many_texts(), _one_row_of_birds(), _without_text()):
        yield {"job": job, "ours": ours, "peer": peer}


def _best_of_three(ours, peer):
    return np.min([(ours(), peer()) for _ in range(3)], axis=0)


def _milliseconds(model, row):
    return 1000 * least_seconds(partial(model.predict_proba, row))


def _many_texts():
    X, y = generated(100_000)
    model = UMCCMClassifier(random_state=0)
    plain = make_pipeline(TfidfVectorizer(), LogisticRegression())
    times = _best_of_three(
        partial(cpu_seconds, model.fit, X, y),
        partial(cpu_seconds, plain.fit, X["text"], y),
    )
    yield "Fit 100,000 generated texts of 50 words, in s", *times
    times = _milliseconds(model, X[:1]), _milliseconds(plain, X["text"][:1])
    yield "Score one of them, in ms", *times


def _one_row_of_birds():
    table, _ = birds()
    with_words = UMCCMClassifier(random_state=0)
    without = UMCCMClassifier(random_state=0, column_kinds={"remarks": "ignored"})
    for model in (with_words, without):
        cpu_seconds(model.fit, table.X, table.y)
    raw = table.X.dropna().head(1)
    parsed = raw.assign(date=pd.to_datetime(raw["date"]))
    for form, row in {"a datetime": parsed, "text": raw}.items():
        times = _milliseconds(with_words, row), _milliseconds(without, row)
        yield f"Score one row of birds, its date as {form}, in ms", *times


def _without_text():
    def without_search(fit):
        with mock.patch.object(kinds, "settle_words"):
            return fit()

    for load in (business.churn, business.flights):
        table = load(0)
        fit = partial(
            cpu_seconds, UMCCMClassifier(random_state=0).fit, table.X, table.y
        )
        times = _best_of_three(fit, partial(without_search, fit))
        yield f"Fit {load.__name__}, in s", *times


def report_words_time(results):
    yield (
        "The peer is `TfidfVectorizer` with one logistic regression, at defaults. "
        "For birds it is our model without the remarks; for churn and flights, which "
        "have no text, our fit without the search for it."
    )
    ratios = results.assign(ratio=results["ours"] / results["peer"])
    yield as_markdown(ratios.set_index("job"))


def as_markdown(table):
    shown = table.map("{:.3f}".format, na_action="ignore").fillna("").reset_index()
    shown.columns = [c.replace("_", " ").capitalize() for c in shown]
    return shown.to_markdown(index=False, tablefmt="github", disable_numparse=True)
