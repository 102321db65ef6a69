"""Two of our baselines, beside their authors' figures and their authors' code."""

import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.tables import TITLES, by_set, markdown
from umccm.experiments.statistics import against_control

N_FOLDS, N_REPEATS = 5, 3
# The mean balanced accuracy in Galar et al. (2013), who call it AUC.
PUBLISHED = {"eusboost": 0.863, "rusboost": 0.853}
# Our choice of KEEL's sets, within that paper's range of imbalance ratios.
VERY_IMBALANCED = """
ecoli4 ecoli-0-1_vs_5 ecoli-0-1-3-7_vs_2-6 ecoli-0-1-4-6_vs_5 ecoli-0-1-4-7_vs_2-3-5-6
ecoli-0-1-4-7_vs_5-6 ecoli-0-3-4-6_vs_5 ecoli-0-3-4-7_vs_5-6 ecoli-0-6-7_vs_5
glass2 glass4 glass5 glass-0-4_vs_5 glass-0-6_vs_5 glass-0-1-4-6_vs_2 glass-0-1-6_vs_2
glass-0-1-6_vs_5
yeast4 yeast5 yeast6 yeast-1_vs_7 yeast-2_vs_8 yeast-0-5-6-7-9_vs_4 yeast-1-2-8-9_vs_7
yeast-1-4-5-8_vs_7
abalone9-18 abalone19 cleveland-0_vs_4 led7digit-0-2-4-5-6-7-8-9_vs_1
page-blocks-1-3_vs_4 shuttle-c0-vs-c4 shuttle-c2-vs-c4 vowel0
""".split()  # noqa: SIM905
SELF_PACED_SETS = """abalone9-18 ecoli3 glass2 haberman pima vehicle1 winequality-red-4
yeast4""".split()  # noqa: SIM905


def eusboost(data, runs):
    folds = RepeatedStratifiedKFold(
        n_splits=N_FOLDS, n_repeats=N_REPEATS, random_state=0
    )
    methods = {name: name for name in PUBLISHED}
    for name, table in data.each(VERY_IMBALANCED):
        yield runs.scores(name, table, methods, cv=folds, preprocessing="minmax")


def report_eusboost(scores):
    scores = scores.assign(repeat=scores["fold"] // N_FOLDS)
    by_repeat = scores.pivot_table("balanced_accuracy", "repeat", "method")
    of_sets = by_set(scores, "balanced_accuracy")
    table = pd.DataFrame(
        {
            "Published": PUBLISHED,
            "Ours": of_sets.mean(),
            "Lowest repeat": by_repeat.min(),
            "Highest repeat": by_repeat.max(),
        }
    )
    p_value = against_control(of_sets, "eusboost").loc["rusboost", "p_value"]
    yield "## Beside EUSBoost's paper"
    yield markdown(table.rename_axis(f"Balanced accuracy on {len(of_sets)} sets"))
    yield f"Wilcoxon's test of the gap between ours gives p = {p_value:.2f}."


def self_paced(data, runs):
    methods = {"Ours": "self-paced"}
    if runs.environment == "self-paced":
        from imbens.ensemble import SelfPacedEnsembleClassifier

        methods = {
            "imbalanced-ensemble, drawing as ours does": SelfPacedEnsembleClassifier(
                replacement=False, soft_resample_flag=True
            ),
            "imbalanced-ensemble, at its defaults": SelfPacedEnsembleClassifier(),
        }
    for name, table in data.each(SELF_PACED_SETS):
        yield runs.scores(name, table, methods)


def report_self_paced(scores):
    means = scores.groupby("method")[["g_mean", "average_precision"]].mean()
    means = means.rename(columns=TITLES)
    yield "## Beside the self-paced ensemble's package"
    yield markdown(means.rename_axis(f"Mean of {scores['dataset'].nunique()} sets"))
