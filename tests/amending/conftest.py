from tests.compatibility.upgraded import upgraded  # noqa: F401 (a fixture)
