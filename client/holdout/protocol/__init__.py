"""What the client and the server must agree on, byte for byte."""
