"""Installs the last commit three ways, deletes the checkout, and builds a model with each.

The ways are a wheel, a git+file:// URL and `cmake --install` with a C++ program on top. Each starts
with an empty simulator cache, so the RTL that it runs must have come from the installed files.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.harness import ROOT, Targets

BOARD = 'version = 1\nbase = "pynq-z2"\nname = "small"\n[engine]\nlanes = 2\n'
# The developer build's flags, so that ccache has every object already.
SAME_FLAGS = "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"


def run(*command: object, folder: Path, **variables: object) -> str:
    """Runs a command that can reach neither this checkout's build nor its Python package."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    path = [entry for entry in os.environ["PATH"].split(":") if entry != str(ROOT / "build/bin")]
    environment |= {
        "PATH": ":".join(path),
        "TMPDIR": str(folder),
        "CCACHE_BASEDIR": str(folder),
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_ARGS": SAME_FLAGS,
    }
    environment |= {name: str(value) for name, value in variables.items()}
    words = [str(word) for word in command]
    print("$", *words, flush=True)
    return subprocess.check_output(words, cwd=folder, env=environment, text=True)


def install_with_pip(folder: Path, name: str, requirement: object) -> None:
    run(sys.executable, "-m", "venv", "--system-site-packages", name, folder=folder)
    run(folder / name / "bin/pip", "install", requirement, folder=folder)


def install_with_cmake(folder: Path) -> None:
    run("cmake", "-S", "clone", "-B", "clone/build", "-G", "Ninja", SAME_FLAGS, folder=folder)
    run("cmake", "--build", "clone/build", folder=folder)
    run("cmake", "--install", "clone/build", "--prefix", folder / "cmake", folder=folder)


def check_command(targets: Targets, folder: Path, name: str) -> None:
    command = [folder / name / "bin/voxsmith", "build", "model.onnx", "--board", "board.toml"]
    command += ["--data", "clips.npz", "--ratio", "2", "--epochs", "1", "-o", f"{name}-bundle"]
    output = run(*command, "--json", folder=folder, VOXSMITH_CACHE=folder / f"{name}-cache")
    verified = json.loads(output)["simulated"]["bit_exact_samples"]
    targets.at_least(f"{name}: samples verified on the RTL by `voxsmith build`", verified, 1)


def check_module(targets: Targets, folder: Path, name: str) -> None:
    script = (
        "import voxsmith, voxsmith.torch;"
        "voxsmith.prune('model.onnx', 'kv260', 'clips.npz', 'p.onnx', ratio=2, epochs=1);"
        "print(voxsmith.__file__)"
    )
    location = Path(run(folder / name / "bin/python", "-c", script, folder=folder).strip())
    targets.require(f"{name}: the module fine-tunes", location.is_relative_to(folder / name))


def check_library(targets: Targets, folder: Path) -> None:
    package = f"-Dvoxsmith_ROOT={folder / 'cmake'}"
    run("cmake", "-S", "user", "-B", "user/build", "-G", "Ninja", package, folder=folder)
    run("cmake", "--build", "user/build", folder=folder)
    command = ["user/build/prune_and_compile", "model.onnx", "board.toml", "clips.npz", "bundle"]
    output = run(*command, folder=folder, VOXSMITH_CACHE=folder / "cmake-cache")
    targets.require("cmake: a C++ program builds a model", "bit for bit" in output)


def main(arguments: list[str]) -> int:
    targets = Targets()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clone = folder / "clone"
        run("git", "clone", "--quiet", ROOT, clone, folder=folder)
        run(sys.executable, clone / "examples/moving_shapes.py", folder, folder=folder)
        shutil.copytree(clone / "examples/cpp", folder / "user")
        (folder / "board.toml").write_text(BOARD)

        run(sys.executable, "-m", "pip", "wheel", "--no-deps", clone, folder=folder)
        install_with_pip(folder, "wheel", next(folder.glob("voxsmith-*.whl")))
        install_with_pip(folder, "git", f"git+{clone.as_uri()}")
        install_with_cmake(folder)
        shutil.rmtree(clone)

        for way in ["wheel", "git", "cmake"]:
            check_command(targets, folder, way)
        for way in ["wheel", "git"]:
            check_module(targets, folder, way)
        check_library(targets, folder)
    return targets.exit_status()
