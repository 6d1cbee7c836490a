"""What every format is read into, and finding a table among titles, headers and totals."""
