"""A model's bundle, run in the tests' own process: a runner's steps without their seconds."""

import json
import zipfile

import numpy as np
import pandas as pd

from holdout._models.bundling import sandbox


def customers(rows=240):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"c{n}" for n in range(rows)],
            "shop": [f"s{n // 4}" for n in range(rows)],
            "age": random.normal(size=rows).round(4),
            "monthly fee": random.normal(size=rows).round(4),
            "plan": random.choice(["basic", "plus", "gold"], rows),
        }
    )
    frame["left"] = np.where(frame["age"] + random.normal(size=rows) > 0.4, "gone", "stays")
    return frame


def unpack(vault, pipeline, folder):
    archive = vault.uploads.download(pipeline["bundle"]["digest"], folder / "bundle.zip")
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder / "bundle")
    return folder / "bundle"


def score_of(vault, test_set, pipeline, folder):
    """Fit and predict as the pipeline's commands would, and submit the output."""
    bundle, spec = unpack(vault, pipeline, folder), test_set.freeze(pipeline)
    (folder / "pipeline.json").write_text(json.dumps(pipeline))
    test_set.inputs(spec).save(folder / "inputs.parquet")
    if "fit" in pipeline["bundle"]:
        test_set.train().save(folder / "train.parquet")
        test_set.dev().save(folder / "dev.parquet")
        sandbox.fit(bundle, folder)
    sandbox.predict(bundle, folder, folder)
    return test_set.submit(spec, folder / "predictions")
