"""Runs every formatter, linter and type checker. `./dev lint` calls this after building."""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
TIDY = BUILD / "tidy"


def sources(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [name for name in names if (ROOT / name).exists()]


def passes(*command: str) -> bool:
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def single_units(unit: dict[str, str]) -> list[dict[str, str]]:
    """A batch's files are checked one by one, which also finds an include that is missing."""
    batch = Path(unit["file"])
    if batch.parent.name != "Unity":
        return [unit]
    return [
        unit | {"file": name, "command": unit["command"].replace(f"-c {batch}", f"-c {name}")}
        for name in re.findall(r'#include "(.*)"', batch.read_text())
    ]


def tidy_unit(unit: dict[str, str]) -> bool:
    """Skips a unit whose object has not been rebuilt since it last passed."""
    compiled = BUILD / unit["output"]
    stamp = compiled.with_name(Path(unit["file"]).name + ".tidy")
    changed = max(compiled.stat().st_mtime, (ROOT / ".clang-tidy").stat().st_mtime)
    if stamp.exists() and stamp.stat().st_mtime > changed:
        return True
    # GCC searches its own environment without being told, so CMake leaves that folder out.
    include = f"--extra-arg=-isystem{sys.prefix}/include"
    if not passes("clang-tidy", "--quiet", include, "-p", str(TIDY), unit["file"]):
        return False
    stamp.touch()
    return True


def tidy(folders: list[str]) -> bool:
    ours = {str(ROOT / name) for name in sources(*folders)}
    batches = json.loads((BUILD / "compile_commands.json").read_text())
    units = [unit for batch in batches for unit in single_units(batch)]
    TIDY.mkdir(exist_ok=True)
    (TIDY / "compile_commands.json").write_text(json.dumps(units))
    built = [unit for unit in units if unit["file"] in ours and (BUILD / unit["output"]).exists()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(tidy_unit, built)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="apply the formatters' changes")
    parser.add_argument("folders", nargs="*", help="run clang-tidy on these folders only")
    options = parser.parse_args()

    format_mode = ["-i"] if options.fix else ["--dry-run", "--Werror"]
    verible_mode = ["--inplace", "--failsafe_success=false", *([] if options.fix else ["--verify"])]
    # The package is checked where it is built, beside the generated types of its compiled module.
    typed = [*sources("*.py", ":!tests/", ":!python/"), str(BUILD / "python/voxsmith")]
    results = {
        "clang-format": passes("clang-format", *format_mode, *sources("*.[ch]", "*.[ch]pp")),
        "verible": passes("verible-verilog-format", *verible_mode, *sources("*.sv")),
        "ruff format": passes("ruff", "format", *([] if options.fix else ["--check"])),
        "ruff": passes("ruff", "check", *(["--fix"] if options.fix else [])),
        "mypy": passes("mypy", *typed),
        "verilator": passes("ninja", "-C", str(BUILD), "lint_rtl"),
        "clang-tidy": tidy(options.folders),
    }
    for tool, passed in results.items():
        print(f"{tool}: {'ok' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
