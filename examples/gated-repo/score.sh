#!/bin/sh
# Score the model, and leave its spec's hash in spec.txt. The hash covers the code too.
set -eu
holdout freeze churn model/pipeline.json --file model/predict.py --json > frozen.json || {
    cat frozen.json
    exit 1
}
python -c 'import json; print(json.load(open("frozen.json"))["hash"])' > spec.txt
holdout download churn inputs --out inputs.csv
python model/predict.py inputs.csv > predictions.csv
holdout submit churn predictions.csv --spec "$(cat spec.txt)"
