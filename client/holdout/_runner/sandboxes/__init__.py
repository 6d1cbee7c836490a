"""The only places where submitted code runs: bubblewrap, or a container."""
