"""Count the numbers that steer estimation: python benchmarks/tuned_numbers.py

A named one is in a module's constant or in the table of doubts. Elsewhere only fractions count, other than a half
and guards under a thousandth, since whole numbers there are mostly axes and indices.
"""

import ast
from pathlib import Path

from measuring import print_headings, print_row

SOURCE = Path(__file__).parents[1] / "src/kinetwin"
GROUPS = {
    "Score, search and support": ["structure/*.py"],
    "Solver": ["solver/**/*.py", "kinematics/*.py", "geometry/vanishing.py"],
    "Scans": ["scans/*.py"],
    "Videos with depth": ["videos/proposals/*.py", "videos/structure/*.py", "videos/labels/*.py", "videos/masks.py"],
    "Plain videos": [
        "videos/plain/motion/*.py",
        "videos/plain/faces/*.py",
        *(f"videos/plain/{name}.py" for name in ("attachment", "lens", "people", "regions")),
    ],
    "Photos": ["photosets/boxes/*.py", "photosets/freeart/joints.py"],
}


def numbers(tree: ast.AST) -> list[ast.Constant]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and type(node.value) in (int, float)]


def counts(file: Path) -> tuple[int, int]:
    module = ast.parse(file.read_bytes())
    rows = [row for node in module.body for row in (node.body if isinstance(node, ast.ClassDef) else [node])]
    named = [one for row in rows if isinstance(row, ast.Assign) for one in numbers(row)]
    inline = [one for one in numbers(module) if one not in named and one.value % 1 and 1e-3 <= one.value != 0.5]
    return len(named), len(inline)


print_headings("Code", "Named", "Inline")
for name, patterns in GROUPS.items():
    each = [counts(file) for pattern in patterns for file in SOURCE.glob(pattern)]
    print_row(name, *(sum(column) for column in zip(*each, strict=True)))
