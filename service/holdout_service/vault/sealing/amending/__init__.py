"""The steps that only an amendment takes. `drafting` tells them in order."""
