"""The report's tables."""

TITLES = {
    "g_mean": "G-means",
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "brier": "Brier",
}


def by_set(scores, metric="g_mean", by="method"):
    """Data sets by methods; empty where any fold failed."""
    folds = scores.groupby(["dataset", by])[metric]
    return folds.mean().where(folds.count() == folds.size()).unstack()


def markdown(frame, digits=3):
    frame = frame.astype(object).where(frame.notna(), None)
    return frame.to_markdown(floatfmt=f".{digits}f", missingval="–", tablefmt="github")
