"""Images and audio as inputs: out of archives, one at a time, and matched to a table's rows."""
