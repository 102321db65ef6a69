"""Two of our baselines, beside their authors' figures and their authors' code."""

import pandas as pd
from scipy.stats import wilcoxon
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.tables import markdown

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
    by_set = scores.pivot_table("balanced_accuracy", "dataset", "method")
    table = pd.DataFrame(
        {
            "Published": PUBLISHED,
            "Ours": by_set.mean(),
            "Lowest repeat": by_repeat.min(),
            "Highest repeat": by_repeat.max(),
        }
    )
    test = wilcoxon(by_set["eusboost"], by_set["rusboost"], zero_method="zsplit")
    yield "## Beside EUSBoost's paper"
    yield markdown(table.rename_axis(f"Balanced accuracy on {len(by_set)} sets"))
    yield f"Wilcoxon's test of the gap between ours gives p = {test.pvalue:.2f}."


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
    titles = {"g_mean": "G-means", "average_precision": "Average precision"}
    means = scores.groupby("method")[[*titles]].mean().rename(columns=titles)
    yield "## Beside the self-paced ensemble's package"
    yield markdown(means.rename_axis(f"Mean of {scores['dataset'].nunique()} sets"))
