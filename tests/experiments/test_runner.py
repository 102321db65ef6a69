import os
from functools import partial

import pandas as pd
from distributed import Client, LocalCluster
from joblib import parallel_config

import umccm

FATAL = """
    import os
    from pathlib import Path
    from imblearn.under_sampling import RandomUnderSampler

    class Fatal(RandomUnderSampler):
        '''Kills the worker that gets the fourth fit.'''

        def fit_resample(self, X, y):
            folder = Path(__file__).parent
            if os.getpid() != {driver}:
                with (folder / "fits").open("a") as fits:
                    print(os.getpid(), file=fits)
                late = len((folder / "fits").read_text().split()) >= 4
                if late and not (folder / "killed").exists():
                    (folder / "killed").touch(exist_ok=False)
                    os.kill(os.getpid(), 9)
            return super().fit_resample(X, y)
"""


def test_a_cluster_that_loses_a_worker_gives_the_scores_of_a_local_run(
    make_data, write_module, tmp_path
):
    write_module("fatal", FATAL.format(driver=os.getpid()))
    data = {"a": make_data(0), "b": make_data(1)}
    run = partial(
        umccm.compare, data, ["fatal:Fatal", "smote"], learner="tree", verbose=False
    )
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path / "dask",
    )
    with cluster, Client(cluster), parallel_config(backend="dask"):
        remote = run()
    assert (tmp_path / "killed").exists()
    columns = ["dataset", "method", "fold", "g_mean", "roc_auc", "rows_kept", "error"]
    pd.testing.assert_frame_equal(remote.scores[columns], run().scores[columns])
