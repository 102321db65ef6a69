"""Does `evaluate` raise an alarm when a model breaks its promise, and only then?"""

import warnings

import numpy as np
import pandas as pd

from benchmarks import business
from benchmarks.business import Business
from benchmarks.tables import markdown
from umccm import UMCCMClassifier, UMCCMPrototypeClassifier, evaluate

SEEDS = (0, 1, 2)
POINTS = {
    "balanced costs": None,
    "a recall of 0.8": {"recall": 0.8},
    "a flag rate of 1%": {"flag_rate": 0.01},
}
SAMPLE_ROWS = 500  # Beside all the test rows, a sample of them is evaluated.
KEPT_OF_THE_RARE_CLASS = 0.25  # where its share is changed
SEVERAL_CLASSES = ["car", "flare", "page-blocks", "dermatology"]
VERDICTS = ["kept", "unclear", "worse"]
CARDS = "cards.parquet"


def _fit(model, X, y, rows):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about the columns' roles.
        return model.fit(X.iloc[rows], y[rows])


def _judged(model, X, y):
    """Evaluate, and return the verdict with the figures behind it."""
    result = evaluate(model, X, y)
    record = {
        "alarm": result.alarm,
        "verdict": result.verdict,
        "drifted": bool(result.findings),
        "worse": " ".join(result.worse),
    }
    for rate in ("recall", "precision"):
        record[rate] = result.scores["value"][f"{rate}_{result.label}"]
        record[f"promised_{rate}"] = result.promised(f"{rate}_{result.label}")
    return record


def _on_random_split(model, X, y, seed, points):
    """Yield the verdicts on a random quarter of the rows, and on parts of it."""
    rng = np.random.default_rng(seed)
    train, test = np.split(rng.permutation(len(y)), [3 * len(y) // 4])
    _fit(model, X, y, train)
    is_kept = (y[test] != model.label_) | (
        rng.random(len(test)) < KEPT_OF_THE_RARE_CLASS
    )
    parts = {"all test rows": test, "a rarer class": test[is_kept]}
    for point in points:
        if len(test) > SAMPLE_ROWS:
            parts[f"{SAMPLE_ROWS} rows"] = rng.choice(test, SAMPLE_ROWS, replace=False)
        model.set_params(operating_point=POINTS[point])
        for part, rows in parts.items():
            yield {
                "point": point,
                "rows": part,
                **_judged(model, X.iloc[rows], y[rows]),
            }


def false_alarms(data, environment):
    """Nothing has changed on a random split, so any alarm is false."""
    balanced = ["balanced costs"]
    for load in business.TABLES:
        for seed in SEEDS:
            table = load(seed)
            X, y = table.X, table.y.to_numpy()
            runs = {"business tables": (UMCCMClassifier(random_state=seed), POINTS)}
            if seed == SEEDS[0]:  # Prototypes take longer to fit.
                model = UMCCMPrototypeClassifier(random_state=seed)
                runs["prototypes"] = (model, balanced)
            for kind, (model, points) in runs.items():
                for record in _on_random_split(model, X, y, seed, points):
                    yield {"kind": kind, "dataset": load.__name__, **record}
    for name, (X, y) in data.each(SEVERAL_CLASSES):
        for seed in SEEDS:
            model = UMCCMClassifier(random_state=seed)
            for record in _on_random_split(model, X, np.asarray(y), seed, balanced):
                yield {"kind": "several classes", "dataset": name, **record}


def report_false_alarms(results):
    yield "## The verdict on random splits"
    yield (
        "A random quarter of each table is evaluated: whole, in a sample, and with "
        f"{KEPT_OF_THE_RARE_CLASS:.0%} of its rare rows. The classifier decides on the "
        f"business tables by {', by '.join(POINTS)}. The figures are shares of the "
        "evaluations. A rarer class may truly move the columns, so there only the "
        "verdict must hold."
    )
    shares = results.assign(**{each: results["verdict"] == each for each in VERDICTS})
    by_case = shares.groupby(["kind", "rows"], sort=False)
    table = by_case[[*VERDICTS, "drifted", "alarm"]].mean()
    table.insert(0, "evaluations", by_case.size().map(str))
    table.index = [f"{kind.capitalize()}, {rows}" for kind, rows in table.index]
    yield markdown(table.rename(columns=str.capitalize))


def cards_table(data):
    """Yield the simulated card payments, if their file is at hand."""
    if not (data.folder and (data.folder / CARDS).exists()):
        data.skipped.add("cards")
        return
    table = pd.read_parquet(data.folder / CARDS)
    time = table.select_dtypes("datetime").columns[0]
    yield "cards", Business(table.iloc[:, :-1], table.iloc[:, -1] == 1, time)


def broken_promises(data, environment):
    """The last quarter of each table, with its own labels and with them shuffled."""
    tables = [(load.__name__, load(0)) for load in business.TABLES]
    for name, table in [*tables, *cards_table(data)]:
        train, test = table.split(0)
        X, y = table.X, table.y.to_numpy()
        model = _fit(UMCCMClassifier(random_state=0), X, y, train)
        yield {
            "dataset": name,
            "labels": "own",
            **_judged(model, X.iloc[test], y[test]),
        }
        for seed in SEEDS:
            shuffled = np.random.default_rng(seed).permutation(y[test])
            record = _judged(model, X.iloc[test], shuffled)
            yield {"dataset": name, "labels": "shuffled", **record}


def report_broken_promises(results):
    yield "## The verdict on later rows"
    yield (
        "The last quarter of each table; of one without a time, a random quarter. The "
        "last column counts the verdicts of worse once its labels were shuffled."
    )
    own = results[results["labels"] == "own"].set_index("dataset")
    figures = ["promised_recall", "recall", "promised_precision", "precision"]
    table = own[[*figures, "verdict"]].assign(
        drift=own["drifted"].map({True: "yes", False: "no"})
    )
    shuffled = results[results["labels"] == "shuffled"]
    n_alarms = (shuffled["verdict"] == "worse").groupby(shuffled["dataset"]).sum()
    table["shuffled"] = n_alarms.map(lambda count: f"{count} of {len(SEEDS)}")
    yield markdown(table.rename(columns=lambda n: n.replace("_", " ").capitalize()), 2)
