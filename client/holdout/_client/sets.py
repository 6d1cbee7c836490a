"""A test set, as the client sees it.

Whatever needs a model, a frame or a proof is handed to `_models` or `_proofs`. Those are imported
inside the methods, so that a script loads only what it uses.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, cast, overload

from holdout._client.boards import Leaderboard
from holdout._client.downloads import cache_folder, has_files, holds, save_folder
from holdout._client.errors import AlreadyScored, HoldoutError, Unreachable
from holdout._client.files import StrPath, is_stream, local_path, save_file
from holdout._client.gates import Gates, Verdict
from holdout._client.http import Connection
from holdout._client.jobs import Job
from holdout._client.leaks import Leaks
from holdout._client.options import (
    AmendOptions,
    EvaluateOptions,
    FreezeOptions,
    IfScored,
    LeakOptions,
    ModelOptions,
    Part,
    PredictionOptions,
    RunOptions,
    require_choice,
)
from holdout._client.people import NotedRecords
from holdout._client.plans import Plan
from holdout._client.replies import Json, Note, parse_notes
from holdout._client.requests import as_json, file_or_shards, given, path_of
from holdout._client.results import Check, Comparison, Receipt, Result, with_notes
from holdout._client.specs import Spec, SpecLike, entrant_of, reference_to
from holdout._client.subscriptions import Subscription
from holdout._client.unsent import keep_unsent
from holdout._views import sets
from holdout._views.notebook import as_html
from holdout.protocol.media import FILE_COLUMN
from holdout.protocol.notices import Format

if TYPE_CHECKING:
    from holdout._models.folds import Folds
    from holdout._models.tables import Table


class TestSet:
    """One sealed test set. Get it from `Vault.test_set`, `Vault.seal` or `Vault.split`.

    A pipeline is frozen, its predictions are made from the inputs, and they are scored once:

        spec = churn.freeze({"model": "xgboost", "params": params}, name="deep")
        inputs = churn.inputs(spec).to_pandas()
        result = churn.submit(spec, predict(inputs), ids=inputs["id"])

    `evaluate` does all three for a scikit-learn model. Wherever a method takes a spec, it may be a
    `Spec`, its hash, a prefix of that, its name, its pipeline as a dict or a `Path`, or
    `"@production"`.
    """

    __test__ = False  # pytest would collect it from users' test modules

    name: str

    def __init__(self, connection: Connection, name: str, info: Json | None = None) -> None:
        self.name = name
        self._connection = connection
        self._info = info
        # The dev scores of `evaluate(on="dev")` by the pipeline's hash, for when it is frozen.
        self._rehearsed: dict[str, dict[str, float]] = {}

    def __repr__(self) -> str:
        return f"<TestSet {self.name!r} at {self._connection.url}>"

    def _repr_html_(self) -> str:
        """As of the last `refresh`: showing a set asks nothing of the vault, and logs nothing."""
        return as_html(sets.set_details(self.info))

    @property
    def info(self) -> Json:
        """All that the vault tells about the set, as of the last `refresh`."""
        return self._info or self.refresh()

    def refresh(self) -> Json:
        """Ask the vault for `info` again, and return it."""
        self._info = self._send("GET")
        return self._info

    @property
    def task(self) -> str:
        """The kind of labels, such as `binary`, `multiclass` or `regression`."""
        return str(self.info["task"])

    @property
    def rows(self) -> int:
        """The number of test rows."""
        return int(self.info["rows"])

    @property
    def metrics(self) -> list[str]:
        """The metrics' names. The first one ranks the leaderboard."""
        return list(self.info["metrics"])

    @property
    def classes(self) -> list[str] | None:
        """The sorted classes, or None if the task has none."""
        classes: list[str] | None = self.info["classes"]
        return classes

    @property
    def notes(self) -> list[Note]:
        """What the vault noticed at sealing."""
        return parse_notes(self.info["notes"])

    @property
    def state(self) -> str:
        """`upcoming`, `open`, `closed` or `retired`. Asks the vault, and may raise `Erased`."""
        return str(self.refresh()["state"])

    @property
    def looks_left(self) -> int | None:
        """The caller's looks, or None for a competition's reviewer. Asks the vault."""
        left: int | None = self.refresh()["looks_left"]
        return left

    # Data

    def train(self, *, out: StrPath | None = None) -> "Table":
        """Fetch a split's training rows, with their targets.

        Images or audio go into the folder `out`, or else into a cache. The table's column
        `file_name` has their paths, and its `folder` can be given to torchvision's `ImageFolder`.
        """
        return self._table("train", out=out)

    def dev(self, *, out: StrPath | None = None) -> "Table":
        """Fetch a split's dev rows, with their targets."""
        return self._table("dev", out=out)

    def folds(self) -> "Folds":
        """Fetch a split's folds of the training rows, for scikit-learn's `cv=`."""
        from holdout._models.folds import Folds

        return Folds(self._table("folds")["fold"])

    def inputs(self, spec: SpecLike | None = None, *, out: StrPath | None = None) -> "Table":
        """Fetch the test rows without their targets. On a shared set, only after a freeze."""
        return self._table("inputs", out=out, spec=reference_to(spec))

    def examples(self, *, out: StrPath | None = None) -> "Table":
        """Fetch the rows that jobs rehearse on. They have the columns of the test inputs."""
        return self._table("examples", out=out)

    def template(self) -> "Table":
        """Fetch a prediction file with its ids filled in."""
        return self._table("template")

    def labels(self) -> "Table":
        """Fetch the labels of a retired set."""
        return self._table("labels")

    # Getting a score

    @overload
    def evaluate(
        self, model: Any, *, on: Literal["test"] = "test", **options: Unpack[EvaluateOptions]
    ) -> Result: ...
    @overload
    def evaluate(
        self, model: Any, *, on: Literal["dev"], **options: Unpack[EvaluateOptions]
    ) -> Check: ...
    def evaluate(
        self, model: Any, *, on: Part = "test", **options: Unpack[EvaluateOptions]
    ) -> Result | Check:
        """Freeze a model, fetch the inputs, predict what the metrics need, and submit.

        `model` follows scikit-learn's conventions. `fit=True` fits a copy of it on the set's train
        part, a search by the set's folds; `fit="train+dev"` then refits it on both parts. The
        answer's `model` is that copy. Without `fit`, the model is fitted already, on `train`.

        On images or audio, `model` may be a function from a list of paths to their predictions.

        `on="dev"` rehearses on the dev rows, freezing and spending nothing. `if_scored="return"`
        gives a scored spec's result without predicting. The other options are those of `freeze`,
        and `features`, `columns`, `threshold`, `inputs` and `spec`.

        With `run=True`, or where the inputs are hidden, a runner fits and predicts in its sandbox,
        and this waits as `run` does. `model` may then be the path of an ONNX or MLflow model.

        Before a look is spent, it raises `InvalidPipeline` for a model that does not suit the set,
        was fitted on rescaled rows, or is not the one frozen in `spec`. It raises `LeakFound` if
        `train` holds too many of the rows to be scored, or a transform was fitted on other rows
        than `train`, unless `accept_leak` gives a reason.
        """
        from holdout._models import evaluate, evaluate_files, running

        if running.needs_runner(self, model, on, options):
            return running.evaluate(self, model, on, options)
        if evaluate_files.takes_paths(self, model):
            return evaluate_files.evaluate(self, model, on, options)
        return evaluate.evaluate(self, model, on, options)

    def freeze(self, pipeline: Any, **options: Unpack[FreezeOptions]) -> Spec:
        """Register how predictions will be made. It costs no look, and can be repeated.

        `pipeline` is whatever `holdout.describe` takes, or the path of a JSON, YAML or TOML file.
        `files` and `train` put digests in it, and `train` is checked for leaks, as are a fitted
        model's transforms. `supersedes` names a spec that had a bug, for a `reason`. `name`,
        `note`, `dev_scores` and `trials` are recorded at the first freeze, and are not hashed.
        """
        from holdout._models.freeze import freeze

        return freeze(self, pipeline, options)

    def leaks(
        self,
        train: Any,
        *,
        on: Part = "test",
        spec: SpecLike | None = None,
        **options: Unpack[LeakOptions],
    ) -> Leaks:
        """Look for test rows in training data: a path, a frame, an array, (X, y) or shards.

        It is free. The answer is true if it has findings, and those stay with `spec` if one is
        named. `text` and `time` name input columns, in place of those that were named at sealing.
        `on="dev"` looks for the dev rows instead. Images or audio are a folder, a list of paths or
        a table that names them. Only their fingerprints are sent.
        """
        from holdout._models.sending import training_files
        from holdout._models.training_files import find_training_files

        query = {"on": None if on == "test" else on, "spec": reference_to(spec), **options}
        media = find_training_files(train)
        media = media if media and self._has_files("inputs") else None
        files = file_or_shards([media.as_table()] if media else training_files(self, train))
        report = self._send("POST", "leak-checks", query=query, **files)
        if media:
            for finding in report["findings"]:
                finding["files"] = list(map(media.name, finding["rows"]))
        return Leaks._parse(report)

    def check(
        self,
        predictions: Any,
        *,
        on: Part = "test",
        spec: SpecLike | None = None,
        threshold: float | None = None,
        ids: Any = None,
        columns: Sequence[Any] | None = None,
        column: str | None = None,
        accept_leak: str | None = None,
        **reading: Unpack[PredictionOptions],
    ) -> Check:
        """Validate predictions as `submit` would, for free. Those for dev rows are scored too.

        `spec` supplies its threshold, and `threshold` tries one that is not frozen yet. Dev rows in
        the spec's training data raise `LeakFound`, unless `accept_leak` gives a reason.
        """
        from holdout._models.sending import prediction_files

        require_choice("on", on, Part)
        query = given(spec=reference_to(spec), threshold=threshold, column=column)
        query |= {"on": None if on == "test" else on, "accept_leak": accept_leak, **reading}
        files = file_or_shards(prediction_files(self, predictions, ids, columns))
        return Check._parse(self._send("POST", "checks", query=query, **files))

    def submit(
        self,
        spec: SpecLike,
        predictions: Any,
        *,
        ids: Any = None,
        columns: Sequence[Any] | None = None,
        column: str | None = None,
        freeze: bool = False,
        name: str | None = None,
        if_scored: IfScored = "raise",
        accept_leak: str | None = None,
        **reading: Unpack[PredictionOptions],
    ) -> Result:
        """Score a spec's predictions, once. The same predictions again replay the result.

        `predictions` is a path, a frame, a Series, `{id: value}`, a list, an array or a tensor
        (with `ids`, and `columns` to name a matrix's classes), or a list of shards. `column` picks
        one among several. With `freeze`, `spec` is a pipeline to freeze under `name`, and a refusal
        leaves it unfrozen.

        Other predictions for a scored spec raise `AlreadyScored`, or with `if_scored="return"`
        give the first result. `Unreachable` comes with a command that sends them later. Too many
        test rows in the spec's training data raise `LeakFound`, unless `accept_leak` gives a
        reason to score it without a rank.
        """
        from holdout._models.mlflow import log_result
        from holdout._models.sending import prediction_files
        from holdout._proofs.witness import witnessed

        require_choice("if_scored", if_scored, IfScored)
        if name is not None and not freeze:
            raise TypeError("name= names a new spec, so it needs freeze=True.")
        files = prediction_files(self, predictions, ids, columns)
        options = {"column": column, **reading, "accept_leak": accept_leak}
        query = options | {"receipt": True}
        sent: str | Json  # a reference, or a freeze that happens only together with the score
        try:
            if freeze and not isinstance(spec, Spec):
                from holdout._models.freeze import freeze_request, request_body

                sent = freeze_request(spec, {"name": name})
                parts = [("settings", as_json(request_body(self, sent)))]
                shards = [("predictions", file) for file in files]
                reply = self._send("POST", "submissions", query=query, parts=[*parts, *shards])
            else:
                sent = reference_to(spec)
                reply = self._send("PUT", "submissions", sent, query=query, **file_or_shards(files))
        except AlreadyScored as error:
            if if_scored == "raise":
                raise
            reply = error.result.raw | {"replayed": True}
        except Unreachable as error:
            raise keep_unsent(
                error, self._connection.url, self.name, sent, files, options
            ) from None
        result = witnessed(self._connection, self.name, reply)
        log_result(result)
        return result

    def pick(self, *specs: SpecLike) -> Json:
        """Choose finals in a competition, in place of earlier picks. None: the best public ones."""
        return self._send("PUT", "finals", body={"specs": [reference_to(spec) for spec in specs]})

    # Jobs

    @overload
    def run(
        self,
        bundle: StrPath | None = None,
        *,
        on: Literal["test"] = "test",
        wait: Literal[True] = True,
        **options: Unpack[RunOptions],
    ) -> Result: ...
    @overload
    def run(
        self,
        bundle: StrPath | None = None,
        *,
        on: Literal["dev"],
        wait: Literal[True] = True,
        **options: Unpack[RunOptions],
    ) -> Check: ...
    @overload
    def run(
        self,
        bundle: StrPath | None = None,
        *,
        on: Part = "test",
        wait: Literal[False],
        **options: Unpack[RunOptions],
    ) -> Job: ...
    def run(
        self,
        bundle: StrPath | None = None,
        *,
        on: Part = "test",
        wait: bool = True,
        **options: Unpack[RunOptions],
    ) -> Result | Check | Job:
        """Have a runner make the predictions in a sandbox, and score them once.

        `bundle` is a folder, a zip or one file. `command` starts in a copy of it, reads
        `$HOLDOUT_INPUT/inputs.csv` and writes one file into `$HOLDOUT_OUTPUT`. `fit` runs before
        it, on `train.csv`. `spec` is a pipeline to freeze with them or, alone, a frozen spec.

        It raises `JobFailed` if there is no score, and with `wait=False` returns the `Job`. The
        same call again waits for the same job, or gives its result for free.
        """
        from holdout._models.commands import job_request

        require_choice("on", on, Part)
        job = self._queue(job_request(self, bundle, options) | {"on": on})
        return job.wait(quiet=options.get("quiet", False)) if wait else job

    def bundle(
        self,
        model: Any,
        *,
        command: str | None = None,
        fit: str | bool = False,
        **options: Unpack[ModelOptions],
    ) -> Json:
        """Upload a bundle, and return a pipeline that names it, for `freeze` or `make_plan`.

        With `command`, it takes a folder and `fit` as `run` does. Without, it takes a model and
        its options as `evaluate` does.
        """
        from holdout._models import commands, running

        if command is None:
            return running.bundled_pipeline(
                self, model, cast(EvaluateOptions, {"fit": fit, **options})
            )
        if options:
            raise TypeError(f"{min(options)}= is for a model, and not for a folder with a command.")
        return commands.uploaded(self, model, command, fit or None).added_to({})

    def jobs(self, *, state: str | None = None, entrant: str | None = None) -> list[Job]:
        """List the jobs that the caller may read, newest first."""
        found = self._items("jobs", state=state, entrant=entrant)
        return [Job._parse(self._connection, job) for job in found]

    def job(self, id: str) -> Job:
        """Fetch a job, to wait for it, cancel it or read its logs."""
        return Job._parse(self._connection, self._send("GET", "jobs", id))

    # Notices

    def notify(
        self, url: str, *, on: str | Iterable[str] | None = None, format: Format | None = None
    ) -> Subscription:
        """Have the vault post notices to a webhook or a chat. The same `url` again changes `on`.

        `on` names events, such as `["look", "looks-left:3"]`, and by default all. `format` is
        `webhook` or `slack`, and by default follows from the address.
        """
        events = on if on is None or isinstance(on, str) else list(on)
        body = given(url=url, on=events, format=format)
        return Subscription._parse(self._connection, self._send("POST", "subscriptions", body=body))

    def subscriptions(self) -> list[Subscription]:
        """List the caller's subscriptions, with their states. A custodian gets everyone's."""
        return [Subscription._parse(self._connection, raw) for raw in self._items("subscriptions")]

    # Plans

    def make_plan(
        self,
        arms: Mapping[str, Any],
        *,
        seeds: Iterable[int] = (),
        name: str | None = None,
        note: str | None = None,
    ) -> Plan:
        """Freeze each arm with each seed, and reserve their looks. It can be repeated.

        An arm is whatever `holdout.describe` takes. Submit predictions for the `spec` of each of
        the plan's `runs`: every score is withheld until the last has arrived.
        """
        from holdout._models.freeze import plan_body

        body = plan_body(arms) | given(seeds=list(seeds), name=name, note=note)
        return Plan._parse(self._send("POST", "plans", body=body))

    def plan(self, plan: Plan | str, *, entrant: str | None = None) -> Plan:
        """Fetch a plan as it stands now: once complete, with its means and paired differences."""
        return Plan._parse(self._send("GET", "plans", _name_of(plan), query={"entrant": entrant}))

    def run_plan(
        self,
        plan: Plan | str,
        *,
        environment: str | None = None,
        quiet: bool = False,
        **reading: Unpack[PredictionOptions],
    ) -> Plan:
        """Run each spec of a plan whose arms came from `bundle`, and return the complete plan.

        After `JobFailed` the other jobs go on, and calling it again repeats only what failed.
        """
        for job in self._queue_plan(plan, environment, reading):
            job.wait(quiet=quiet)
        return self.plan(plan)

    def plans(self) -> list[Plan]:
        """List the plans that the caller may read, without their means."""
        return [Plan._parse(plan) for plan in self._items("plans")]

    def abandon_plan(self, plan: Plan | str, *, reason: str) -> Plan:
        """Give up a plan. It releases no score, and only unscored runs' looks come back."""
        reply = self._send("POST", "plans", _name_of(plan), "abandon", body={"reason": reason})
        return Plan._parse(reply)

    # Results

    def specs(self, *, entrant: str | None = None) -> list[Spec]:
        """List every spec that the caller may read, scored or not, in the order of freezing."""
        return [Spec._parse(spec) for spec in self._items("specs", entrant=entrant)]

    def spec(self, spec: SpecLike, *, entrant: str | None = None) -> Spec:
        """Fetch a spec with its pipeline and its result. `entrant` is for a competition's host."""
        query = {"entrant": entrant or entrant_of(spec)}
        return Spec._parse(self._send("GET", "specs", reference_to(spec), query=query))

    def leaderboard(self) -> Leaderboard:
        """Fetch the released scores, best first: a line per spec, or a competition's entrant."""
        return Leaderboard._parse(self._connection.pages(self._path("leaderboard")))

    def compare(self, a: SpecLike, b: SpecLike, *, entrant: str | None = None) -> Comparison:
        """Return `a` minus `b`, paired by row. It is free, for as many pairs as there are looks."""
        pair = given(
            a=reference_to(a), b=reference_to(b), a_entrant=entrant_of(a), b_entrant=entrant_of(b)
        )
        return Comparison._parse(
            self._send("POST", "comparisons", body=pair | given(entrant=entrant))
        )

    def log(
        self,
        *,
        actor: str | None = None,
        entrant: str | None = None,
        action: str | None = None,
        outcome: str | None = None,
        spec: SpecLike | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
    ) -> Iterator[Json]:
        """Yield the log's entries, oldest first, fetching a page at a time."""
        filters = given(actor=actor, entrant=entrant, action=action, outcome=outcome)
        return self._items("log", **filters, spec=reference_to(spec), since=since, until=until)

    # The gate

    def set_gate(
        self,
        *,
        margin: float | None = None,
        metric: str | None = None,
        each_slice: bool = False,
        slice_margin: float = 0,
        at_least: Mapping[str, float] | None = None,
        at_most: Mapping[str, float] | None = None,
        submitters_promote: bool = False,
    ) -> Gates:
        """Set the rule that all candidates must pass that are scored from now on.

        One must be shown to be at most `margin` worse than production in `metric`, by default the
        first, and to keep each limit, as in `at_least={"roc_auc": 0.8}`. With `each_slice` it fails
        if it is shown to be worse on any slice by more than `slice_margin`.
        """
        rule = given(margin=margin, metric=metric, at_least=at_least, at_most=at_most) | {
            "each_slice": each_slice,
            "slice_margin": slice_margin,
            "submitters_promote": submitters_promote,
        }
        return Gates._parse(self._send("PUT", "gate", body=rule))

    def promote(self, spec: SpecLike, *, reason: str | None = None) -> Gates:
        """Make a scored spec `"@production"`, the baseline of later candidates."""
        body = given(spec=reference_to(spec), reason=reason)
        return Gates._parse(self._send("POST", "promotions", body=body))

    def rerun(self, *, environment: str | None = None, quiet: bool = False) -> Result:
        """Run the replaced set's `"@production"` on this one's rows for one look, and promote it.

        It takes a custodian of both sets. Calling it again waits for the same job.
        """
        result = self.run(spec="@production", environment=environment, quiet=quiet)
        if self.gates().production is None:  # Another may have been promoted meanwhile.
            self.promote(result.spec, reason="It was in production on the replaced set.")
        return result

    def gate(self, spec: SpecLike) -> Verdict:
        """Judge a scored spec by the rule and the baseline from before its score. It is free."""
        from holdout._proofs.witness import Witness

        verdict = self._send("POST", "verdicts", body={"spec": reference_to(spec)})
        notes = Witness(self._connection, self.name).see_verdict(verdict)
        return with_notes(Verdict._parse(verdict), notes)

    def gates(self) -> Gates:
        """Fetch the gate's rules, what was in production, and the verdicts."""
        return Gates._parse(self._send("GET", "gate"))

    # Proofs

    def checkpoint(self) -> str:
        """Fetch the size and root of the log, as a note signed by the vault."""
        return self._download("checkpoint").decode()

    def receipt(self, spec: SpecLike, *, entrant: str | None = None) -> Receipt:
        """Fetch the proof of a spec's score, with withheld and private scores once they are out."""
        from holdout._proofs.witness import Witness, fetch_receipt

        entrant = entrant or entrant_of(spec)
        receipt = fetch_receipt(self._connection, self.name, reference_to(spec), entrant)
        Witness(self._connection, self.name).see_receipt(receipt)
        return Receipt(receipt)

    def witness(self, *files: StrPath) -> list[Note]:
        """Check that the log only grew since this client last saw it, as each submission does.

        `files` are receipts, exports, checkpoints or saved notices that it must have grown from
        too. Raises `VerificationFailed` if it was rewritten or rolled back; a logged restore gives
        a note.
        """
        from holdout._proofs.channels import checkpoints_in
        from holdout._proofs.witness import Witness

        witness = Witness(self._connection, self.name)
        earlier, notes = checkpoints_in(files, self.name, witness.key)
        return [*notes, *witness.see_log(earlier)]

    def export(self, path: StrPath, *, labels: bool = False) -> Path:
        """Save the set's history with its specs, for `holdout.verify`.

        Before a competition's reveal, an entrant gets their own part of it. With `labels`, a
        retired set's custodian gets the labels and the predictions in it too.
        """
        from holdout._proofs.pins import trusted_key

        trusted_key(self._connection)  # so that the file verifies here without a key
        return self._save(path, "export", labels=labels)

    def report(
        self,
        path: StrPath | None = None,
        *,
        format: Literal["html", "markdown"] | None = None,
        blind: bool = False,
    ) -> str:
        """Return all that happened on the set as one self-contained page, and save it to `path`.

        It is HTML, unless `format` or the path's ending (`.md`) says Markdown. `blind` replaces
        names with pseudonyms and leaves out free text, for blind review.
        """
        content = self._download("report", format=format or _report_format(path), blind=blind)
        if path is not None:
            _write(path, [content])  # The bytes as they came, since the log has their digest.
        return content.decode()

    # A custodian's work. A change of the set itself returns its new `info`.

    def grant(self, who: str | Iterable[str], role: str) -> list[Json]:
        """Make users or teams a `custodian`, a `submitter`, a `reviewer` or a `runner`."""
        return list(self._send("POST", "grants", body={"who": who, "role": role})["items"])

    def revoke(self, who: str) -> NotedRecords:
        """Take away a user's or a team's own roles, on every version of the set, and return them.

        If a role is left, as through a team, it warns, and the list's `notes` say which.
        """
        revoked = NotedRecords(self._send("DELETE", "grants", who, once=True))
        for note in revoked.notes:
            warnings.warn(note.message, stacklevel=2)
        return revoked

    def grants(self) -> list[Json]:
        """List each role that is held, as `who`, `kind` (user or team) and `role`."""
        return list(self._items("grants"))

    def entrants(self) -> list[Json]:
        """List a competition's entrants with their users, looks and finals. Reviewers may too."""
        return list(self._items("entrants"))

    def set_description(self, markdown: str) -> Json:
        """Replace the text on the set's page, such as a competition's rules."""
        return self._change("PUT", "description", body={"description": markdown})

    def tag(self, *tags: str) -> Json:
        """Add tags, by which `Vault.test_sets` finds the set. Letter case is ignored."""
        return self._change("PATCH", "tags", body={"add": tags})

    def untag(self, *tags: str) -> Json:
        """Remove tags."""
        return self._change("PATCH", "tags", body={"remove": tags})

    def archive(self, *, undo: bool = False) -> Json:
        """Leave the set out of everyone's list, or list it again. No rule changes."""
        return self._change("DELETE" if undo else "POST", "archive")

    def top_up(self, looks: int, *, reason: str, entrant: str | None = None) -> Json:
        """Add looks to the budget of every entrant, or of one."""
        body = given(looks=looks, reason=reason, entrant=entrant)
        return self._change("POST", "top-ups", body=body, once=True)

    def reschedule(
        self,
        *,
        reason: str,
        opens_at: datetime | str | None = None,
        closes_at: datetime | str | None = None,
    ) -> Json:
        """Move the opening or the deadline. A time without a zone is UTC.

        `closes_at="never"` removes the deadline. One that has passed can be moved until `close`.
        """
        body = given(reason=reason, opens_at=opens_at, closes_at=closes_at)
        return self._change("PATCH", "schedule", body=body)

    def disqualify(self, entrant: str, *, reason: str, undo: bool = False) -> Json:
        """Take an entrant out of the ranking. The board shows the reason."""
        body = {"entrant": entrant, "reason": reason, "undo": undo}
        return self._send("POST", "disqualifications", body=body)

    def amend(
        self, fixes: Any = None, *, name: str, reason: str, **options: Unpack[AmendOptions]
    ) -> Self:
        """Make the successor `name` with other labels or settings, and return it. Repeatable.

        `fixes` has the ids and new labels of the rows to correct, as a path, a frame or
        `{id: label}`; without ids, rows count from 1. The successor inherits people, specs and
        looks, and this set takes no more.

            test_set.amend(name="churn-v2", reason="2 is a churn", positive=2, scores_for=2)
        """
        info = self._amend(["amend"], fixes, given(name=name, reason=reason, **options))
        self._info = None
        return type(self)(self._connection, name, info)

    def preview_amendment(
        self, fixes: Any = None, *, name: str, reason: str, **options: Unpack[AmendOptions]
    ) -> Json:
        """Return what `amend` would do: its `changes` of settings, and how many `labels` change.

        That count tells of the labels, so it is logged, and only ten files can be tried in vain.
        """
        return self._amend(["amend", "preview"], fixes, given(name=name, reason=reason, **options))

    def rescored(self) -> list[Json]:
        """List a successor's `old_scores` and `new_scores`. Until closing, for custodians only."""
        return list(self._items("rescored"))

    def close(self) -> Json:
        """Take no more specs or submissions, for good."""
        return self._change("POST", "close")

    def reveal(self) -> Json:
        """After closing, release the withheld and the private scores."""
        return self._change("POST", "reveal")

    def retire(self) -> Json:
        """After closing, let custodians export the labels."""
        return self._change("POST", "retire")

    def review_erasure(self) -> Json:
        """Return what `erase` would destroy."""
        return self._send("GET", "erasure")

    def erase(self, *, reason: str, confirm: str) -> Json:
        """Destroy the set's data, free text and key in all its versions, for good.

        `confirm` is its name. The log's leaves stay, and so does `reason`: name no person in it.
        """
        return self._erase(self.review_erasure(), reason, confirm)

    # Requests, which `_models` and the command make through these too

    def _path(self, *parts: str) -> str:
        return path_of("test-sets", self.name, *parts)

    def _send(self, method: str, *parts: str, **options: Any) -> Json:
        return self._connection.request(method, self._path(*parts), **options)

    def _change(self, method: str, part: str, **options: Any) -> Json:
        self._info = self._send(method, part, **options)
        return self._info

    def _erase(self, review: Json, reason: str, confirm: str) -> Json:
        request = {"reason": reason, "confirm": confirm, "id": review["id"]}
        erased = self._send("POST", "erase", body=request, is_long=True)
        self.name, self._info = erased["name"], None  # The next set may take its name.
        return erased

    def _items(self, part: str, **query: Any) -> Iterator[Json]:
        return self._connection.items(self._path(part), **query)

    def _download(self, part: str, **query: Any) -> bytes:
        return self._connection.download(self._path(part), **query)

    def _save(self, path: StrPath, part: str, **query: Any) -> Path:
        """Stream a download into a file. What went into a pipe cannot be sent again."""
        write, once = partial(_write, path), is_stream(local_path(path))
        return self._connection.exchange("GET", self._path(part), write, query=query, once=once)

    def _types(self, part: str) -> Json:
        """Return a table's columns. For one that the set lacks, the vault's refusal says why."""
        return dict(self.info["tables"].get("inputs" if part == "examples" else part, {}))

    def _has_files(self, part: str) -> bool:
        return has_files(self._types(part))

    def _table(self, part: str, out: StrPath | None = None, **query: Any) -> "Table":
        from holdout._models.tables import Table

        def fetch(file_format: str) -> bytes:
            return self._download(part, format=file_format, **query)

        table = Table(fetch, self._types(part))
        if self._has_files(part):
            folder = (local_path(out) if out else cache_folder(self.info["id"], part)).absolute()
            if out or not holds(folder, table[FILE_COLUMN]):
                self._save_folder(folder, part, **query)
            table.folder = folder
        elif out:
            raise HoldoutError(f"{self.name} has no files for out=. Use the table's save().")
        return table

    def _save_folder(self, folder: Path, part: str, **query: Any) -> Path:
        query |= {"format": "zip"}
        return save_folder(
            folder, partial(self._connection.exchange, "GET", self._path(part), query=query)
        )

    def _queue(self, request: Json) -> Job:
        return Job._parse(self._connection, self._send("POST", "jobs", body=given(**request)))

    def _queue_plan(
        self, plan: Plan | str, environment: str | None, reading: PredictionOptions
    ) -> list[Job]:
        waiting = [run for run in self.plan(plan).runs if run.look is None]
        request = {"runs_in": environment, **reading}
        return [self._queue({"spec": run.spec, **request}) for run in waiting]

    def _amend(self, path: list[str], fixes: Any, settings: Json) -> Json:
        from holdout._models.sending import fixes_file

        files = [] if fixes is None else [("fixes", fixes_file(self, fixes))]
        return self._send("POST", *path, parts=[("settings", as_json(settings)), *files])


def _name_of(plan: Plan | str) -> str:
    return plan.name if isinstance(plan, Plan) else plan


def _report_format(path: StrPath | None) -> str:
    suffix = Path(path or "").suffix.lower()
    if suffix in (".pdf", ".docx"):
        raise HoldoutError(
            f"A report is HTML or Markdown, not {suffix}. Save it as .html or .md; "
            "a browser prints the HTML to PDF."
        )
    return "markdown" if suffix in (".md", ".markdown") else "html"


def _write(path: StrPath, chunks: Iterable[bytes]) -> Path:
    try:
        return save_file(path, chunks)
    except OSError as error:
        raise HoldoutError(f"Cannot write {path}: {error.strerror}.") from None
