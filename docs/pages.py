"""A hook of MkDocs: the pages that it makes from files in other places and formats."""

import re
from pathlib import Path
from typing import Any

import nbformat
from mkdocs.structure.files import File

_DOCS = Path(__file__).parent


def on_files(files: Any, config: Any) -> Any:
    def add(name: str, text: str) -> None:
        files.append(File.generated(config, name, content=text))

    for name, source in (("index.md", "README.md"), ("changelog.md", "CHANGELOG.md")):
        text = (_DOCS.parent / source).read_text(encoding="utf-8")
        add(name, text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md"))
    add("tutorial.md", "\n\n".join(_blocks(_DOCS / "tutorial.ipynb")))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    is_tutorial = page.file.src_uri == "tutorial.md"
    return markdown if is_tutorial else re.sub(r"\(tutorial\.ipynb", "(tutorial.md", markdown)


def _blocks(notebook: Path) -> list[str]:
    blocks = []
    for cell in nbformat.read(notebook, as_version=4).cells:
        blocks.append(f"```python\n{cell.source}\n```" if cell.cell_type == "code" else cell.source)
        for output in cell.get("outputs", ()):
            shown = output.get("data", {"text/plain": output.get("text")})
            picture = shown.get("image/png", "").strip()
            text = f"```text\n{shown['text/plain']}\n```"
            blocks.append(f"![](data:image/png;base64,{picture})" if picture else text)
    return [*blocks, f"To run it yourself, download [the notebook]({notebook.name})."]
