# Sourced by the other scripts, from the top of the checkout.

# use_environment EXTRAS: put .venv on PATH, with the project and those extras at the pinned versions.
use_environment() {
    local python=${PYTHON:-python3} stamp
    if [ ! -x .venv/bin/pip ]; then
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
            echo "Holdout needs Python 3.11 or later. Name one: PYTHON=python3.12 $0" >&2
            exit 1
        }
        "$python" -m venv .venv
    fi
    export PATH="$PWD/.venv/bin:$PATH"
    unset PYTHONDONTWRITEBYTECODE  # Only what is imported gets compiled, and only once.
    stamp=.venv/installed-$1-$(cat pyproject.toml constraints.txt | cksum | cut -d' ' -f1)
    if [ ! -e "$stamp" ]; then
        echo "Installing holdout-vault[$1] into .venv, which takes a minute or two." >&2
        pip install -qq --disable-pip-version-check --no-compile \
            --constraint constraints.txt --editable ".[$1]"
        rm -f ".venv/installed-$1-"*
        touch "$stamp"
    fi
}
