"""`python -m tests.fuzz TARGET FOLDER [LIBFUZZER_OPTION]...` fuzzes from the seeds in FOLDER."""

import sys


def main():
    import atheris

    with atheris.instrument_imports(include=["holdout", "holdout_service"]):
        import holdout_service.vault.sealing.seal  # noqa: F401
    from tests.fuzz.targets import TARGETS

    target, _ = TARGETS[sys.argv.pop(1)]
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
