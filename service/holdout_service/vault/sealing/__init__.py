"""Making a test set: from labels (`seal`), from a table (`split`) or from another set (`amend`).

All three take the same steps, each of which is a module:

1. `reading` turns files into `LabelledRows`. An amendment starts from the stored rows.
2. `checks` looks for whatever would make scores wrong, and `questions` asks about it all at once.
3. `serving` leaves out what the sealer dropped, and makes the `Tables` that are stored.
4. `preparation` adds the private rows, the metrics and the warnings.
5. `creation` stores the set under the vault's lock, once however often the request is sent.

`preview` stops before step 5.
"""
