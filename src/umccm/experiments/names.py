"""The named methods, learners and scores. `--help` reads this, so it stays light."""

from typing import NamedTuple

_OURS = "umccm.experiments.methods"
_CHC = "umccm.experiments.baselines.chc"
_BOOSTING = "umccm.experiments.baselines.boosting"
_UNDER, _OVER = "imblearn.under_sampling", "imblearn.over_sampling"

# name: (what it is, what to call to get it)
METHODS = {
    "umccm": ("UMCCMClassifier", "umccm:UMCCMClassifier"),
    "umccm-prototypes": ("UMCCMPrototypeClassifier", "umccm:UMCCMPrototypeClassifier"),
    "umccm-sampler": ("UMCCMSampler", "umccm:UMCCMSampler"),
    "umccm-paper": ("UMCCMSampler, as printed in the paper", f"{_OURS}:as_printed"),
    "umccm-random": ("UMCCMClassifier on random subsets", f"{_OURS}:without_search"),
    "chc": (
        "evolutionary under-sampling by CHC",
        f"{_CHC}:CHCSampler",
    ),
    "eus-ms": (
        "EUS with majority selection",
        f"{_CHC}:EUSSampler",
    ),
    "rus": ("random under-sampling", f"{_UNDER}:RandomUnderSampler"),
    "ros": ("random over-sampling", f"{_OVER}:RandomOverSampler"),
    "smote": ("SMOTE", f"{_OVER}:SMOTE"),
    "borderline-smote": ("Borderline-SMOTE", f"{_OVER}:BorderlineSMOTE"),
    "svm-smote": ("SVM-SMOTE", f"{_OVER}:SVMSMOTE"),
    "kmeans-smote": ("k-means SMOTE", f"{_OVER}:KMeansSMOTE"),
    "smote-enn": ("SMOTE, then ENN", "imblearn.combine:SMOTEENN"),
    "smote-tomek": ("SMOTE, then Tomek links", "imblearn.combine:SMOTETomek"),
    "adasyn": ("ADASYN", f"{_OVER}:ADASYN"),
    "tomek": ("Tomek links", f"{_UNDER}:TomekLinks"),
    "enn": ("edited nearest neighbours", f"{_UNDER}:EditedNearestNeighbours"),
    "oss": ("one-sided selection", f"{_UNDER}:OneSidedSelection"),
    "ncr": ("neighbourhood cleaning rule", f"{_UNDER}:NeighbourhoodCleaningRule"),
    "cnn": ("condensed nearest neighbour", f"{_UNDER}:CondensedNearestNeighbour"),
    "nearmiss": ("NearMiss-1", f"{_UNDER}:NearMiss"),
    "iht": ("instance hardness threshold", f"{_UNDER}:InstanceHardnessThreshold"),
    "balanced-forest": (
        "BalancedRandomForest",
        "imblearn.ensemble:BalancedRandomForestClassifier",
    ),
    "balanced-bagging": (
        "BalancedBagging",
        "imblearn.ensemble:BalancedBaggingClassifier",
    ),
    "easy-ensemble": ("EasyEnsemble", "imblearn.ensemble:EasyEnsembleClassifier"),
    "rusboost": ("RUSBoost", f"{_BOOSTING}:RUSBoostClassifier"),
    "eusboost": ("EUSBoost", f"{_BOOSTING}:EUSBoostClassifier"),
    "self-paced": (
        "self-paced ensemble",
        "umccm.experiments.baselines.self_paced:SelfPacedClassifier",
    ),
}
# These are made from the learner: what to call takes it as its argument.
LEARNER_METHODS = {
    "none": ("the learner, with no resampling", "sklearn.base:clone"),
    "class-weights": ("the learner, with balanced weights", f"{_OURS}:class_weighted"),
    "tuned-threshold": ("the learner, cut for the best G-means", f"{_OURS}:tuned"),
}
DEFAULT_METHODS = ("umccm", "none", "rus", "smote", "balanced-forest")

# name: (class, parameters)
LEARNERS: dict[str, tuple[str, dict[str, int]]] = {
    "forest": ("sklearn.ensemble:RandomForestClassifier", {}),
    "tree": ("sklearn.tree:DecisionTreeClassifier", {}),
    "1nn": ("sklearn.neighbors:KNeighborsClassifier", {"n_neighbors": 1}),
    "5nn": ("sklearn.neighbors:KNeighborsClassifier", {"n_neighbors": 5}),
    "logistic": ("sklearn.linear_model:LogisticRegression", {"max_iter": 1000}),
    "svm": ("sklearn.svm:SVC", {}),
}


class Metric(NamedTuple):
    """How a column of the scores is shown and ranked."""

    title: str
    sign: int = 1  # −1 if lower is better
    decimals: int = 3


METRICS = {
    "g_mean": Metric("G-means"),
    "tp_rate": Metric("TP-rate"),
    "tn_rate": Metric("TN-rate"),
    "fp_rate": Metric("FP-rate", -1),
    "precision": Metric("Precision"),
    "f1": Metric("F1 of the positive class"),
    "macro_f1": Metric("Macro F1"),
    "micro_f1": Metric("Micro F1"),
    "balanced_accuracy": Metric("Balanced accuracy"),
    "mcc": Metric("Matthews' correlation"),
    "kappa": Metric("Cohen's kappa"),
    "roc_auc": Metric("ROC AUC"),
    "average_precision": Metric("Average precision"),
    "brier": Metric("Brier score", -1),
    "rows_kept": Metric("Rows kept", -1, 0),
    "reduction_rate": Metric("Reduction rate"),
    "n_evaluations": Metric("Evaluations", -1, 0),
    "fit_seconds": Metric("Fit seconds", -1),
    "predict_seconds": Metric("Predict seconds", -1),
}
MEAN_RANK = Metric("Mean rank", -1, 2)
ROPE = 0.01  # the default region of practical equivalence

PAPER_DATA = ("german", "vehicle", "satimage", "nursery")
