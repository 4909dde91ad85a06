"""Runs the benchmarks: all of them, some by name, or one with arguments of its own."""

import ast
import importlib
import sys
from pathlib import Path

USAGE = "usage: ./dev bench [--list | NAME... | NAME ARGUMENT...]"


def benchmarks() -> dict[str, str]:
    """Each module that has a main(), with its docstring's first line. Imports none of them."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("[!_]*.py")):
        module = ast.parse(path.read_text())
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in module.body):
            found[path.stem] = (ast.get_docstring(module) or "").partition("\n")[0]
    return found


def run(name: str, arguments: list[str]) -> bool:
    print(f"== {name}", flush=True)
    return bool(importlib.import_module(f"bench.{name}").main(arguments) == 0)


def main(arguments: list[str]) -> int:
    known = benchmarks()
    if arguments and arguments[0] not in known:
        print(USAGE, *(f"  {name:16}{summary}" for name, summary in known.items()), sep="\n")
        return 0 if arguments == ["--list"] else 2
    if all(name in known for name in arguments):
        missed = [name for name in arguments or known if not run(name, [])]
    else:
        missed = [] if run(arguments[0], arguments[1:]) else arguments[:1]
    if missed:
        print("Targets missed in:", ", ".join(missed))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
