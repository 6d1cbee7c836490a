"""What an operator does on the server. Their entries in the logs name no actor."""
