"""Several arms and seeds whose scores come out together."""
