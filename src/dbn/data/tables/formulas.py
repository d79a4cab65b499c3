"""The leading apostrophe that stops a spreadsheet from running text as a formula."""

import re

from dbn.data.tables.cells import NUMBER
from dbn.data.tables.decimals import DECIMAL_COMMA

_HARMLESS = rf"{NUMBER}|{DECIMAL_COMMA}|\+[\d ()-]+"  # numbers and phone numbers
# Text that has such an apostrophe of its own gets a second, so that it too reads back as it was.
_FORMULA = re.compile(rf"'*(?!(?:{_HARMLESS})\Z)[=+\-@\t\r].", re.DOTALL)


def escaped(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
