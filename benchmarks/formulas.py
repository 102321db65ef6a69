"""Invented columns: what they gain, what is found, what is not, and what it costs."""

import time
import timeit
import warnings
from functools import partial
from itertools import combinations, islice
from random import Random
from unittest.mock import patch

import numpy as np
import pandas as pd
from imblearn.ensemble import BalancedRandomForestClassifier
from joblib import Memory
from scipy.stats import norm, rankdata, spearmanr
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks import business, unseen
from benchmarks.data import SUITE, VERY_LARGE, generated
from benchmarks.tables import TITLES, markdown
from umccm import UMCCMClassifier
from umccm.encoding import TableEncoder
from umccm.evolution.columns.arithmetic import Arithmetic
from umccm.evolution.columns.search import finds_among, first_population
from umccm.evolution.columns.trees import TreeOperators
from umccm.metrics import g_mean

SEEDS = (0, 1, 2)
OURS, PLAIN = "umccm", "umccm-plain"
MAX_FORMULAS = {OURS: 8, PLAIN: 0}
SCORES = ["roc_auc", "average_precision", "g_mean"]
HEADINGS = TITLES | {
    "dataset": "Table",
    "collection": "Collection",
    "case": "Case",
    "law": "Law",
    "method": "Method",
    "seconds": "Seconds to fit",
    "time": "Ratio of fit times",
    "found": "Laws found",
    "budget": "Formulas that a member judged",
    "has_formulas": "Fits with a formula",
    "oob_score": "Own estimate",
    "last_quarter": "On the last quarter",
    "fit": "Fit",
    "score_50k_rows": "Score 50,000 rows",
    "score_1000_singly": "Score 1,000 rows, one by one",
}


def _markdown(frame, digits=3):
    """Return a table under plain headings, with a column for each index level."""
    frame = frame.reset_index().rename(columns=HEADINGS)
    return markdown(frame.set_index(frame.columns[0]), digits)


def _fit(X, y, method=OURS, seed=0, groups=None):
    model = UMCCMClassifier(max_formulas=MAX_FORMULAS[method], random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X, y, groups=groups)


def _scored(X, y, train, test, method, seed):
    """Fit, and score the rarest class on the test rows."""
    start = time.process_time()
    model = _fit(X.take(train, axis=0), y[train], method, seed)
    spent = time.process_time() - start
    probabilities = model.predict_proba(X.take(test, axis=0))
    rare = probabilities[:, model.classes_ == model.label_][:, 0]
    return {
        "roc_auc": roc_auc_score(y[test] == model.label_, rare),
        "average_precision": average_precision_score(y[test] == model.label_, rare),
        "g_mean": g_mean(y[test], model.decide(probabilities)),
        "seconds": spent,
    }


def _three_folds(y):
    return list(StratifiedKFold(3, shuffle=True, random_state=0).split(y, y))


def _warm():
    _fit(*generated(400, rare=0.2))


# TabArena's public tasks

FILES = ["access", "bank", "jm1", "polish", "machines"]
# The gain on polish is an artefact of how it was compiled, and machines is simulated.
APART = ["polish", "machines"]
N_BAGS = 5
PATIENCE = 50  # rounds without a gain, after which CatBoost stops


def _tasks(data):
    yield from data.each(["german", "pima"])
    churn = business.churn(0)
    yield "churn", (churn.X, churn.y.to_numpy(int))
    for name in FILES:
        if data.folder and (path := data.folder / f"{name}.parquet").exists():
            table = pd.read_parquet(path)
            yield name, (table.iloc[:, :-1], table.iloc[:, -1].to_numpy(int))
        else:
            data.skipped.add(name)


def _bagged_catboost(X, y, X_test):
    """Return the mean probabilities of models that each stop early on a fold."""
    from catboost import CatBoostClassifier

    start, probabilities = time.process_time(), 0
    for train, stop in StratifiedKFold(N_BAGS, shuffle=True, random_state=0).split(
        X, y
    ):
        model = CatBoostClassifier(
            cat_features=list(X.select_dtypes(exclude="number")),
            early_stopping_rounds=PATIENCE,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        )
        model.fit(X.iloc[train], y[train], eval_set=(X.iloc[stop], y[stop]))
        probabilities += model.predict_proba(X_test)[:, 1] / N_BAGS
    return probabilities, time.process_time() - start


def formula_tasks(data, out):
    """CatBoost takes most of the time, so its scores are kept in `out`."""
    catboost = Memory(out / "formulas-catboost", verbose=0).cache(_bagged_catboost)
    _warm()
    for name, (X, y) in _tasks(data):
        # CatBoost is told that the numbers of access are codes. We are not.
        prepared = business.without_missing_text(
            X.astype(str) if name == "access" else X
        )
        for train, test in _three_folds(y):
            for method in MAX_FORMULAS:
                scores = _scored(X, y, train, test, method, seed=0)
                yield {"dataset": name, "method": method, **scores}
            rare, spent = catboost(prepared.iloc[train], y[train], prepared.iloc[test])
            yield {
                "dataset": name,
                "method": "CatBoost",
                "roc_auc": roc_auc_score(y[test], rare),
                "average_precision": average_precision_score(y[test], rare),
                "seconds": spent,
            }


