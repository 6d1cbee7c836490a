"""One definition for each task: how its labels and predictions are read and written."""

from holdout_service.metrics import Task
from holdout_service.tasks.base.classes.single_label import Classification
from holdout_service.tasks.base.task import TaskFiles
from holdout_service.tasks.multilabel import Multilabel
from holdout_service.tasks.ranking import Ranking
from holdout_service.tasks.regression import Regression
from holdout_service.tasks.spans import Spans
from holdout_service.tasks.text import Text

FILES: dict[Task, TaskFiles] = {
    Task.BINARY: Classification(),
    Task.MULTICLASS: Classification(),
    Task.MULTILABEL: Multilabel(),
    Task.REGRESSION: Regression(),
    Task.RANKING: Ranking(),
    Task.TEXT: Text(),
    Task.SPANS: Spans(),
}
