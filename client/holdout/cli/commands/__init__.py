"""A function for each command. It calls the client, and returns a `Reply`."""
