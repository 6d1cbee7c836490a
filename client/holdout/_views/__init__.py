"""One view for each thing that people read: a score, a board, a result, a spec, a plan, a set.

A view takes a reply of the API, as JSON, and decides its columns, order, words and digits. It
returns `blocks` of plain text. The terminal, `print`, a notebook, the pages and the report only
lay them out, and each escapes the text for its own medium.
"""
