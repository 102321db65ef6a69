"""Run one part of the benchmark in the present environment; `run.py` calls this."""

import sys
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import (
    accuracy,
    baselines,
    business,
    decisions,
    export,
    features,
    formulas,
    fresh,
    history,
    keel,
    monotone,
    report,
    roles,
    speed,
    unseen,
    verdict,
    words,
)
from benchmarks.data import Data
from benchmarks.run import (
    ACCURACY,
    BASELINES,
    DECISIONS,
    FORMULAS,
    HISTORY,
    KEEL,
    ROLES,
    VERDICT,
    WORDS,
)


def main(part, environment, out, folder, jobs):
    out, data = Path(out), Data(Path(folder) if folder else None)
    out.mkdir(parents=True, exist_ok=True)
    if part == "report":
        return report.write(out)
    runs = accuracy.Runs(out, environment, int(jobs))
    if part in ACCURACY:
        results = getattr(accuracy, part)(data, runs)
    elif part in KEEL:
        results = keel.run(part, data, runs)
    elif part in BASELINES:
        results = getattr(baselines, part)(data, runs)
    elif part in ROLES:
        results = [getattr(roles, part)(jobs=int(jobs), out=out)]
    elif part in FORMULAS:
        results = getattr(formulas, part)(data, out)
    elif part == "features":
        results = features.timings()
    elif part == "unseen":
        results = unseen.unseen(out)
    elif part == "fresh":
        results = fresh.fresh(out)
    else:
        homes = dict.fromkeys(DECISIONS, decisions) | {
            "business": business,
            "agreement": export,
            "monotone": monotone,
        }
        homes |= dict.fromkeys(WORDS, words)
        homes |= dict.fromkeys(HISTORY, history)
        homes |= dict.fromkeys(VERDICT, verdict)
        home = homes.get(part, speed)
        results = getattr(home, part)(data, environment)
    done = []
    with threadpool_limits(1):
        for result in results:
            done.append(pd.DataFrame([result]) if isinstance(result, dict) else result)
            pd.concat(done).to_csv(out / f"{part}.{environment}.csv", index=False)
    skipped = "".join(f"{name}\n" for name in sorted(data.skipped))
    return (out / f"{part}.skipped.txt").write_text(skipped)


if __name__ == "__main__":
    main(*sys.argv[1:])
