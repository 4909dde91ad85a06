"""Calls the `voxsmith` command as a user's script would."""

import json
import subprocess
from pathlib import Path

TINY_BOARD = Path(__file__).with_name("tiny.toml")


def voxsmith(*arguments, status=0, **options):
    """Runs the command, asserts its exit status unless that is None, and returns the process."""
    command = ["voxsmith", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert status in (None, result.returncode), (
        f"{' '.join(command)} exited with {result.returncode}\n{result.stdout}{result.stderr}"
    )
    return result


def voxsmith_json(*arguments, status=0, **options):
    """Runs the command with --json and returns the object that it prints."""
    return json.loads(voxsmith(*arguments, "--json", status=status, **options).stdout)


def refusal(*arguments, **options):
    """Asserts that the command refuses its input, and returns the message."""
    return voxsmith(*arguments, status=2, **options).stderr
