"""Rerun the manual's snippets, and write their output and pictures into its pages.

    python scripts/refresh_manual.py [PAGE ...]

A *snippet* is a block of `python`, or a block of `sh` whose lines are `umccm` commands.
One that follows the line `<!-- not run -->` is skipped. A page's snippets run in order,
in one empty folder. A `text` block right after a snippet is its output. A PNG file that
a snippet writes replaces the picture of that name which the page shows.

`tests/test_manual.py` runs the pages with `run_page`.
"""

import io
import re
import shlex
import sys
import textwrap
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import pandas as pd
from PIL import Image

from umccm import cli

ROOT = Path(__file__).resolve().parents[1]
SNIPPET = re.compile(
    r"(?<!<!-- not run -->\n)"
    r"(?P<fenced>^```(?P<language>python|sh)\n(?P<code>.*?)^```\n)"
    r"(?P<output>\n```text\n.*?^```\n)?",
    re.DOTALL | re.MULTILINE,
)
PICTURE = re.compile(r"!\[[^\]]*\]\(([\w-]+\.png)\)")
PROGRESS_BAR = re.compile(r"\r[^\n]*\n")

WIDTH = 88  # in characters, as of the code
PICTURE_STYLE = {"figure.figsize": (6, 3), "figure.constrained_layout.use": True}
PICTURE_COLOURS = 64  # A palette makes the file several times smaller.


def pages() -> list[Path]:
    """Return the pages that have snippets."""
    found = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    return [page for page in found if SNIPPET.search(page.read_text("utf-8"))]


def run_page(page: Path) -> str:
    """Run a page's snippets in the current folder; return it with their output."""
    names = {"__name__": "__main__"}

    def with_output(snippet: re.Match[str]) -> str:
        printed = _run(snippet["language"], snippet["code"], names, page)
        if not snippet["output"]:
            return snippet["fenced"]
        if not printed:
            raise ValueError(f"{page} shows output, but none is printed:\n{snippet[0]}")
        return f"{snippet['fenced']}\n```text\n{_wrapped(printed)}\n```\n"

    # These settings keep the output the same in any terminal.
    table_style = pd.option_context("display.width", WIDTH, "display.max_columns", 20)
    with table_style, plt.rc_context(PICTURE_STYLE):
        text = SNIPPET.sub(with_output, page.read_text("utf-8"))
    plt.close("all")
    return text


def _run(language: str, code: str, names: dict, page: Path) -> str:
    """Run one snippet, and return what a terminal would show."""
    terminal = io.StringIO()
    with (
        redirect_stdout(terminal),
        redirect_stderr(terminal),
        warnings.catch_warnings(),
    ):
        warnings.showwarning = _show_warning
        if language == "python":
            exec(compile(code, page, "exec"), names)
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                if program != "umccm" or cli.main(arguments) != 0:
                    raise ValueError(f"{page}: {line} failed\n{terminal.getvalue()}")
    return PROGRESS_BAR.sub("", terminal.getvalue()).rstrip()


def _show_warning(message: Warning, category: type[Warning], *_: object) -> None:
    """Print a warning without its file and line, which differ between machines."""
    print(f"{category.__name__}: {message}")


def _wrapped(printed: str) -> str:
    """Wrap long sentences. A table's line has runs of spaces, and stays whole."""
    lines = []
    for line in map(str.rstrip, printed.splitlines()):
        is_table = "  " in line
        lines.append(line if is_table else textwrap.fill(line, WIDTH))
    return "\n".join(lines)


def refresh(page: Path) -> None:
    """Rewrite a page's output blocks, and the pictures that its snippets draw."""
    with TemporaryDirectory() as folder, chdir(folder):
        text = run_page(page)
        for name in PICTURE.findall(text):
            for drawn in Path().rglob(name):
                with Image.open(drawn) as image:
                    small = image.convert("RGB").quantize(PICTURE_COLOURS)
                small.save(page.parent / name, optimize=True)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or pages():
        print(page)
        refresh(page)
