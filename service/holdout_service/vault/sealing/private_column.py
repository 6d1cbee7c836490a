"""A competition's file may mark private rows in a column that the host has not named."""

from holdout.protocol.options import Option
from holdout_service.datasets import Labels
from holdout_service.vault.sealing.hiding import Choices
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.settings import SealSettings


def check_private_column(
    settings: SealSettings, labels: Labels, choices: Choices, questions: Questions
) -> None:
    """Left alone, its private rows would be scored in public, or others be drawn in their place."""
    for note in labels.notes:
        if note.code == "private_unused" and settings.competition:
            (use,) = note.options
            if use.value not in choices.drop:
                questions.ask(
                    note.code, note.message, use, Option("drop", use.value, "to ignore it")
                )
