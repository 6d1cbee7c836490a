"""A Python environment: which files of this machine a job may read, and their digest."""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from holdout._runner.failures import RunnerError

# The system's programs and libraries. Not all of /usr: people keep projects in /usr/src.
_SYSTEM = [
    *(f"{top}/{part}" for top in ("", "/usr") for part in ("bin", "sbin", "lib", "lib32", "lib64")),
    *(f"/usr/{part}" for part in ("libexec", "include", "share")),
    *(f"/usr/local/{part}" for part in ("bin", "lib", "lib64", "include")),
    *(f"/etc/{part}" for part in ("alternatives", "fonts", "ld.so.cache", "os-release", "R")),
    "/sys/devices/system/cpu",
]
# Of a prefix too only parts are shown: it may be a project's folder, or a home.
_PREFIX_PARTS = ("bin", "lib", "lib64", "include", "pyvenv.cfg")
_CONDA_PARTS = ("libexec", "share", "ssl")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_VAULT_FILES = {"vault.key", "admin.token"}
_CODE = (".py", ".so")

# For any Python 3. `mapped` is where setuptools' editable installs point.
_DESCRIBE = """
import json, os, sys
mapped = [path for name, module in list(sys.modules.items()) if name.startswith("__editable__")
          for path in getattr(module, "MAPPING", {}).values()]
print(json.dumps({"version": sys.version, "machine": os.uname().machine, "mapped": mapped,
                  "prefixes": [sys.prefix, sys.base_prefix], "path": sys.path[1:]}))
"""


@dataclass
class Environment:
    python: Path
    digest: str = ""
    shown: list[Path] = field(default_factory=list)  # each at its own path, read-only
    links: dict[Path, Path] = field(default_factory=dict)
    covered: list[Path] = field(default_factory=list)  # what lies in those, and stays unseen
    import_path: list[Path] = field(default_factory=list)  # beyond the prefixes
    _stamps: dict[Path, tuple[int, int] | None] = field(default_factory=dict)

    def watch(self, *paths: Path) -> None:
        self._stamps.update((path, _stamp(path)) for path in paths)

    def is_current(self) -> bool:
        return all(_stamp(path) == stamp for path, stamp in self._stamps.items())

    def show(self, path: Path) -> None:
        if path.exists() and not self.has(path):
            self.shown.append(path)

    def has(self, path: Path) -> bool:
        return any(path.is_relative_to(other) for other in (*self.shown, *self.links))


def find_python(path: Path) -> Path:
    """Return the interpreter of an environment, which is given by its folder or by that file."""
    for python in path / "bin" / "python", path / "bin" / "python3", path:
        if python.is_file():
            return _absolute(python)
    raise RunnerError(
        f"There is no Python environment at {path}. Give the folder of a venv, or image:NAME."
    )


def inspect(python: Path, private: Sequence[Path]) -> Environment:
    """Describe an environment as it is now. `private` paths stay unseen wherever they lie."""
    facts = _ask(python)
    environment = Environment(python)
    for path in map(Path, _SYSTEM):
        if path.is_symlink() and path.parent == Path("/"):
            environment.links[path] = path.readlink()
        else:
            environment.show(path)
    for prefix in map(_absolute, facts["prefixes"]):
        _show_prefix(environment, prefix)
    _show_interpreter(environment, python)

    folders = [folder for folder in map(_absolute, facts["path"]) if folder.exists()]
    environment.watch(python, python.parent, *folders)
    environment.watch(*(file for folder in folders for file in folder.glob("*.pth")))
    installed = [info for folder in folders for info in _distributions(folder)]
    sources = [_module(_absolute(path)) for path in facts["mapped"]]
    for folder in folders:
        if not environment.has(folder):
            environment.import_path.append(folder)
            if folder.is_file() or _is_site(folder):
                environment.show(folder)
            else:
                sources += _importable(folder, installed)
    code = {}
    for source in sources:
        environment.show(source)
        for file in _code_files(source, environment):
            environment.watch(file)
            code[str(file.relative_to(source.parent))] = _sha256(file.read_bytes())
    for path in (path.resolve() for path in private):
        for shown in environment.shown:
            if path.is_relative_to(real := shown.resolve()):
                environment.watch(path)
                if path.exists():
                    environment.covered.append(shown / path.relative_to(real))

    packages = sorted({info.stem.lower() for info in installed})  # names with versions
    described = [facts["version"], facts["machine"], packages, sorted(code.items())]
    environment.digest = _sha256(json.dumps(described).encode())
    return environment


