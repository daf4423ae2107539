"""Fails if something that ships in the command or the wheel has no permissive licence."""

import re
import subprocess
import sys

PERMISSIVE = {
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "MIT-0",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
}
TREE = (
    "cargo tree --locked --package recordmill-python --edges normal --prefix none --format {l}|{p}"
)


def is_permissive(expression: str) -> bool:
    terms = expression.split(" AND ")
    return all(PERMISSIVE.intersection(re.split(r"[ /()]+", term)) for term in terms)


packages = subprocess.check_output(TREE.split(), text=True).splitlines()
others = sorted({line for line in packages if not is_permissive(line.split("|")[0])})
sys.exit("\n".join(others) or None)
