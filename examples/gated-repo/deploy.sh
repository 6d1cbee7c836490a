#!/bin/sh
# Put your own release here.
set -eu
mkdir -p released
cp model/pipeline.json model/predict.py released/
