"""The signed-in pages. Each calls the API's use cases, and holds no rule of its own."""
