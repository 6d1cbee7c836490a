"""What only competitions have."""
