import pandas as pd

from umccm.experiments.partitions import read_partitions


def test_files_are_paired_by_number_and_keep_the_rules_of_their_reading(tmp_path):
    names = [f"set-{n}{side}.dat" for n in (2, 10) for side in ("tra", "tst")]
    for name in names:
        (tmp_path / name).touch()

    def read(path):
        X = pd.DataFrame({"file": [path.name] * 2})
        X.attrs = {"keep": ["file"], "differs by file": path.name}
        return X, pd.Series(["a", "b"])

    X, _, folds = read_partitions(tmp_path, read)
    assert [X["file"][rows[0]] for fold in folds for rows in fold] == names
    assert X.attrs["keep"] == ["file"]
