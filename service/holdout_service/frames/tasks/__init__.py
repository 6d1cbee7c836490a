"""One definition for each task: how its labels and predictions are read and written."""

from holdout_service.frames.tasks.classification import Classification
from holdout_service.frames.tasks.definition import TaskFiles
from holdout_service.frames.tasks.multilabel import Multilabel
from holdout_service.frames.tasks.ranking import Ranking
from holdout_service.frames.tasks.regression import Regression
from holdout_service.frames.tasks.spans import Spans
from holdout_service.frames.tasks.text import Text
from holdout_service.metrics import Task

FILES: dict[Task, TaskFiles] = {
    Task.BINARY: Classification(),
    Task.MULTICLASS: Classification(),
    Task.MULTILABEL: Multilabel(),
    Task.REGRESSION: Regression(),
    Task.RANKING: Ranking(),
    Task.TEXT: Text(),
    Task.SPANS: Spans(),
}
