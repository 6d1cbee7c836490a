"""A stand-in for your model: python model/predict.py INPUTS.csv > PREDICTIONS.csv"""

import csv
import json
import sys
from pathlib import Path

weights = json.loads(Path(__file__).with_name("pipeline.json").read_text())["params"]

print("id,score")
for row in csv.DictReader(Path(sys.argv[1]).read_text().splitlines()):
    score = sum(weight * float(row[column]) for column, weight in weights.items())
    print(f"{row['id']},{score:.3f}")