def report_formula_tasks(results):
    yield "## Invented columns on TabArena's tasks"
    yield f"Three folds. CatBoost is bagged over {N_BAGS} folds, and stopped early."
    for measure in ("roc_auc", "average_precision", "seconds"):
        table = results.pivot_table(measure, "dataset", "method")
        mean = table.drop(APART, errors="ignore").mean()
        table.loc[f"Mean, without {' and '.join(APART)}"] = mean
        yield _markdown(table.rename_axis(measure))


# The suite, the business tables and the thirty more


def _tables(data, seed):
    """Yield each table's collection and name, X, y, and its splits."""
    for name, (X, y) in data.each(SUITE):
        yield "suite", name, X, y, _three_folds(y)
    for load in business.TABLES:
        table = load(seed)
        yield (
            "business",
            load.__name__,
            table.X,
            table.y.to_numpy(),
            [table.split(seed)],
        )
    for task in unseen.TASKS:
        X, y = task.load()
        yield "thirty more", task.source, X, y, list(islice(task.splits(X, y), 2))


def formula_gains(data, out):
    _warm()
    for seed in SEEDS:
        for collection, name, X, y, splits in _tables(data, seed):
            for method in MAX_FORMULAS:
                run = {"collection": collection, "dataset": name, "method": method}
                scores = [_scored(X, y, *split, method, seed) for split in splits]
                yield run | pd.DataFrame(scores).mean().to_dict()


def report_formula_gains(results):
    yield "## Invented columns on the other real tables"
    yield f"The default less `{PLAIN}`, over three seeds; and the ratio of fit times."
    means = results.groupby(["method", "collection", "dataset"]).mean()
    gains = (means.loc[OURS] - means.loc[PLAIN])[SCORES]
    totals = means["seconds"].groupby(["method", "collection"]).sum()
    in_the_mean = gains.groupby("collection").mean()
    yield _markdown(in_the_mean.assign(time=totals[OURS] / totals[PLAIN]))
    changed = gains[gains.any(axis=1)].sort_values("average_precision", ascending=False)
    yield f"Of the {len(gains)} tables, the search changes only these."
    yield _markdown(changed.swaplevel())


# Planted laws

LAWS = [
    *("a * b / c", "(a - b) / c", "(a + b) * c", "a + b - c", "a / (b * c)"),
    *("a * b - c * d", "(a + b) / (c + d)", "a * b / (c * d)", "(a - b) * c / d"),
    "(a + b + c) / d",
]
LAW_NOISE = 0.3  # beside the law's normal score
MIN_RANK_CORRELATION = 0.95  # of a formula that has found the law


def planted(law, seed, n_rows=5000, n_columns=60):
    """Return positive numbers, of which a few decide by a law which 7% are rare."""
    rng = np.random.default_rng([seed, LAWS.index(law)])
    names = rng.permutation([*"abcd", *(f"x{j}" for j in range(4, n_columns))])
    X = pd.DataFrame(rng.gamma(3, size=(n_rows, n_columns)), columns=names)
    risk = norm.ppf(rankdata(X.eval(law)) / (n_rows + 1))
    risk += rng.normal(0, LAW_NOISE, n_rows)
    return X, risk > np.quantile(risk, 0.93)


def _has_law(model, X, law):
    """Whether a formula has just the law's columns, and ranks the rows as it does."""
    return any(
        set(columns) == set(law) & set("abcd")
        and abs(spearmanr(X.eval(formula), X.eval(law))[0]) >= MIN_RANK_CORRELATION
        for formula, columns, _ in model.formulas_.itertuples(index=False)
    )


def _pairs_alone(language, budget, rng):
    """Return the pairs of the most important columns."""
    weights = language.importances
    pairs = sorted(
        combinations(weights, 2), key=lambda p: -weights[p[0]] * weights[p[1]]
    )
    return [(symbol, *pair) for pair in pairs for symbol in language.operators][:budget]


def _random_formulas(language, budget, rng):
    """Return random trees, whose operands are drawn by importance as mutation's are."""
    source = Random(int(rng.integers(2**32)))
    trees, formulas = TreeOperators(language, source), {}
    operands, weights = zip(*language.importances.items(), strict=True)
    while len(formulas) < budget:
        size = source.randint(2, language.max_operands)
        formula = trees.random_tree(source.choices(operands, weights, k=size))
        if language.allows(formula):
            formulas[formula] = None
    return list(formulas)


def _without_breeding(propose, budget, language, most, rng):
    """Select among some formulas by the search's own evidence."""
    with patch.object(language, "pairs", partial(propose, language, budget, rng)):
        objective = first_population(language, most)
    if objective is None:
        return []
    return finds_among(objective.starts, objective.candidates, language)


