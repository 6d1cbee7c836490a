"""Reading a further file just as a set's labels were read."""

from dataclasses import replace

from holdout_service.datasets import LabelOptions, Layout


def options_of(layout: Layout, of_file: LabelOptions) -> LabelOptions:
    """Options that leave nothing to infer. `of_file` says how the file is written."""
    return replace(
        of_file,
        ids=layout.id_columns,
        targets=layout.targets,
        metrics=layout.metrics,
        task=layout.task,
        positive=layout.positive,
        classes=layout.classes,
        group=layout.group,
        weight=layout.weight,
        slices=layout.slices,
        private=layout.private,
        normalisation=layout.normalisation,
        tokenizer=layout.tokenizer,
        is_settled=True,
    )


def columns_of(layout: Layout) -> list[str]:
    return list(dict.fromkeys(options_of(layout, LabelOptions()).columns()))
