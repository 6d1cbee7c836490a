"""Ways to call a vault beside the plain client."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

import holdout


def http(vault):
    """Plain HTTP with a client's token, under /api/v1."""
    headers = {"Authorization": f"Bearer {vault.token}"}
    # Without `verify=False`, each client would load the usual certificates, which is slow.
    options = {"timeout": 120, "trust_env": False, "verify": False}
    return httpx.Client(base_url=f"{vault.url}/api/v1", headers=headers, **options)


def race(call, arguments):
    """Call `call(*each)` for all at the same moment. Returns the results and the errors."""
    arguments = list(arguments)
    start = threading.Barrier(len(arguments))

    def run(each):
        start.wait()
        try:
            return call(*each)
        except holdout.HoldoutError as error:
            return error

    with ThreadPoolExecutor(len(arguments)) as pool:
        outcomes = list(pool.map(run, arguments))
    errors = [it for it in outcomes if isinstance(it, Exception)]
    return [it for it in outcomes if not isinstance(it, Exception)], errors
