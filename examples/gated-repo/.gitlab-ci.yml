# Needs the variables HOLDOUT_TOKEN (masked), HOLDOUT_URL and HOLDOUT_PACKAGE.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

default:
  image: python:3.12
  before_script:
    - pip install "$HOLDOUT_PACKAGE"

gate:
  stage: test
  rules:
    - changes: ["model/**/*"]
  script:
    - sh score.sh
    - holdout gate retention "$(cat spec.txt)" --markdown verdict.md --receipt verdict.json
  artifacts:
    when: always
    expose_as: verdict
    paths: [verdict.md, verdict.json, spec.txt]

ship:
  stage: deploy
  resource_group: production
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes: ["model/**/*"]
  script:
    - holdout promote retention "$(cat spec.txt)" --reason "commit $CI_COMMIT_SHA"
    - sh deploy.sh
