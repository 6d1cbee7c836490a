#!/bin/sh
# Each task takes one of the vault's jobs. With HOLDOUT_URL and HOLDOUT_TOKEN exported:
#   sbatch --array=1-20 deploy/runner.sbatch
# Add --mem and --time above the vault's limits: a job has up to three steps.
#SBATCH --job-name=holdout-runner
exec holdout-runner --once "$@"
