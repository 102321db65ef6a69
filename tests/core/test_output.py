import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from umccm.core.output import for_spreadsheet, for_terminal, replacing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "result.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert [(p, p.read_text()) for p in tmp_path.iterdir()] == [(path, "old")]


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(mode=0o600)
    link.symlink_to(path)
    with replacing(link) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("text", ["=A1", "+A1", "-1+1", "@SUM(A1)", "\t=A1"])
def test_formulas_are_disarmed(text):
    assert for_spreadsheet(text) == "'" + text


@pytest.mark.parametrize("text", ["-1", "+2,5", "-1e-3", "+", "-", "a=b", "né"])
def test_harmless_text_is_left_alone(text):
    assert for_spreadsheet(text) == for_terminal(text) == text


TERMINATED_WHILE_SAVING = """
import signal
from umccm.core.output import replacing

with replacing("result.csv") as outer, replacing("other.csv") as inner:
    outer.write_text("half")
    signal.raise_signal(signal.SIGTERM)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows sends no SIGTERM")
def test_sigterm_ends_a_save_and_leaves_only_the_old_file(tmp_path):
    (tmp_path / "result.csv").write_text("old")
    done = subprocess.run([sys.executable, "-c", TERMINATED_WHILE_SAVING], cwd=tmp_path)
    assert done.returncode == -signal.SIGTERM
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("handler", [lambda *_: None, signal.SIG_IGN, signal.SIG_DFL])
def test_a_save_leaves_a_programs_own_handler_alone(tmp_path, handler):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with replacing(tmp_path / "result.csv"):
            during = signal.getsignal(signal.SIGTERM)
        assert during == handler or handler == signal.SIG_DFL
        assert signal.getsignal(signal.SIGTERM) == handler
    finally:
        signal.signal(signal.SIGTERM, before)


def test_another_thread_can_save(tmp_path):
    def save():
        with replacing(tmp_path / "result.csv") as scratch:
            scratch.write_text("new")

    with ThreadPoolExecutor() as pool:
        pool.submit(save).result()
    assert (tmp_path / "result.csv").read_text() == "new"
