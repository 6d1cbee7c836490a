"""The `holdout-server` command."""

import sys


def main() -> None:
    try:
        from holdout_service.ops import app
    except ModuleNotFoundError as error:
        sys.exit(
            f"The server needs {error.name}, which a plain install leaves out. "
            "Install holdout-vault again with its [server] extra."
        )
    app(prog_name="holdout-server")


if __name__ == "__main__":
    main()
