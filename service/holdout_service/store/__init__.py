"""The schema, the database, the keys and the encrypted blobs."""
