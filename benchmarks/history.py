"""An entity's past: on card payments, on real tables of events, and in time.

Each part yields dicts, and its `report_` twin turns their table into Markdown blocks.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, precision_score, recall_score

from benchmarks import business, event_tables
from benchmarks.business import SEEDS, Business
from benchmarks.speed import seconds as least_seconds
from benchmarks.verdict import cards_table
from benchmarks.words import as_markdown, cpu_seconds
from umccm import UMCCMClassifier
from umccm.encoding.history import History
from umccm.metrics import g_mean

WEEK = pd.Timedelta(days=7)
ASKED = 0.7
WINDOWS = ("1D", "7D", "30D")  # those of the Fraud Detection Handbook


class WithoutHistory(UMCCMClassifier):
    """It gives entities class rates from all rows, and takes every label as it is."""

    _without_steps = (History,)


METHODS = {"With history": UMCCMClassifier, "Without": WithoutHistory}


def _fitted(kind, X, y, seed):
    model = kind(random_state=seed)
    cpu_seconds(model.fit, X, y)
    return model


def _scores(model, X, y):
    chances = model.predict_proba(X)
    return {
        "estimate": model.oob_score_,
        "g_mean": g_mean(y, model.decide(chances)),
        "average_precision": average_precision_score(y, chances[:, 1]),
    }


def _parts(table, seed):
    """Return the training rows, their labels, the test rows and theirs."""
    y = table.y.to_numpy()
    train, test = table.split(seed)
    return table.X.iloc[train], y[train], table.X.iloc[test], y[test]


def _asked(model, X, y):
    """Return what an asked precision, and an asked recall, come to."""
    reached = {}
    for name, measure in {"precision": precision_score, "recall": recall_score}.items():
        model.set_params(operating_point={name: ASKED})
        reached[name] = measure(y, model.predict(X))
    return reached


def cards(data, environment):
    for _, table in cards_table(data):
        at_random = Business(table.X, table.y)
        for seed in SEEDS:
            for method, kind in METHODS.items():
                for case, scores in _cases(table, at_random, kind, seed):
                    yield {"case": case, "method": method, "seed": seed, **scores}


def _cases(table, at_random, kind, seed):
    X, y, *tested = _parts(table, seed)
    model = _fitted(kind, X, y, seed)
    yield "The last quarter", _scores(model, *tested) | _asked(model, *tested)
    age = (X[table.date].max() - X[table.date]).dt.days.to_numpy()
    for days in (7, 14):
        is_old = age >= days
        model = _fitted(kind, X, y & is_old, seed)
        yield f"{days} days unlabelled", _scores(model, *tested)
        model = _fitted(kind, X[is_old], y[is_old], seed)
        yield f"{days} days left out", _scores(model, *tested)
    X, y, *tested = _parts(at_random, seed)
    yield "A random quarter", _scores(_fitted(kind, X, y, seed), *tested)


def report_cards(results):
    yield "## An entity's past"
    yield (
        "The simulated cards, over three seeds. The middle rows are tested on the last "
        "quarter too: training's last frauds are not yet labelled, or those days are "
        f"left out. Precision and recall are what asking for {ASKED} gave."
    )
    by_case = results.drop(columns="seed").groupby(["case", "method"], sort=False)
    yield as_markdown(by_case.mean())


def _window(X, entity, values, ends, length):
    """Return the count and the sum of each row's entity's `values` up to its end."""
    time = X.iloc[:, 0]
    rows = pd.DataFrame({"time": time, "entity": X[entity], "n": 1, "sum": values})
    rows[["n", "sum"]] = rows.groupby("entity")[["n", "sum"]].cumsum()

    def totals(until):
        asked = rows[["entity"]].assign(time=until.astype(time.dtype))
        found = pd.merge_asof(asked, rows, on="time", by="entity")
        return found[["n", "sum"]].fillna(0).to_numpy().T

    return totals(ends) - totals(ends - pd.Timedelta(length))


def expert_columns(X, y, spent_until, labelled_until):
    """Return windows of spending and of frauds, which end at these times for each row.

    The rows must be in time order.
    """
    time, card, terminal, amount = X.columns
    when = X[time].dt
    columns = {"amount": X[amount], "hour": when.hour, "weekday": when.day_of_week}
    for length in WINDOWS:
        count, spent = _window(X, card, X[amount], spent_until, length)
        columns[f"payments {length}"] = count
        columns[f"mean {length}"] = mean = spent / count.clip(1)
        columns[f"ratio {length}"] = X[amount] / (mean + 1)
        for entity in (card, terminal):
            count, frauds = _window(X, entity, y.astype(int), labelled_until, length)
            columns[f"{entity} rows {length}"] = count
            columns[f"{entity} risk {length}"] = frauds / count.clip(1)
    return pd.DataFrame(columns)


def _weeks(table):
    """Return each row's week, from 0 where the last quarter starts; and that start."""
    time = table.X[table.date]
    start = time.iloc[table.split(0)[1][0]]
    return (time - start) // WEEK, start


