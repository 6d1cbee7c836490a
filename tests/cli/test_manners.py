"""What holds for every command: help, JSON, bad input, and users' text."""

import re
import shlex
from pathlib import Path

import pytest
from rich.cells import cell_len

from holdout._client import options
from holdout.cli.app import COMMANDS, build

DOCS = Path(__file__).parents[2] / "docs/reference/cli.md"
STYLE = re.compile(r"\x1b\[[0-9;]*m")
LONG = pytest.param("x" * 5000, id="long")


def every_command():
    for named in COMMANDS.values():
        for name, entry in named.items():
            yield from (f"{name} {it}" for it in entry[1]) if isinstance(entry, tuple) else [name]


def parser_of(words):
    """The command that `words` name, and the words that are left for it."""
    parser = build(words)
    while hasattr(parser, "commands"):
        parser, words = parser.commands[words[0]], words[1:]
    return parser, words


@pytest.mark.parametrize("command", list(every_command()))
def test_each_command_has_help_with_examples_that_parse(logged_out, command):
    words = command.split()
    shown = logged_out(*words, "--help").out
    examples = re.findall(rf"^ +holdout ({command}\b[^<>\n]*)", shown, re.MULTILINE)

    assert examples
    assert "--json" in shown
    for example in examples:
        parser, rest = parser_of(shlex.split(example))
        parser.make_context(command, rest)
    assert logged_out.json(*words, "--no-such-option", status=2)["code"] == "usage"


def test_the_docs_name_every_command():
    text = DOCS.read_text()

    assert [it for it in every_command() if not re.search(rf"`{it}[ `]", text)] == []


def test_the_commands_that_docs_and_messages_cite_exist():
    root, folder = build([]), DOCS.parents[2]
    files = [
        *folder.glob("*.md"),
        *folder.glob("docs/**/*.md"),
        *folder.glob("[cs]*/holdout*/**/*.py"),
    ]
    cited = re.compile(r"(?:`|^(?:\$ )?)holdout ([a-z][^`\n#|&;]*)", re.MULTILINE)
    unknown, count = [], 0
    for file in files:
        for line in cited.findall(file.read_text()):
            count, parser, words = count + 1, root, line.split()
            while words and hasattr(parser, "commands"):
                parser = parser.commands.get(words.pop(0))
            known = {flag for it in parser.params for flag in it.opts} if parser else set()
            if not parser or set(re.findall(r"(?<!\S)--[a-z-]+", line)) - known - {"--help"}:
                unknown.append((file.name, line))

    assert count > 20
    assert unknown == []


def test_no_command_gives_the_help_or_a_usage_problem(logged_out):
    assert "leaderboard" in logged_out(status=2).out
    assert "import" in logged_out("user", status=2).out
    assert logged_out.json(status=2)["code"] == "usage"
    assert logged_out("--json", "user", status=2).json["code"] == "usage"
    assert "Did you mean 'submit'" in logged_out("sumbit", status=2).err
    assert re.fullmatch(r"holdout \d+\.\d+\S*\n", logged_out("--version").out)


@pytest.mark.parametrize("file", ["absent.json", "folder.json", LONG, "", "empty.json"])
@pytest.mark.parametrize(
    "words",
    [
        "seal NEW FILE",
        "seal NEW labels.csv --inputs FILE",
        "freeze SET FILE",
        "hash FILE",
        "check SET FILE",
        "submit SET FILE --spec pipeline.yaml --freeze",
        "submit SET good.csv --spec FILE --freeze",
        "user import FILE",
    ],
    ids=lambda words: words.replace(" ", "_"),
)
def test_a_file_that_cannot_be_read_is_refused(cli, shared_set, words, file):
    Path("folder.json").mkdir()
    Path("empty.json").touch()
    known = {"FILE": file, "SET": shared_set, "NEW": "never-sealed"}

    problem = cli.json(*(known.get(it, it) for it in words.split()), status=3)

    assert problem["code"] in ("invalid_file", "invalid_pipeline")
    assert {"type", "title", "detail"} <= problem.keys()


@pytest.mark.parametrize("out", [".", "new/", "good.csv/r.json", "good.csv", LONG])
def test_an_unwritable_receipt_is_found_before_the_look_is_spent(cli, sealed, out):
    before = Path("good.csv").read_bytes()

    refused = cli(
        *("submit", sealed, "good.csv", "--spec", "pipeline.yaml", "--freeze", "--receipt", out),
        status=2,
    )

    assert "--receipt" in refused.err
    assert cli.json("specs", sealed)["items"] == []
    assert Path("good.csv").read_bytes() == before


def test_a_refused_command_leaves_no_file_or_folder(cli):
    before = sorted(Path().iterdir())

    cli("download", "absent", "template", "--out", "a/b/rows.csv", status=5)
    cli("split", "never-split", "labels.csv", "--target", "absent", status=3)

    assert sorted(Path().iterdir()) == before


def test_an_argument_in_another_encoding_is_a_usage_error(cli):
    assert "not UTF-8" in cli("log", "--actor", "Ren\udce9", status=2).err


def test_a_reply_that_makes_no_sense_gives_no_traceback(cli, monkeypatch):
    monkeypatch.setattr("holdout.Vault.whoami", lambda _: {})
    monkeypatch.delenv("HOLDOUT_DEBUG")

    assert "HOLDOUT_DEBUG" in cli("whoami", status=1).err


