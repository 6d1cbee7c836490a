"""The `holdout-server` command."""

import gc
import sys

from holdout_service.allocators import tune_allocators


def main() -> None:
    tune_allocators()
    gc.disable()  # Imports leave little garbage, and searching for it would slow the start.
    try:
        from holdout_service.ops import app
    except ModuleNotFoundError as error:
        sys.exit(
            f"The server needs {error.name}, which a plain install leaves out. "
            "Install holdout-vault again with its [server] extra."
        )
    gc.freeze()
    gc.enable()
    app(prog_name="holdout-server")


if __name__ == "__main__":
    main()
