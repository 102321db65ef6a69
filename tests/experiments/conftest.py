import importlib
import sys
import textwrap

import pytest
from sklearn.datasets import make_classification


@pytest.fixture
def make_data():
    def make(seed=0, n_rows=150, weights=(0.8, 0.2)):
        return make_classification(
            n_rows,
            n_features=5,
            n_informative=3,
            n_classes=len(weights),
            weights=list(weights),
            flip_y=0,
            random_state=seed,
        )

    return make


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Write a module as a user would, and import it afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    written = set()

    def write(name, source):
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        written.add(name)
        for each in written:
            sys.modules.pop(each, None)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    yield write
    for each in written:
        sys.modules.pop(each, None)
