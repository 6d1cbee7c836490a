# Needs the secret HOLDOUT_TOKEN, and the variables HOLDOUT_URL and HOLDOUT_PACKAGE.
name: Gate the model

on:
  pull_request:
    paths: ["model/**"]
  push:
    branches: [main]
    paths: ["model/**"]

permissions:
  contents: read
  pull-requests: write

concurrency: gate-${{ github.ref }}

jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      HOLDOUT_URL: ${{ vars.HOLDOUT_URL }}
      HOLDOUT_TOKEN: ${{ secrets.HOLDOUT_TOKEN }}
      HOLDOUT_PACKAGE: ${{ vars.HOLDOUT_PACKAGE }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$HOLDOUT_PACKAGE"
      - name: Score it. The same model again spends no look.
        run: sh score.sh
      - name: Judge it
        run: holdout gate retention "$(cat spec.txt)" --markdown verdict.md --receipt verdict.json
      - name: Tell the pull request
        if: ${{ !cancelled() && github.event_name == 'pull_request' && hashFiles('verdict.md') }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: gh pr comment "$PULL_REQUEST" --body-file verdict.md
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && hashFiles('verdict.json') }}
        with:
          name: verdict
          path: verdict.*
      - name: Ship it
        if: github.event_name == 'push'
        run: |
          holdout promote retention "$(cat spec.txt)" --reason "commit $GITHUB_SHA"
          sh deploy.sh
