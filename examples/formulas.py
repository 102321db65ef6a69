"""The search finds a law that is planted in a generated table.

python examples/formulas.py
"""

import numpy as np
import pandas as pd

from umccm import UMCCMClassifier

LAW = "wear * torque / coolant"

rng = np.random.default_rng(0)
sensors = [f"sensor_{number}" for number in range(17)]
runs = pd.DataFrame(
    rng.gamma(4, size=(5000, 20)), columns=["wear", "torque", "coolant", *sensors]
)
strain = runs.eval(LAW) * rng.lognormal(0, 0.1, len(runs))
failed = strain > strain.quantile(0.96)
print(f"A generated table: {len(runs):,} runs of a machine, {runs.shape[1]} columns.")
print(f"{failed.sum()} runs fail, where {LAW} is high. The model is not told.\n")

model = UMCCMClassifier(random_state=0).fit(runs, failed)
plain = UMCCMClassifier(max_formulas=0, random_state=0).fit(runs, failed)
print(model.formulas_[["formula", "gain"]].round().to_string(index=False), end="\n\n")
for name, fitted in {"with formulas": model, "without them": plain}.items():
    precision = fitted.estimates_["average_precision"].min()
    print(f"Out-of-fold average precision {name}: {precision:.3f}")
