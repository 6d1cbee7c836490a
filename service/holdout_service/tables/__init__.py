"""Files as typed columns, whatever they will be used for.

`formats.reader.read_table` unpacks a file and picks its format by its content. CSV files and
sheets become a `Grid` of text, in which `grid.find_table` finds the header and the rows. `cells`
converts columns to numbers, lists and text. A file that reads in two ways raises a question, and
a `Dialect` holds the answers.
"""
