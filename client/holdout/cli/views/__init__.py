"""The vault's replies, as people read them. A view asks nothing of the vault."""
