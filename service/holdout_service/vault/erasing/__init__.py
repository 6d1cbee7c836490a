"""Destroying a set, while its log's leaves stay."""
