"""The `holdout-runner` command."""

import logging
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Annotated, Literal

import typer

from holdout._client.errors import HoldoutError
from holdout._client.login import find_login
from holdout.protocol.jobs import DEFAULT_ENVIRONMENT, ENVIRONMENT_NAME

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def run(
    once: Annotated[
        bool, typer.Option("--once", help="Run one job, if one is queued, and exit.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Only try each environment's sandbox, with no vault.")
    ] = False,
    environment: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=PATH",
            envvar="HOLDOUT_RUNNER_ENVIRONMENTS",
            help="Offer a venv, or with NAME=image:IMAGE a container image. Repeat it for more. "
            "`default` is the runner's own Python unless it is given.",
        ),
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option(
            envvar="HOLDOUT_RUNNER_FOLDER",
            help="For jobs and cached bundles. By default it is in TMPDIR or /var/tmp.",
        ),
    ] = None,
    cache_gb: Annotated[
        float,
        typer.Option(
            min=0, envvar="HOLDOUT_RUNNER_CACHE_GB", help="Gigabytes of bundles to keep: 20."
        ),
    ] = 20,
    engine: Annotated[
        Literal["podman", "docker"] | None,
        typer.Option(
            envvar="HOLDOUT_RUNNER_ENGINE",
            help="What runs images. By default Podman, if it is installed.",
        ),
    ] = None,
    gpus: Annotated[
        str | None,
        typer.Option(
            envvar="HOLDOUT_RUNNER_GPUS",
            help="The NVIDIA GPUs that images get: all, or such as 0,1.",
        ),
    ] = None,
    # `holdout-server run --with-runner` holds the other end, so this ends however that does.
    until_input_ends: Annotated[bool, typer.Option("--until-input-ends", hidden=True)] = False,
) -> None:
    """Run the vault's jobs, each in a sandbox. HOLDOUT_URL and HOLDOUT_TOKEN are a runner's."""
    if sys.platform == "win32":
        sys.exit("A runner needs Linux or macOS. On Windows, start it in WSL.")
    from holdout._runner.failures import RunnerError
    from holdout._runner.leases import logger
    from holdout._runner.runner import open_runner
    from holdout._runner.workspace import default_folder

    places = dict(map(_environment, environment or ()))
    logging.basicConfig(format="%(asctime)s runner: %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logger.setLevel(logging.INFO)
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, _interrupt)
    if until_input_ends:
        threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    try:
        url, token = ("", "") if check else find_login(None, None)
        os.environ.pop("HOLDOUT_TOKEN", None)  # No program that the runner starts needs it.
        with open_runner(
            url,
            token,
            folder or default_folder(),
            places,
            cache_bytes=int(cache_gb * 10**9),
            engine=engine,
            gpus=gpus,
            private=[Path(os.environ.get("HOLDOUT_DATA") or "holdout-data")],
        ) as runner:
            names = ", ".join(sorted({DEFAULT_ENVIRONMENT, *places}))
            if check:
                print(f"Jobs can run in these environments: {names}.")
            elif not once:
                logger.info("Ready for the jobs of %s, in these environments: %s.", url, names)
                runner.serve()
            elif not runner.run_next():
                logger.info("No job is queued.")
    except KeyboardInterrupt:
        logger.info("Stopped.")
    except (HoldoutError, RunnerError, OSError, subprocess.SubprocessError) as error:
        sys.exit(str(error))


def _environment(given: str) -> tuple[str, str]:
    name, _, place = given.partition("=")
    if not (place and re.fullmatch(ENVIRONMENT_NAME, name)):
        raise typer.BadParameter(
            f"{given!r} is not NAME=PATH or NAME=image:IMAGE, with a name in lower case.",
            param_hint="--environment",
        )
    return name, place


def _interrupt(*_: object) -> None:
    for number in signal.SIGTERM, signal.SIGINT:  # A second one must not cut the cleaning short.
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _stop_at_end_of_input() -> None:
    os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def main() -> None:
    app(prog_name="holdout-runner")


if __name__ == "__main__":
    main()