def _ask(python: Path) -> dict[str, list[str]]:
    # Only the runner's own Python is meant by the runner's PYTHONPATH.
    names = ("HOME", "PYTHONPATH", "PYTHONUSERBASE") if python == Path(sys.executable) else ()
    variables = {name: os.environ[name] for name in names if name in os.environ}
    if given := variables.get("PYTHONPATH"):  # An empty entry is wherever Python starts.
        variables["PYTHONPATH"] = ":".join(part for part in given.split(":") if part[:1] == "/")
    command = [str(python), *([] if names else ["-s"]), "-c", _DESCRIBE]
    try:
        done = subprocess.run(command, env=variables, cwd="/", capture_output=True, timeout=120)
        return dict(json.loads(done.stdout.splitlines()[-1]))
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired):
        raise RunnerError(f"{python} does not run as a Python. Mend that environment.") from None


def _show_prefix(environment: Environment, prefix: Path) -> None:
    is_conda = (prefix / "conda-meta").is_dir()
    for part in (*_PREFIX_PARTS, *(_CONDA_PARTS if is_conda else ())):
        environment.show(prefix / part)
    if (prefix / "pyvenv.cfg").exists():  # People export their tokens in these.
        scripts = (prefix / "bin").glob("*[aA]ctivate*")
        environment.covered += [script for script in scripts if not script.is_symlink()]


def _show_interpreter(environment: Environment, python: Path) -> None:
    """Make each link on the way to the interpreter work, without the folders that they lie in."""
    while python.is_symlink():
        target = _absolute(python.parent / python.readlink())
        if not environment.has(python):
            environment.links[python] = target
        python = target
    environment.show(python)
    # A shared libpython is looked for where it was built, whichever link led there.
    _show_prefix(environment, python.resolve().parent.parent)


def _distributions(folder: Path) -> list[Path]:
    return [*folder.glob("*.dist-info"), *folder.glob("*.egg-info")] if folder.is_dir() else []


def _is_project(folder: Path) -> bool:
    return any((folder / name).exists() for name in _PROJECT_FILES)


def _is_site(folder: Path) -> bool:
    return any(folder.glob("*.dist-info")) and not _is_project(folder)


def _importable(folder: Path, installed: list[Path]) -> list[Path]:
    """Return the packages and modules in a folder of sources. Of a checkout, those it installs."""
    names = {info.stem.partition("-")[0].lower() for info in installed}
    for listing in (info / "top_level.txt" for info in installed):
        names.update(listing.read_text().lower().split() if listing.exists() else ())
    found = [*folder.glob("*.py"), *folder.glob("*.so")]
    found += [file.parent for file in folder.glob("*/__init__.py")]
    if _is_project(folder):
        found = [path for path in found if path.name.partition(".")[0].lower() in names]
    # In a namespace, as acme/tools is the package of acme-tools.
    nested = (file.parent for file in folder.glob("*/*/__init__.py"))
    found += [path for path in nested if f"{path.parent.name}_{path.name}".lower() in names]
    return sorted(found)


def _module(path: Path) -> Path:
    return path if path.exists() else path.with_suffix(".py")


def _code_files(source: Path, environment: Environment) -> Iterator[Path]:
    """Yield the code of a module or package, and cover what looks private in it."""
    if source.is_file():
        yield source
    for folder, folders, files in os.walk(source):
        environment.watch(Path(folder))
        folders[:] = [name for name in folders if name != "__pycache__"]
        for name in [*folders, *files]:
            path = Path(folder, name)
            if path.is_symlink():
                continue
            is_vault = name in folders and any((path / file).exists() for file in _VAULT_FILES)
            is_secret = name.startswith(".") or name.endswith((".token", ".key", ".env"))
            if is_vault or is_secret or name == "login.json":
                environment.covered.append(path)
                folders[:] = [other for other in folders if other != name]
            elif name in files and name.endswith(_CODE):
                yield path


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a venv's links must stay unresolved)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
