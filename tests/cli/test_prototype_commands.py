"""fit --prototypes, and predict with such a model."""

import io

import numpy as np
import pandas as pd

from umccm import load_model
from umccm.cli import main


def test_fit_prints_the_table_and_predict_names_the_nearest(tmp_path, capsys):
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.integers(100, size=(300, 12)), columns=[*"abcdefghijkl"])
    cases["ward"] = rng.choice(["north", "so\x1b[2Juth"], 300)
    cases["outcome"] = np.where(
        (cases["a"] > 60) & (cases["ward"] == "north"), "ill", "ok"
    )
    data, path = str(tmp_path / "cases.csv"), str(tmp_path / "model")
    cases.to_csv(data, index=False)
    assert main(["fit", data, "--model", path, "--prototypes", "6"]) == 0
    printed, table = capsys.readouterr().out, load_model(path).prototypes_
    assert "\x1b" not in printed
    shown = pd.read_csv(io.StringIO(printed.split("\n\n")[1]), sep=r"\s+")
    same = ["a", "row", "label", "n_rows", "decision"]
    assert len(shown) == 6
    assert (shown[same] == table[same]).all(axis=None)

    cases[[name for name in cases if name in table]].to_csv(data, index=False)
    assert main(["predict", path, data]) == 0
    scored = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert (
        scored["prediction"] == table["decision"].to_numpy()[scored["prototype"]]
    ).all()
    assert scored["prototype"][table["row"]].tolist() == [*range(6)]
    assert main(["predict", path, data, "--recall", "0.8"]) != 0
    assert "no held-out rows" in capsys.readouterr().err


def test_whole_days_are_printed_without_a_clock(tmp_path, capsys):
    days = pd.date_range("2024-01-01", periods=200)
    cases = pd.DataFrame({"day": days, "outcome": days.day_of_week == 6})
    cases.to_csv(data := str(tmp_path / "cases.csv"), index=False)
    assert main(["fit", data, "--model", str(tmp_path / "m"), "--prototypes", "4"]) == 0
    printed = capsys.readouterr().out
    assert " 2024-0" in printed and "00:00" not in printed
