"""The named methods, learners and scores. `--help` needs it to import quickly."""

from typing import NamedTuple


class NamedMethod(NamedTuple):
    """A built-in method. It is imported only when it is asked for."""

    description: str
    factory: str  # a class or a function that makes it, as module:name


class NamedLearner(NamedTuple):
    """A built-in classifier, to follow a sampler."""

    factory: str
    parameters: dict[str, int]


_BAGGING = "umccm.experiments.bagging"
_BOOSTING = "umccm.experiments.boosting"
_CHC = "umccm.experiments.chc"
_CONTROLS = "umccm.experiments.controls"
_SELF_PACED = "umccm.experiments.self_paced"
_VARIANTS = "umccm.experiments.baselines.variants"
_OVER = "imblearn.over_sampling"
_UNDER = "imblearn.under_sampling"

METHODS = {
    "umccm": NamedMethod("UMCCMClassifier", "umccm:UMCCMClassifier"),
    "umccm-prototypes": NamedMethod(
        "UMCCMPrototypeClassifier", "umccm:UMCCMPrototypeClassifier"
    ),
    "umccm-sampler": NamedMethod("UMCCMSampler", "umccm:UMCCMSampler"),
    "umccm-paper": NamedMethod(
        "UMCCMSampler, as printed in the paper", f"{_VARIANTS}:as_printed"
    ),
    "umccm-plain": NamedMethod(
        "UMCCMClassifier without invented columns", f"{_VARIANTS}:without_formulas"
    ),
    "umccm-random": NamedMethod(
        "UMCCMClassifier on random subsets", f"{_VARIANTS}:without_search"
    ),
    "chc": NamedMethod("evolutionary under-sampling by CHC", f"{_CHC}:CHCSampler"),
    "eus-ms": NamedMethod("EUS with majority selection", f"{_CHC}:EUSSampler"),
    "random-search": NamedMethod(
        "the best of many random subsets", f"{_CONTROLS}:RandomSearchSampler"
    ),
    "hill-climbing": NamedMethod(
        "under-sampling by swaps of one row", f"{_CONTROLS}:HillClimbingSampler"
    ),
    "rus": NamedMethod("random under-sampling", f"{_UNDER}:RandomUnderSampler"),
    "ros": NamedMethod("random over-sampling", f"{_OVER}:RandomOverSampler"),
    "smote": NamedMethod("SMOTE", f"{_OVER}:SMOTE"),
    "borderline-smote": NamedMethod("Borderline-SMOTE", f"{_OVER}:BorderlineSMOTE"),
    "svm-smote": NamedMethod("SVM-SMOTE", f"{_OVER}:SVMSMOTE"),
    "kmeans-smote": NamedMethod("k-means SMOTE", f"{_OVER}:KMeansSMOTE"),
    "smote-enn": NamedMethod("SMOTE, then ENN", "imblearn.combine:SMOTEENN"),
    "smote-tomek": NamedMethod(
        "SMOTE, then Tomek links", "imblearn.combine:SMOTETomek"
    ),
    "adasyn": NamedMethod("ADASYN", f"{_OVER}:ADASYN"),
    "tomek": NamedMethod("Tomek links", f"{_UNDER}:TomekLinks"),
    "enn": NamedMethod(
        "edited nearest neighbours", f"{_UNDER}:EditedNearestNeighbours"
    ),
    "oss": NamedMethod("one-sided selection", f"{_UNDER}:OneSidedSelection"),
    "ncr": NamedMethod(
        "neighbourhood cleaning rule", f"{_UNDER}:NeighbourhoodCleaningRule"
    ),
    "cnn": NamedMethod(
        "condensed nearest neighbour", f"{_UNDER}:CondensedNearestNeighbour"
    ),
    "nearmiss": NamedMethod("NearMiss-1", f"{_UNDER}:NearMiss"),
    "iht": NamedMethod(
        "instance hardness threshold", f"{_UNDER}:InstanceHardnessThreshold"
    ),
    "balanced-forest": NamedMethod(
        "BalancedRandomForest",
        "imblearn.ensemble:BalancedRandomForestClassifier",
    ),
    "balanced-bagging": NamedMethod(
        "BalancedBagging",
        f"{_VARIANTS}:balanced_bagging",
    ),
    "under-bagging": NamedMethod("UnderBagging", f"{_VARIANTS}:under_bagging"),
    "smote-bagging": NamedMethod("SMOTEBagging", f"{_BAGGING}:SMOTEBaggingClassifier"),
    "easy-ensemble": NamedMethod(
        "EasyEnsemble", "imblearn.ensemble:EasyEnsembleClassifier"
    ),
    "rusboost": NamedMethod("RUSBoost", f"{_BOOSTING}:RUSBoostClassifier"),
    "smoteboost": NamedMethod("SMOTEBoost", f"{_BOOSTING}:SMOTEBoostClassifier"),
    "eusboost": NamedMethod("EUSBoost", f"{_BOOSTING}:EUSBoostClassifier"),
    "self-paced": NamedMethod(
        "self-paced ensemble",
        f"{_SELF_PACED}:SelfPacedClassifier",
    ),
    "lightgbm": NamedMethod(
        "LightGBM, with balanced weights", f"{_VARIANTS}:weighted_lightgbm"
    ),
}
# These are made from the learner, which their factory takes as its argument.
LEARNER_METHODS = {
    "none": NamedMethod("the learner, with no resampling", "sklearn.base:clone"),
    "class-weights": NamedMethod(
        "the learner, with balanced weights", f"{_VARIANTS}:class_weighted"
    ),
    "tuned-threshold": NamedMethod(
        "the learner, cut for the best G-means", f"{_VARIANTS}:tuned"
    ),
}
DEFAULT_METHODS = ("umccm", "none", "rus", "smote", "balanced-forest")

