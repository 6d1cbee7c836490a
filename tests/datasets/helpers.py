import io
import zipfile

import pytest

from holdout_service import datasets
from holdout_service.limits import Limits
from holdout_service.messages import FileRefused
from holdout_service.metrics import score
from holdout_service.tasks.base.options import TaskOptions

LIMITS = Limits()


def seal(data, *metrics, **options):
    own = {name: options.pop(name, None) for name in TaskOptions.model_fields}
    options["task_options"] = {name: given for name, given in own.items() if given}
    return datasets.read_labels(data, datasets.LabelOptions(metrics=metrics, **options), LIMITS)


def predict(labels, *files, **options):
    dialect = {name: options.pop(name) for name in vars(datasets.Dialect()) if name in options}
    options["dialect"] = datasets.Dialect(**dialect)
    ids = datasets.unpack_ids(datasets.pack_ids(labels.ids))
    return datasets.read_predictions(files, labels.layout, ids, LIMITS, **options)


def value(labels, *files, **options):
    """The first metric's value, by way of the stored forms."""
    predicted = predict(labels, *files, **options).predicted
    predicted = datasets.unpack_predicted(b"".join(datasets.pack_predicted(predicted)))
    truth = datasets.unpack_answers(datasets.pack_answers(labels.answers), labels.layout).truth
    scored = score(labels.layout.newest_metrics(), truth, predicted)
    return scored.estimates[labels.layout.metrics[0]].value


def refusal(read, *args, **options):
    with pytest.raises(FileRefused) as caught:
        read(*args, **options)
    return caught.value


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def saved(write, *args, **options):
    """What a library's writer puts in a file."""
    file = io.BytesIO()
    write(file, *args, **options)
    return file.getvalue()