def _week_by_week(table, X, make, decide):
    """Refit before each week of the last quarter, on the rows a week older."""
    (weeks, _), y = _weeks(table), table.y.to_numpy()
    chances, flags = [], []
    for week in range(weeks.max() + 1):
        model, is_known = make(), (weeks < week - 1).to_numpy()
        cpu_seconds(model.fit, X[is_known], y[is_known])
        both = model.predict_proba(X[weeks == week])
        chances.extend(both[:, 1])
        flags.extend(decide(model, both, y[is_known].mean()))
    return {
        "g_mean": g_mean(y[weeks >= 0], flags),
        "average_precision": average_precision_score(y[weeks >= 0], chances),
    }


def weekly_refit(data, environment):
    from catboost import CatBoostClassifier

    for _, table in cards_table(data):
        for seed in SEEDS:
            make = partial(UMCCMClassifier, random_state=seed)
            scores = _week_by_week(table, table.X, make, lambda m, p, _: m.decide(p))
            yield {"method": "UMCCM, raw table", **scores}
        make = partial(
            CatBoostClassifier,
            iterations=300,
            learning_rate=0.08,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        )
        weeks, start = _weeks(table)
        now, trained = table.X[table.date], start + (weeks - 1) * WEEK
        for windows, ends in {
            "that end with training": (trained, trained),
            "of spending up to the payment": (now, trained),
            "of frauds too, up to a week before": (now, now - WEEK),
        }.items():
            X = expert_columns(table.X, table.y, *ends)
            scores = _week_by_week(table, X, make, lambda _, p, rate: p[:, 1] > rate)
            yield {"method": f"CatBoost, windows {windows}", **scores}


def report_weekly_refit(results):
    yield (
        "The same quarter, with a refit each week on labels a week old. CatBoost gets "
        "each card's spending, and each card's and terminal's share of frauds, over 1, "
        "7 and 30 days. First those windows end where our history does; then they move "
        "on between refits, which takes a store of the latest payments."
    )
    yield as_markdown(results.groupby("method", sort=False).mean())


def events(data, environment):
    for load in event_tables.RELEASED + event_tables.NAMED:
        for seed in SEEDS:
            X, y, *tested = _parts(load(seed), seed)
            for method, kind in METHODS.items():
                scores = _scores(_fitted(kind, X, y, seed), *tested)
                yield {"dataset": load.__name__, "method": method, **scores}


def report_events(results):
    yield (
        "Real tables, tested on their last quarter, over three seeds. The last three "
        "were named before any was scored; their scores then informed the design."
    )
    yield as_markdown(results.groupby(["dataset", "method"], sort=False).mean())


def history_time(data, environment):
    _fitted(UMCCMClassifier, *event_tables.payments(20_000), seed=0)  # Compile first.
    birds, churn = business.birds(0), business.churn(0)
    birds.X["date"] = pd.to_datetime(birds.X["date"])
    stops = business.stops(0)
    tables = {
        "a million generated payments": event_tables.payments(1_000_000),
        "birds": (birds.X, birds.y),
        "stops without neighbourhoods": (stops.X.drop(columns="neighborhood"), stops.y),
        "churn, which has no time": (churn.X, churn.y),
    }
    for name, (X, y) in tables.items():
        models = [kind(random_state=0) for kind in METHODS.values()]
        fits = [[cpu_seconds(model.fit, X, y) for model in models] for _ in range(2)]
        ours, without = np.min(fits, axis=0)
        yield {"job": f"Fit {name}, in s", "ours": ours, "without": without}
        row = X.dropna().tail(1)
        ours, without = (
            1000 * least_seconds(partial(model.predict_proba, row)) for model in models
        )
        yield {"job": "Score one row of it, in ms", "ours": ours, "without": without}


def report_history_time(results):
    yield "What the history, and the search for it, cost on one core:"
    ratios = results.assign(ratio=results["ours"] / results["without"])
    yield as_markdown(ratios.set_index("job"))
