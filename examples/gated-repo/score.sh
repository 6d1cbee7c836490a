#!/bin/sh
# Score the model, and leave its spec's hash in spec.txt. The hash covers the code too.
set -eu
holdout freeze retention model/pipeline.json --file model/predict.py --json > frozen.json || {
    cat frozen.json
    exit 1
}
python -c 'import json; print(json.load(open("frozen.json"))["hash"])' > spec.txt
holdout download retention inputs --out inputs.csv
python model/predict.py inputs.csv > predictions.csv
holdout submit retention predictions.csv --spec "$(cat spec.txt)"
