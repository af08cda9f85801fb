"""Render the lessons and the manual as static HTML: python scripts/render_site.py [FOLDER]"""

import html
import os
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

from nbconvert import HTMLExporter
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

import lessons
from workbook import source
from workbook.base import course

LINK = re.compile(r'(<(?:a|img)\b[^>]*?\b(?:href|src)=")([^"]*)(")')
STYLE = re.compile(r"<style[^>]*>(.*?)</style>", re.DOTALL)
SCRIPT = re.compile(r"<script\b.*?</script>", re.DOTALL)
HEADING = re.compile(r"<(h\d)>(.*?)</\1>")
NARROW_COLUMN = "main { max-width: 1050px; margin: auto; }"


class Site:
    """Starts at the README and renders whatever is linked, so a broken link is an error."""

    def __init__(self, target: Path) -> None:
        self._root, self._target = course.root().resolve(), target
        self._exporter = HTMLExporter(template_name="lab", exclude_anchor_links=True)
        self.pages: dict[Path, Path] = {}

    def add(self, path: Path) -> Path:
        """Render a file or folder of the course, and return its place in the site."""
        if path not in self.pages:
            name = path.relative_to(self._root)
            is_image = path.suffix == ".png"
            page = "index.html" if name == Path("README.md") else f"{name}.html"
            self.pages[path] = place = self._target / (name if is_image else page)
            place.parent.mkdir(parents=True, exist_ok=True)
            if is_image:
                shutil.copyfile(path, place)
            else:
                place.write_text(self._render(path, place), encoding="utf-8")
        return self.pages[path]

    def _render(self, path: Path, place: Path) -> str:
        def relink(match: re.Match[str]) -> str:
            link = urlsplit(html.unescape(match[2]))
            if link.scheme or not link.path:
                return match[0]
            linked = (path if path.is_dir() else path.parent) / unquote(link.path)
            if linked.resolve().is_relative_to(self._root / "work"):  # only a run makes it
                return f"{match[1]}#{match[3]}"
            if not linked.exists():
                sys.exit(f"{path.relative_to(self._root)} links to {match[2]}, which is missing.")
            address = link._replace(path=_relative(self.add(linked.resolve()), place)).geturl()
            return match[1] + html.escape(address) + match[3]

        page, _ = self._exporter.from_notebook_node(
            _notebook(path), {"metadata": {"name": path.stem}}
        )
        head, _, body = page.partition("</head>")
        styles = self._target / "style.css"
        styles.write_text("\n".join([*STYLE.findall(head), NARROW_COLUMN]), encoding="utf-8")
        head = SCRIPT.sub("", STYLE.sub("", head))
        body = HEADING.sub(_with_id, body)
        sheet = f'<link rel="stylesheet" href="{_relative(styles, place)}">'
        return f"{head}{sheet}</head>{LINK.sub(relink, body)}"


def _with_id(heading: re.Match[str]) -> str:
    """The id that GitHub gives it, so that one link works in both places."""
    name = re.sub(r"<[^>]*>|&#?\w+;|[^\w -]", "", heading[2]).lower().replace(" ", "-")
    return f'<{heading[1]} id="{name}">{heading[2]}</{heading[1]}>'


def _notebook(path: Path) -> NotebookNode:
    if path.suffix == ".ipynb":
        return lessons.read(path)
    if path.is_dir():
        names = sorted(file.name for file in path.iterdir() if not file.name.startswith("__pyc"))
        text = "\n".join([f"# {path.name}", *(f"- [`{name}`]({name})" for name in names)])
    elif path.suffix == ".md":
        text = path.read_text(encoding="utf-8")
    else:
        text = f"# `{path.name}`\n{source(path).markdown}"
    notebook: NotebookNode = new_notebook(cells=[new_markdown_cell(text)])
    return notebook


def _relative(target: Path, page: Path) -> str:
    return Path(os.path.relpath(target, page.parent)).as_posix()


def render(target: Path) -> list[Path]:
    site = Site(target)
    site.add(course.root().resolve() / "README.md")
    return list(site.pages.values())


if __name__ == "__main__":
    pages = render(Path(sys.argv[1]) if sys.argv[1:] else course.root() / "site")
    print(f"Wrote {len(pages)} files. Open {pages[0]}")
