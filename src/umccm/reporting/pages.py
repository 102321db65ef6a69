"""One HTML page that needs no other file, with its tables and figures beside it."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Template
from matplotlib.figure import Figure

from umccm.core.output import for_terminal, replacing
from umccm.reporting.tables import FormattedTable, to_latex, to_markdown

_DPI = 130  # sharp on a screen, and small enough to embed in the page


@dataclass(frozen=True)
class Section:
    """A part of the page. Its tables and figures are also saved, under their keys."""

    title: str
    text: list[str] = field(default_factory=list)
    tables: Mapping[str, FormattedTable] = field(default_factory=dict)
    # Each figure, or None if there was nothing to draw, with its caption.
    figures: Mapping[str, tuple[Figure | None, str]] = field(default_factory=dict)
    style: str = ""  # "folded", or a class in the template's style sheet


@dataclass(frozen=True)
class Banner:
    """A headline that is a verdict, with the figures behind it and what to do."""

    verdict: str
    figures: str
    advice: str
    tone: str  # "good", "doubtful", "bad" or "plain"


def publish(headline: str, sections: list[Section], folder: Path) -> None:
    """Write `tables/`, `figures/` and `report.html`, which omits empty sections."""
    for name in ("tables", "figures"):
        (folder / name).mkdir(exist_ok=True)
    images = {}
    for section in sections:
        for name, table in section.tables.items():
            _write_latex(table, name, folder / "tables")
            _write(folder / "tables" / f"{name}.md", to_markdown(table))
        for name, (figure, _) in section.figures.items():
            images[name] = _save(figure, folder / "figures" / f"{name}.png")
    _write(folder / "report.html", _render(headline, sections, images))


def write_page(banner: Banner, sections: list[Section], path: Path) -> None:
    """Write the page alone."""
    images = {}
    for section in sections:
        for name, (figure, _) in section.figures.items():
            if figure is not None:
                png = BytesIO()
                figure.savefig(png, format="png", dpi=_DPI)
                images[name] = b64encode(png.getvalue()).decode()
    _write(path, _render(banner.verdict, sections, images, banner=banner))


def fragment(banner: Banner, sections: list[Section]) -> str:
    """Return sections without figures as a part of another page, in its style."""
    return _render(banner.verdict, sections, {}, banner=banner, is_fragment=True)


def _write_latex(table: FormattedTable, name: str, folder: Path) -> None:
    """Write `name.tex`; if that has parts, also `name-whole.tex`, which has one."""
    in_parts = to_latex(table, f"tab:{name}")
    whole = to_latex(table, f"tab:{name}", split=False)
    _write(folder / f"{name}.tex", in_parts)
    if whole == in_parts:  # One from an earlier run would pass for this run's.
        (folder / f"{name}-whole.tex").unlink(missing_ok=True)
    else:
        _write(folder / f"{name}-whole.tex", whole)


def _render(
    headline: str, sections: list[Section], images: dict[str, str], **options: Any
) -> str:
    """Fill in the template; `images` has each figure's PNG in base 64."""
    source = (files("umccm.reporting") / "page.html.jinja").read_text("utf-8")
    # Users' text stays text: markup is escaped, and control characters are spelt out.
    page = Template(source, autoescape=True, finalize=for_terminal, trim_blocks=True)
    return str(
        page.render(headline=headline, sections=sections, images=images, **options)
    )


def _save(figure: Figure | None, png: Path) -> str:
    """Write the figure as PDF and as PNG, and return the PNG in base 64."""
    for path in (png.with_suffix(".pdf"), png):
        if figure is None:  # One from an earlier run would pass for this run's.
            path.unlink(missing_ok=True)
        else:
            with replacing(path) as scratch:
                figure.savefig(scratch, dpi=_DPI)
    return "" if figure is None else b64encode(png.read_bytes()).decode()


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8")
