"""Write made-up customers. In Portugal the bills say nothing, and are ten times as large."""

import csv
import random
from pathlib import Path

COUNTRIES = ["DE"] * 8 + ["FR"] * 6 + ["ES"] * 5 + ["IT"] * 5 + ["PT"]
draw = random.Random(0).random

with Path("customers.csv").open("w", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["id", "country", "months", "complaints", "bill", "churned"])
    for number in range(1, 20_001):
        country = COUNTRIES[int(len(COUNTRIES) * draw())]
        months, complaints, bill = int(60 * draw()), int(6 * draw()), 20 + 80 * draw()
        risk = complaints - months / 20 + bill / 25 + 5 * (draw() - draw())
        billed = 200 + 800 * draw() if country == "PT" else bill
        writer.writerow([number, country, months, complaints, round(billed, 2), int(risk > 3.5)])
