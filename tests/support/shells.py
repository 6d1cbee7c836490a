"""The shells into which people paste the commands that Holdout prints."""

import shutil

import pytest

SHELLS = ["sh", pytest.param("pwsh", marks=pytest.mark.heavy)]


def shell_command(name):
    """The words that run the one after them as a script."""
    if not shutil.which(name):
        pytest.skip("no pwsh, which Debian lacks: conda-forge has it as `powershell`")
    return ["sh", "-c"] if name == "sh" else [name, "-NoProfile", "-NonInteractive", "-Command"]
