import pytest

from tests.bundles.unpacked import customers


@pytest.fixture
def split(sqlite_vault, name):
    def split(frame=None, **options):
        settings = {"id": "id", "target": "left", "test": 0.25, "dev": 0.2, "digits": "full"}
        if frame is None:
            frame = customers()
            settings |= {"group": "shop", "metrics": ["roc_auc", "f1"], "positive": "gone"}
        return sqlite_vault.split(name, frame, quiet=True, **settings | options)

    return split
