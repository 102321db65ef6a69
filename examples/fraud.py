"""Fraud: train on the past, cut for a budget, give reasons, refit weekly, and export.

pip install 'umccm[onnx]' onnxruntime
python examples/fraud.py [ROWS]
"""

import subprocess
import sys

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import average_precision_score

from umccm import UMCCMClassifier, evaluate

# A year of made-up payments. About 1% are fraud.
n_rows = int(sys.argv[1]) if len(sys.argv) > 1 else 300_000
rng = np.random.default_rng(0)
n_cards, n_terminals = n_rows // 100, n_rows // 200
card, terminal = rng.integers([n_cards, n_terminals], size=(n_rows, 2)).T
day = np.linspace(0, 365, n_rows)
usual_amount = rng.lognormal(3.5, 0.8, n_cards)[card]
above_usual = rng.lognormal(0, 0.6, n_rows)
payments = pd.DataFrame(
    {
        "time": pd.Timestamp("2025-01-01") + pd.to_timedelta(day, "D").round("s"),
        "card": card,
        "terminal": terminal,
        "amount": (usual_amount * above_usual).round(2),
        "channel": rng.choice(
            ["shop", "web", "phone", None], n_rows, p=[0.6, 0.3, 0.05, 0.05]
        ),
        "abroad": rng.random(n_rows) < 0.05,
    }
)
# Now and then, a terminal is in a fraudster's hands for six weeks.
since_taken = day - rng.uniform(-42, 4 * 365, n_terminals)[terminal]
risk = (
    3 * np.log(above_usual)
    + 7 * ((since_taken > 0) & (since_taken < 42))
    + 3 * (payments["abroad"] & (payments["channel"] == "web"))
)
outcome = pd.Series(np.where(rng.random(n_rows) < expit(risk - 8.5), "fraud", "ok"))

# Nothing needs declaring: each card and each terminal gets its history.
past = payments["time"] < "2025-12-01"
model = UMCCMClassifier(random_state=0).fit(payments[past], outcome[past])

# The team can review one payment in a hundred. Picking that cut needs no refit.
print(model.operating_points()[["cut", "flag_rate", "recall", "precision"]].round(3))
model.set_params(operating_point={"flag_rate": 0.01})
model.save("fraud.umccm")

# Tell the reviewers why each payment is in their queue.
december = payments[~past]
flagged = december[model.predict(december) == "fraud"]
print(flagged.assign(reason=model.explain(flagged).idxmax(axis=1)).head())

# Once the labels are in, check the month. Drift shows without them.
month = evaluate(model, december, outcome[~past], out="december.html")
in_cents = evaluate(model, december.assign(amount=100 * december["amount"]))
print(month, in_cents, sep="\n\n", flush=True)

# The history ends where training does, so a refit each week keeps it fresh.
weekly = []
for _, week in december.groupby(pd.Grouper(key="time", freq="7D")):
    known = payments["time"] < week["time"].min()
    fresh = UMCCMClassifier(random_state=0).fit(payments[known], outcome[known])
    weekly.extend(fresh.predict_proba(week)[:, 0])
is_fraud = outcome[~past] == "fraud"
fitted_once = average_precision_score(is_fraud, model.predict_proba(december)[:, 0])
refitted = average_precision_score(is_fraud, weekly)
print(
    f"Average precision: {fitted_once:.2f}; refitted weekly, {refitted:.2f}", flush=True
)

# The service that scores payments needs only onnxruntime.
model.to_onnx("fraud.onnx")
SERVICE = """
import datetime, onnxruntime
session = onnxruntime.InferenceSession("fraud.onnx")
time = datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC).timestamp()
for amount in [12.5, 2400.0]:
    row = {"time": time, "card": "17", "terminal": "5", "amount": amount,
           "channel": "web", "abroad": 1.0}
    label, probabilities = session.run(None, {k: [[v]] for k, v in row.items()})
    print(amount, label[0], probabilities[0, 0].round(4))
"""
subprocess.run([sys.executable, "-c", SERVICE], check=True)
