"""The HTTP client: requests, errors, replies, `Vault` and `TestSet`."""
