"""In a CSV file that the vault serves, text that a spreadsheet would run follows an apostrophe."""

# Negative numbers, "@name" and "== Heading ==" are left alone. Both `re` and polars read this.
FORMULA = r"""=\s*[\w(+\-"'@]|[+\-@]\s*\S*[\w.][(|]"""
