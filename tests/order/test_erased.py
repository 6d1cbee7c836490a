"""What erasing does to lists, and to a bundle that a later set has rerun."""

import pytest

from tests.erasing.marked import erase
from tests.order.test_replacing import follow
from tests.support.stand_ins import Bench


@pytest.mark.heavy
def test_a_rerun_bundle_goes_with_the_last_set_that_ran_it(sqlite_vault, name):
    with Bench(sqlite_vault, name) as bench:
        cora, sam = bench.client_of(bench.cora), bench.client_of(bench.sam)
        bench.cora.post("promotions", spec=bench.run(bench.sam, 0)["spec"])
        follow(bench)
        job = bench.cora.post("jobs", spec="@production")

        erase(bench.cora, name)
        assert bench.box.lease().finish()["state"] == "scored"
        assert bench.cora.send("GET", f"jobs/{job['id']}/bundle").content == b"a bundle"
        assert [found["name"] for found in cora.test_sets()] == [f"{name}-next"]
        for state in ("erased", "archived"):
            assert [found["name"] for found in cora.test_sets(state=state)] == [name]

        erase(bench.cora)
        assert list(sam.uploads.list()) == []