def planted_laws(data, out):
    """Each control judges as many formulas as the co-evolution did on that table."""
    controls = {"random search": _random_formulas, "pairs alone": _pairs_alone}
    counting = patch.object(
        Arithmetic, "effects", autospec=True, side_effect=Arithmetic.effects
    )
    for seed in SEEDS:
        for law in LAWS:
            X, y = planted(law, seed)
            with counting as effects:
                models = {"co-evolution": _fit(X, y, seed=seed)}
            judged = [each for call in effects.call_args_list for each in call.args[1]]
            n_formulas = sum(not isinstance(each, int) for each in judged)
            budget = n_formulas // len(models["co-evolution"].history_)
            for name, propose in controls.items():
                search = partial(_without_breeding, propose, budget)
                with patch("umccm.committee.inventing.search", search):
                    models[name] = _fit(X, y, seed=seed)
            for name, model in models.items():
                yield {
                    "law": law,
                    "method": name,
                    "found": _has_law(model, X, law),
                    "budget": budget,
                    "average_precision": model.estimates_["average_precision"].min(),
                }


def report_planted_laws(results):
    yield "## Planted laws"
    yield "Generated tables, over three seeds. What is found is given as a share."
    yield _markdown(results.drop(columns="law").groupby("method", sort=False).mean())
    yield _markdown(results.pivot_table("found", "law", "method", sort=False), digits=2)


# Nothing to find

N_NULL_FITS = 40


def _noise(n_rows, rng):
    X = pd.DataFrame(rng.lognormal(size=(n_rows, 10))).add_prefix("x")
    return X.assign(
        **{f"c{k}": rng.integers(k, size=n_rows).astype(str) for k in (3, 30)}
    )


def _shuffled_rows(rng):
    """A real table, with its labels in random order."""
    churn = business.churn(0)
    return churn.X[:2000], rng.permutation(churn.y[:2000])


def _shuffled_units(rng, n_units=250, n_visits=8):
    """Patients whose visits are much alike, each with a random label."""
    unit = np.arange(n_units).repeat(n_visits)
    X = _noise(n_units, rng).iloc[unit].reset_index(drop=True)
    X.iloc[:, :10] *= rng.lognormal(0, 0.05, (len(X), 10))
    return X.assign(patient=[f"P{k}" for k in unit]), (rng.random(n_units) < 0.15)[unit]


def _late_burst(rng, n_rows=2600):
    """Accounts, whose opened + tenure is the date. Training ends in a burst."""
    day = np.sort(rng.uniform(0, 800, n_rows))
    tenure = rng.integers(2000, size=n_rows)
    X = _noise(n_rows, rng).assign(tenure=tenure, opened=(day - tenure).round())
    X["date"] = pd.Timestamp("2020") + pd.to_timedelta(day, "D")
    chances = np.where((day > 540) & (day < 600), 0.4, 0.04) * np.where(
        X["x0"] > 1, 2, 1
    )
    return X, rng.random(n_rows) < chances


def false_formulas(data, out):
    """Train on the first three quarters of the rows, and test on the last."""
    for make in (_shuffled_rows, _shuffled_units, _late_burst):
        for seed in range(N_NULL_FITS):
            X, y = make(np.random.default_rng(seed))
            end = 3 * len(y) // 4
            for method in MAX_FORMULAS:
                model = _fit(X[:end], y[:end], method, seed)
                yield {
                    "case": make.__name__.strip("_").replace("_", " "),
                    "method": method,
                    "has_formulas": len(model.formulas_) > 0,
                    "oob_score": model.oob_score_,
                    "last_quarter": g_mean(y[end:], model.predict(X[end:])),
                }


def report_false_formulas(results):
    yield "## Tables with nothing to invent"
    yield f"The share of {N_NULL_FITS} fits that list a formula; and mean G-means."
    yield _markdown(results.groupby(["case", "method"], sort=False).mean())


# Time


def _least_cpu_seconds(job, repeats):
    return min(timeit.repeat(job, timer=time.process_time, number=1, repeat=repeats))


def formula_time(data, out):
    """Our fit includes the encoding; the forest gets its matrix ready-made."""
    _warm()
    for name, (X, y) in data.each(["vehicle", "german", *VERY_LARGE]):
        rows = X.take(np.random.default_rng(0).choice(len(y), 50_000), axis=0)
        for method in MAX_FORMULAS:
            start = time.process_time()
            model = _fit(X, y, method)
            spent = time.process_time() - start
            of_one_row = _least_cpu_seconds(partial(model.predict, rows[:1]), 100)
            yield {
                "dataset": name,
                "method": method,
                "fit": spent,
                "score_50k_rows": _least_cpu_seconds(partial(model.predict, rows), 3),
                "score_1000_singly": 1000 * of_one_row,
            }
        encoded, start = TableEncoder().fit_transform(X), time.process_time()
        BalancedRandomForestClassifier(random_state=0).fit(encoded, y)
        spent = time.process_time() - start
        yield {"dataset": name, "method": "BalancedRandomForest", "fit": spent}


def report_formula_time(results):
    yield "## The time of invented columns"
    yield "Seconds on one core."
    yield _markdown(results.set_index(["dataset", "method"]))
