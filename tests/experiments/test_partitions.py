from zipfile import ZipFile

import pandas as pd
import pytest

from umccm.experiments import partition_files
from umccm.experiments.partitions import read_partitioned_sets, read_partitions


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


def zip_of(path, prefixes):
    text = "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n.5,a\n.7,b\n"
    with ZipFile(path, "w") as archive:
        for prefix in prefixes:
            archive.writestr(f"{prefix}1tra.dat", text)
            archive.writestr(f"{prefix}1tst.dat", text)
    return path


def test_the_sets_of_a_zip_are_named_by_their_folders_or_else_their_files(tmp_path):
    prefixes = ["a/own/x-5-", "b/glass-0-1-5-", "b/iris0-5-", "__MACOSX/b/._iris0-5-"]
    path = zip_of(tmp_path / "all.zip", prefixes)
    assert [*read_partitioned_sets(path)] == ["own", "glass-0-1", "iris0"]
    with pytest.raises(ValueError, match="has 3; read them with read_partitioned_sets"):
        read_partitions(path)


def test_a_zip_of_one_set_is_read_as_its_folder_is(tmp_path):
    X, y, folds = read_partitions(zip_of(tmp_path / "one.zip", ["one-5-"]))
    assert (X["x"].tolist(), y.tolist(), len(folds)) == ([0.5, 0.7] * 2, [*"abab"], 1)


def test_a_zip_that_cannot_be_used_is_refused_with_the_reason(tmp_path, monkeypatch):
    path = tmp_path / "bad.zip"
    with pytest.raises(ValueError, match="two partitionings called set"):
        read_partitioned_sets(zip_of(path, ["set-5-", "set-10-"]))
    with pytest.raises(ValueError, match=r"bad\.zip should hold KEEL partitions"):
        read_partitioned_sets(zip_of(path, []))
    monkeypatch.setattr(partition_files, "MAX_UNPACKED", 10)
    with pytest.raises(ValueError, match="unpack it"):
        read_partitioned_sets(zip_of(path, ["set-5-"]))
    path.write_text("no zip")
    with pytest.raises(ValueError, match="damaged"):
        read_partitioned_sets(path)
