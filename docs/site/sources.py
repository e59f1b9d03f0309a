"""A MkDocs hook that makes the links that work in the repository work in the site.

The README is the home page. Whatever a page links to outside docs/ is copied to source/, highlighted. A link
to something that does not exist is left for MkDocs to report.
"""

import html
import os
import re
from pathlib import Path

import pygments
from mkdocs.structure.files import File
from pygments.formatters import HtmlFormatter
from pygments.lexers import TextLexer, find_lexer_class_for_filename

ROOT = Path(__file__).resolve().parents[2]
DOCS, README = ROOT / "docs", ROOT / "README.md"

# Code is matched first, so that what looks like a link inside it is passed over.
LINK = re.compile(r"(?s:(`+).+?\1)|(?P<lead>\]\(|^\[[^\]]+\]: +)(?P<path>[^\s()#:]+)", re.MULTILINE)
IMAGES = {".gif", ".jpg", ".png", ".svg"}
PAGE = """<!DOCTYPE html>
<meta charset="utf-8">
<title>{name}</title>
<link rel="stylesheet" href="{top}/site/pygments.css">
<h3><a href="{top}/index.html">qdsl</a>: {name}</h3>
{body}
"""


def on_files(files, config):
    def add(uri, content):
        files.append(File.generated(config, uri, content=content))

    def publish(path):
        """The place in the site of a file or folder, which is put there if need be."""
        if path == README:
            return "index.md"
        if path.is_relative_to(DOCS) and (uri := path.relative_to(DOCS).as_posix()) in files.src_uris:
            return uri
        name = path.relative_to(ROOT).as_posix()
        uri = f"source/{name}".replace("/.", "/_") + ("" if path.suffix in IMAGES else ".html")
        if uri not in files.src_uris:
            add(uri, path.read_bytes() if path.suffix in IMAGES else view(path, name, uri))
        return uri

    def view(path, name, uri):
        if path.is_dir():
            links = (
                f'<li><a href="{relative(publish(each), uri)}">{html.escape(each.name)}</a>'
                for each in sorted(path.iterdir())
                if each.suffix == ".py" or (each / "__init__.py").exists()
            )
            body = f"<ul>{''.join(links)}</ul>"
        else:
            body = highlighted(path)
        return PAGE.format(name=html.escape(name), top=relative(".", uri), body=body)

    def relink(page, written_in):
        def replace(link):
            if link["path"] is None:
                return link[0]
            path = (written_in / link["path"]).resolve()
            if not (path.is_relative_to(ROOT) and path.exists()):
                return link[0]
            return link["lead"] + relative(publish(path), page.src_uri)

        page.content_string = LINK.sub(replace, page.content_string)

    add("index.md", README.read_text(encoding="utf-8"))
    add("site/pygments.css", HtmlFormatter().get_style_defs(".highlight"))
    for page in files.documentation_pages():
        relink(page, ROOT if page.src_uri == "index.md" else (DOCS / page.src_uri).parent)


def relative(uri, page):
    return Path(os.path.relpath(uri, Path(page).parent)).as_posix()


def highlighted(path):
    lexer = find_lexer_class_for_filename(path.name) or TextLexer
    text = path.read_text(encoding="utf-8", errors="replace")
    body = pygments.highlight(text, lexer(stripnl=False), HtmlFormatter(linenos="inline", linespans="L"))
    return body.replace('<span id="L-', '<span id="L')  # a git host's anchors: #L12