LEARNERS = {
    "forest": NamedLearner("sklearn.ensemble:RandomForestClassifier", {}),
    "tree": NamedLearner("sklearn.tree:DecisionTreeClassifier", {}),
    "1nn": NamedLearner("sklearn.neighbors:KNeighborsClassifier", {"n_neighbors": 1}),
    "5nn": NamedLearner("sklearn.neighbors:KNeighborsClassifier", {"n_neighbors": 5}),
    "logistic": NamedLearner(
        "sklearn.linear_model:LogisticRegression", {"max_iter": 1000}
    ),
    "svm": NamedLearner("sklearn.svm:SVC", {}),
}
DEFAULT_LEARNER = "forest"
DEFAULT_FOLDS = 5
PREPROCESSING = ("umccm", "minmax", "none")

HIGHER_IS_BETTER, LOWER_IS_BETTER = 1, -1


class Metric(NamedTuple):
    """How a column of the scores is shown and ranked."""

    title: str
    sign: int = HIGHER_IS_BETTER  # Multiplied by this, higher is better.
    decimals: int = 3
    has_best: bool = True  # A count of work done is neither good nor bad.

    @property
    def lower_is_better(self) -> bool:
        return self.sign == LOWER_IS_BETTER


METRICS = {
    "g_mean": Metric("G-means"),
    "tp_rate": Metric("TP-rate"),
    "tn_rate": Metric("TN-rate"),
    "fp_rate": Metric("FP-rate", LOWER_IS_BETTER),
    "precision": Metric("Precision"),
    "f1": Metric("F1 of the positive class"),
    "macro_f1": Metric("Macro F1"),
    "micro_f1": Metric("Micro F1"),
    "balanced_accuracy": Metric("Balanced accuracy"),
    "mcc": Metric("Matthews' correlation"),
    "kappa": Metric("Cohen's kappa"),
    "roc_auc": Metric("ROC AUC"),
    "average_precision": Metric("Average precision"),
    "brier": Metric("Brier score", LOWER_IS_BETTER),
    "rows_kept": Metric("Rows kept", LOWER_IS_BETTER, decimals=0),
    "reduction_rate": Metric("Reduction rate"),
    "n_evaluations": Metric("Evaluations", LOWER_IS_BETTER, decimals=0, has_best=False),
    "fit_seconds": Metric("Fit seconds", LOWER_IS_BETTER),
    "predict_seconds": Metric("Predict seconds", LOWER_IS_BETTER),
}
MEAN_RANK = Metric("Mean rank", LOWER_IS_BETTER, decimals=2)
# The default region of practical equivalence: a smaller gap in a score does not matter.
ROPE = 0.01

# The columns of `Comparison.scores` before and after the metrics.
LEADING_COLUMNS = ("dataset", "method", "learner", "fold", "seed")
TRAILING_COLUMNS = ("resample_seconds", "encode_seconds", "error")

# The bundled data sets. The paper's fifth, Flag, has to be fetched.
PAPER_DATA = ("german", "vehicle", "satimage", "nursery")
