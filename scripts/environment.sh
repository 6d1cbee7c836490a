# Sourced by the other scripts, from the top of the checkout.

install_project() {
    # Without --use-pep517, Debian's pip runs seqeval's setup.py in a way that fails.
    local pip=(pip install -qq --disable-pip-version-check --no-compile --use-pep517
        --constraint constraints.txt)
    # uv is several times quicker, but it ignores pip's settings: a mirror, or a PyTorch without CUDA.
    if [[ $1 == *heavy* || $(pip config list) == *.index-url=* ]]; then
        "${pip[@]}" --editable ".[$1]"
    else
        "${pip[@]}" uv
        uv pip install -q --python .venv --constraint constraints.txt --editable ".[$1]"
    fi
}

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
        echo "Installing holdout-vault[$1] into .venv, which can take a minute." >&2
        install_project "$1"
        rm -f ".venv/installed-$1-"*
        touch "$stamp"
    fi
}

# use_lowest_environment EXTRAS: the same with .venv-lowest, which has the oldest versions that
# pyproject.toml allows of what the product needs. The tests' own tools have no bounds, and are new.
use_lowest_environment() {
    local lowest=.venv-lowest
    use_environment test  # for uv
    uv venv -q --allow-existing --python .venv --seed $lowest
    uv pip compile -q --python $lowest --resolution lowest-direct --no-annotate pyproject.toml \
        --extra postgres --extra s3 --extra sklearn --extra mlflow >$lowest/constraints.txt
    uv pip install -q --python $lowest --constraint $lowest/constraints.txt --editable ".[$1]"
    # It pins a cachetools that the oldest MLflow refuses, so the line above takes too old a one.
    uv pip install -q --python $lowest --constraint constraints.txt --no-deps pymerkle
    export PATH="$PWD/$lowest/bin:$PATH"
}