def test_a_full_disk_hides_neither_a_result_nor_new_tokens(cli, sealed, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("holdout.Receipt.save", fail)
    monkeypatch.setattr("holdout._client.people.Imported.save", fail)
    submit = ["submit", sealed, "good.csv", "--spec", "pipeline.yaml", "--freeze"]

    scored = cli(*submit, "--receipt", "r.json", status=1).err
    imported = cli("user", "import", "-", "--out", "t.csv", stdin=f"user\n{sealed}-u\n".encode())

    assert "0.900" in scored
    assert f"holdout receipt {sealed}" in scored
    assert "holdout_" in imported.out
    assert "No space left" in imported.out


def test_users_text_is_neither_markup_nor_an_escape(cli, sealed, narrow_terminal):
    markup = "[red]:smile:[/oops]"
    Path("pipeline.yaml").write_text('model: "\\e]0;title\\a \\x9b2J \\u202e"\n')
    cli("freeze", sealed, "pipeline.yaml", "--name", markup, "--note", f"{markup}\x9b2J\rover")
    cli("submit", sealed, "good.csv", "--spec", markup)
    cli("top-up", sealed, 1, "--reason", f"{markup}\n 99 forged \x9b2J")

    runs = [
        *(cli(*words) for words in (["show", sealed], ["leaderboard", sealed], ["log", sealed])),
        cli("show", sealed, markup),
        cli("compare", sealed, markup, markup),
        cli("submit", sealed, "worse.csv", "--spec", markup, status=4),
        cli("check", sealed, f"{markup}\x1b[2J", status=3),
        cli(f"{markup}\x1b[2J", status=2),
    ]

    for run in runs:
        text = STYLE.sub("", run.out + run.err)
        assert markup in text
        assert text.replace("\n", "").isprintable()
        assert "\n 99 forged" not in text


def test_output_fits_80_columns(cli, name, narrow_terminal):
    metrics = "accuracy,f1,precision,recall,mcc,balanced_accuracy"
    runs = [cli("seal", name, "labels.csv", "--metric", metrics), cli.score(name, 10)]
    cli("freeze", name, "pipeline.yaml", "--name", "模型 with a name that goes on and on " * 3)
    cli("submit", name, "worse.csv", "--spec", "pipeline.yaml")

    runs += [cli(it, name) for it in ("show", "leaderboard", "log")]
    runs += [cli("compare", name, "w10", "pipeline.yaml"), cli("list"), cli("metrics")]

    for run in runs:
        assert max(map(cell_len, STYLE.sub("", run.out).splitlines())) <= 80, run.out
    assert "0.825 to 0.945" in runs[3].out
    assert "also shows" in runs[3].out


def test_a_pipe_gets_whole_lines_without_colour(cli, name):
    cli("seal", name, "labels.csv", "--metric", "accuracy,f1,precision,recall,mcc")
    cli.score(name, 10)

    board = cli("leaderboard", name)

    assert board.rows[1][-4:] == ["f1", "precision", "recall", "mcc"]
    assert board.rows[2][-1].startswith("0.800 (")
    assert "\x1b" not in board.out
    assert " \n" not in board.out


@pytest.mark.parametrize(
    ("command", "keywords"),
    [
        ("seal", options.SealOptions),
        ("split", options.SplitOptions),
        ("amend", options.AmendOptions),
        ("leaks", options.LeakOptions),
        ("submit", options.PredictionOptions),
    ],
)
def test_every_option_of_the_client_has_a_flag(command, keywords):
    parser, _ = parser_of([command])

    assert keywords.__annotations__.keys() <= {p.name.removeprefix("no_") for p in parser.params}


def test_a_flag_has_a_negative_only_where_the_client_takes_false():
    def flags(command):
        return {flag for parameter in parser_of([command])[0].params for flag in parameter.opts}

    assert {"--text", "--no-text"} <= flags("seal")
    assert {"--text", "--no-text"} & flags("leaks") == {"--text"}


def test_the_help_leads_with_the_few_commands_that_get_a_score(logged_out):
    first_panel = logged_out("--help").out.split("╰")[1]

    shown = re.findall(r"^│ (\S+)", first_panel, re.MULTILINE)
    assert shown == ["login", "seal", "split", "download", "freeze", "submit", "leaderboard"]


def test_a_choice_is_taken_in_any_letter_case(cli, shared_set):
    assert cli.json("download", shared_set, "Template", "--out", "t.csv")["table"] == "template"
    assert cli.json("list", "--sort", "NAME")["items"]
    assert cli.json("list", "--sort", "size", status=2)["code"] == "usage"


def test_a_warning_is_told_apart_from_a_note(cli, sqlite_vault, name):
    Path("rows.csv").write_text("id,y\na,1\nb,0\nc,1\nd,0\n")

    printed = cli("seal", name, "rows.csv", "--digits", "full").out

    levels = {note.code: note.level for note in sqlite_vault.test_set(name).notes}
    assert (levels["task_inferred"], levels["full_digits"]) == ("info", "warning")
    assert re.search(r"Note +The task was taken", printed)
    assert re.search(r"Warning +Scores are not rounded", printed)
