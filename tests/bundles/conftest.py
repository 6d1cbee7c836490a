import pytest

from tests.bundles.unpacked import customers


@pytest.fixture
def custodian(sqlite_vault):
    return sqlite_vault


@pytest.fixture
def split(custodian, name):
    def split(frame=None, **options):
        settings = {"id": "id", "target": "left", "test": 0.25, "dev": 0.2, "digits": "full"}
        if frame is None:
            frame = customers()
            settings |= {"group": "shop", "metrics": ["roc_auc", "f1"], "positive": "gone"}
        return custodian.split(name, frame, quiet=True, **settings | options)

    return split
