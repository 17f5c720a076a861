"""Names that every simulator takes, made from any text."""

import re
import unicodedata
from collections.abc import Iterable

_RESERVED = "world", "joints", "materials"  # by MuJoCo, and by our own USD scopes


def identifiers(labels: Iterable[str]) -> list[str]:
    """Distinct ASCII names that start with a letter. Isaac Sim, for one, fails on others."""
    labels, names = list(labels), list[str]()
    for label in labels:
        plain = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
        name = re.sub(r"\W+", "_", plain).strip("_")[:60].rstrip("_")
        name = name if name[:1].isalpha() else f"part_{name}".rstrip("_")
        while name in names or name in _RESERVED or (name != label and name in labels):
            name += "_"
        names.append(name)
    return names
