"""Which commands there are, and their help."""

import inspect
import textwrap
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from holdout.cli.commands import (
    amending,
    catalogue,
    competitions,
    custody,
    fetching,
    freezing,
    gates,
    history,
    jobs,
    login,
    notices,
    people,
    plans,
    proofs,
    reading,
    scoring,
    sealing,
    uploads,
)
from holdout.cli.flags import Command, take_task_options, with_flags

Group = tuple[str, dict[str, Command]]

_ABOUT = """Seal test labels in a vault, and score each frozen pipeline on them once.

Example:
  holdout login https://vault.example.org
  holdout seal churn labels.csv --metric roc_auc
  holdout freeze churn pipeline.yaml --name deep
  holdout submit churn predictions.csv --spec deep

Every command takes --json and --help."""

_STATUSES = (
    "Exit status: 0 done, 1 other failure, 2 usage, 3 file refused (nothing spent), 4 already "
    "scored, budget spent or closed, 5 not allowed or not found, 6 verification failed, 7 leaks, "
    "8 gate not passed, 9 job failed."
)

# In the order of the help, which leads with what most people need.
COMMANDS: dict[str, dict[str, Command | Group]] = {
    "Most used": {
        "login": login.login,
        "seal": sealing.seal,
        "split": sealing.split,
        "download": fetching.download,
        "freeze": freezing.freeze,
        "submit": scoring.submit,
        "leaderboard": reading.leaderboard,
    },
    "Before you seal or submit": {
        "metrics": catalogue.metrics,
        "size": catalogue.size,
        "check": scoring.check,
        "leaks": freezing.leaks,
        "hash": freezing.hash_pipeline,
    },
    "Read": {
        "list": reading.list_sets,
        "show": reading.show,
        "specs": reading.list_specs,
        "compare": reading.compare,
        "log": history.log,
        "notify": notices.notify,
    },
    "Run a model in the vault": {"run": jobs.run, "jobs": jobs.jobs},
    "Gate releases": {
        "set-gate": gates.set_gate,
        "promote": gates.promote,
        "rerun": jobs.rerun,
        "gate": gates.gate,
        "gates": gates.history,
    },
    "Plans": {"plan": plans.plan, "plans": plans.plans, "abandon": plans.abandon},
    "Look after a test set": {
        "grant": custody.grant,
        "revoke": custody.revoke,
        "grants": custody.grants,
        "set-description": custody.set_description,
        "tag": custody.tag,
        "archive": custody.archive,
        "top-up": custody.top_up,
        "reschedule": custody.reschedule,
        "amend": amending.amend,
        "rescored": amending.rescored,
        "close": custody.close,
        "reveal": custody.reveal,
        "retire": custody.retire,
        "erase": custody.erase,
        "transfer": custody.transfer,
    },
    "Competitions": {
        "pick": competitions.pick,
        "entrants": competitions.entrants,
        "disqualify": competitions.disqualify,
    },
    "Proof": {
        "receipt": proofs.receipt,
        "export": proofs.export,
        "report": proofs.report,
        "verify": proofs.verify,
        "witness": proofs.witness,
        "checkpoint": proofs.checkpoint,
        "key": proofs.key,
    },
    "Files": {
        "upload": (
            "Keep files of any size in the vault.",
            {
                "add": uploads.add_upload,
                "list": uploads.list_uploads,
                "download": uploads.download_upload,
                "delete": uploads.delete_upload,
            },
        ),
    },
    "People": {
        "whoami": login.whoami,
        "logout": login.logout,
        "user": (
            "Add, import, list and disable users.",
            {
                "add": people.add_user,
                "import": people.import_users,
                "list": people.list_users,
                "disable": people.disable_user,
                "enable": people.enable_user,
                "promote": people.promote_user,
                "demote": people.demote_user,
                "unbind": people.unbind_user,
            },
        ),
        "team": (
            "Add and list teams, and change their members.",
            {
                "add": people.add_team,
                "list": people.list_teams,
                "join": people.join_team,
                "leave": people.leave_team,
            },
        ),
        "token": (
            "Create, list and revoke tokens.",
            {
                "create": people.create_token,
                "list": people.list_tokens,
                "revoke": people.revoke_token,
            },
        ),
    },
}


class _CommandWithJson(TyperCommand):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        # For the help alone: `main` has taken it out of the arguments.
        about = "Print the vault's reply, or the problem, as JSON."
        self.params.append(
            TyperOption(param_decls=["--json"], is_flag=True, expose_value=False, help=about)
        )

    def parse_args(self, context: Any, words: list[str]) -> list[str]:
        words, options = take_task_options(words, self.get_params(context))
        rest = super().parse_args(context, words)
        context.params.update(options)
        return rest

    def collect_usage_pieces(self, context: Any) -> list[str]:
        return [piece.strip("{}") for piece in super().collect_usage_pieces(context)]


def build(words: list[str], *, helps_when_bare: bool = True) -> Any:
    """Return the parser. For a quick start it has only the command that `words` name, if any."""
    app = typer.Typer(
        help=_ABOUT,
        epilog=_STATUSES,
        callback=_root,
        add_completion=False,
        no_args_is_help=helps_when_bare,
        context_settings={
            "help_option_names": ["--help", "-h"],
            "token_normalize_func": _normalise,
        },
    )
    entries = [(panel, *entry) for panel, named in COMMANDS.items() for entry in named.items()]
    wanted = [(panel, name, entry) for panel, name, entry in entries if [name] == words[:1]]
    for panel, name, entry in wanted or entries:
        if isinstance(entry, tuple):
            group = typer.Typer(help=entry[0], no_args_is_help=helps_when_bare)
            for inner, function in entry[1].items():
                _add(group, inner, function)
            app.add_typer(group, name=name, rich_help_panel=panel)
        else:
            _add(app, name, entry, panel)
    return typer.main.get_command(app)


def _add(app: typer.Typer, name: str, function: Command, panel: str | None = None) -> None:
    """Add a command. Its docstring is its help, and the last paragraph holds its examples."""
    *paragraphs, examples = (inspect.getdoc(function) or "").split("\n\n")
    about = [paragraph.replace("\n", " ") for paragraph in paragraphs]
    about.append("Example:\n" + textwrap.indent(examples, "  "))
    register = app.command(
        name, cls=_CommandWithJson, help="\n\n".join(about), rich_help_panel=panel
    )
    register(with_flags(function))


def _normalise(token: str) -> str:
    return token.lower().replace("_", "-")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"holdout {version('holdout-vault')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass
