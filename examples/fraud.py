"""Fraud: train on the past, cut by costs, save, and score single rows in a new process.

python examples/fraud.py [ROWS]
"""

import subprocess
import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from umccm import UMCCMClassifier, metrics

# Made-up payments in time order, with gaps. About 0.2% are fraud.
n_rows = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000
rng = np.random.default_rng(0)
payments = pd.DataFrame(
    {
        "time": pd.date_range("2025-01-01", "2026-01-01", n_rows),
        "amount": rng.lognormal(3.5, 1.1, n_rows).round(2),
        "account_days": rng.exponential(700, n_rows).round(),
        "channel": rng.choice(
            ["shop", "web", "phone", None], n_rows, p=[0.6, 0.3, 0.05, 0.05]
        ),
        "abroad": rng.random(n_rows) < 0.05,
    }
)
risk = (
    1.2 * np.log(payments["amount"])
    + 3 * (payments["account_days"] < 30)
    + 3 * (payments["abroad"] & (payments["channel"] == "web"))
)
outcome = pd.Series(np.where(rng.random(n_rows) < expit(risk - 12), "fraud", "ok"))
payments.loc[rng.random(n_rows) < 0.1, "account_days"] = np.nan

past = payments["time"] < "2025-10-01"
model = UMCCMClassifier(random_state=0).fit(payments[past], outcome[past])

# A missed fraud costs as much as 50 needless checks. This needs no refit.
model.set_params(costs={"fraud": 50, "ok": 1})
report = metrics.report(outcome[~past], model.predict(payments[~past]))
print(report.loc[["fraud", "ok"], ["support", "recall", "precision"]], flush=True)
model.save("fraud.umccm")

SERVICE = """
import pandas as pd, umccm
model = umccm.load_model("fraud.umccm")
for amount, days in [(12.5, 900), (2400.0, 3)]:
    row = pd.DataFrame([{"time": pd.Timestamp("2026-01-02"), "amount": amount,
                         "account_days": days, "channel": "web", "abroad": True}])
    print(amount, model.predict(row)[0], model.predict_proba(row)[0, 0].round(4))
"""
subprocess.run([sys.executable, "-c", SERVICE], check=True)
