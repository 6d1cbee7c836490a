"""A marker in hidden inputs reaches no submitter or reviewer, whatever a job does with it."""

import io
import json
import zipfile

import pytest
from PIL import Image

from tests.support.markers import (
    MARKER,
    assert_no_notice_tells,
    assert_nothing_left_behind,
    holds_marker,
    listening,
    tells_marker,
    watched_server,
)
from tests.support.media import encoded, picture, zipped
from tests.support.receivers import receiving
from tests.support.routes import api_routes
from tests.support.scenes import numbers, table
from tests.support.stand_ins import User, as_csv, predictions
from tests.support.walker import STAGES, walk
from tests.web.walking import PageScene, page_routes

ROWS = 60


def prints(held, rows):
    """It is scored, with the inputs in its log and in the name of a spare column."""
    printed, output = as_csv(rows), predictions(rows).replace("\n", f",{MARKER}\n") + ",1"
    held.beat(step="test", log=printed)
    return held.report("test", output, log=printed, seconds=MARKER)


def raises(held, rows):
    failure = {"cause": "crashed", "message": as_csv(rows[:5])}
    return held.report("test", log=as_csv(rows), failure=failure, seconds=MARKER)


def writes(held, rows):
    return held.report("test", as_csv([{f"{row['id']} {n}": n for n in "ab"} for row in rows]))


def hangs(held, rows):
    held.beat(step="test", log=as_csv(rows))


class HiddenScene(PageScene):
    """Each test row has the marker in its id and in a cell. `ran` has jobs that tried to tell."""

    more_jobs = (
        ("submitter", "second", prints, "scored"),
        ("rival", "rival-first", prints, "scored"),
    )

    def _make_files(self):
        ids, notes = [f"{MARKER} {row}" for row in range(ROWS)], [f"see {MARKER}"] * ROWS
        train = {"id": [f"t{row}" for row in range(ROWS)], "x": numbers(ROWS, "x")}
        return super()._make_files() | {
            "data": table(**train, note=["plain"] * ROWS, y=numbers(ROWS, "y")),
            "test": table(id=ids, x=numbers(ROWS, "inputs"), note=notes, y=self.labels),
        }

    def _set_up(self, settings):
        self._settings = {"metrics": ["mae"], "id": "id", "hidden_inputs": True, **settings}
        self.name, self.ran, self.shown = self._split(), [], None
        for role, name, behave, state in (
            ("submitter", "first", prints, "scored"),
            *self.more_jobs,
            ("submitter", "raises", raises, "failed"),
            ("submitter", "writes", writes, "failed"),
            ("submitter", "third", hangs, "running"),
        ):
            owner = self.user(role)
            job = owner.queue(name, name=name)
            self.held = self.user("runner").lease().reach("test")
            behave(self.held, self.held.rows("test"))
            assert owner.job(job)["state"] == state
            self.ran += [job["id"]] if name in ("first", "raises", "writes", "third") else []
        self._spare_token = None

    def user(self, role):
        client = self._client(self.tokens[role])
        client.base_url = f"{self.url}/api/v1"
        return User(client, self.users[role], self.name)

    def known(self, route):
        own = {"job": self.shown, "lease": self.held.lease["id"], "plan": "none", "step": "test"}
        return super().known(route) | own | {"name": self.name, "confirm": "another-name"}

    def amend(self):
        settings = {"name": self.new_name(), "reason": "for a test", "metrics": ["rmse"]}
        files = {"settings": json.dumps(settings).encode()}
        self.name = self.act("custodian", "POST", "amend", files=files)["name"]

    def visits(self, roles, stage, *, only_reads):
        for routes, clients, send in (
            (api_routes(self.url), self.clients, None),
            (page_routes(), self.visitors, self.sender()),
        ):
            # Queueing and cancelling would change the scene, and answer as showing a job does.
            routes = [
                route
                for route in routes
                if route.method == "GET" or not (only_reads or route.word in ("jobs", "cancel"))
            ]
            yield from self.visits_of(routes, {role: clients[role] for role in roles}, stage, send)

    def visits_of(self, routes, clients, stage, send=None):
        """Send each route of a set, and once for every job if it names one."""
        routes = [route for route in routes if "name" in route.placeholders]
        for place, job in enumerate(self.ran):
            self.shown = job
            due = [route for route in routes if not place or "job" in route.placeholders]
            yield from walk(self, due, clients=clients, send=send, stages=[stage])


class SmallScene(HiddenScene):
    more_jobs = ()

    def _visitor(self, role):
        return super()._visitor(role) if role in ("reviewer", "custodian") else None


def telling(visits):
    return {(visit.route.word, visit.role) for visit in visits if tells_marker(visit.response)}


def assert_nothing_told(visits):
    visits = list(visits)
    assert [str(visit) for visit in visits if visit.response.is_server_error] == []
    answered = {visit.route.word for visit in visits if visit.response.is_success}
    assert answered >= {"template", "examples", "logs", "jobs", "report", "export", "log"}
    assert telling(visits) == set()


def test_no_read_tells_a_hidden_row_to_a_reviewer(sqlite_vault):
    """A reviewer reads all that a submitter does, and more."""
    with SmallScene(sqlite_vault) as scene:
        reads = [route for route in api_routes(scene.url) if route.method == "GET"]
        visits = list(scene.visits_of(reads, {"reviewer": scene.clients["reviewer"]}, "open"))
        pages = {
            role: [scene.visitors[role].get(f"/sets/{scene.name}/jobs/{job}") for job in scene.ran]
            for role in ("reviewer", "custodian")
        }
    assert_nothing_told(visits)
    assert all(page.is_success and not tells_marker(page) for page in pages["reviewer"])
    assert tells_marker(pages["custodian"][0]), "the search cannot find the marker"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("kind", "settings"), [("postgres", {}), ("sqlite", {"competition": True, "private": 0.5})]
)
def test_none_does_in_any_state(kind, settings, tmp_path):
    roles = ("outsider", "admin", "reviewer", "rival", "submitter")
    with receiving() as receiver, watched_server(kind, tmp_path) as server, server.admin() as admin:
        heard = listening(HiddenScene, receiver, ["submitter", "reviewer", "custodian"])
        with heard(admin, **settings) as scene:
            assert_nothing_told(scene.visits(roles, "open", only_reads=False))
            scene.act("submitter", "POST", f"jobs/{scene.ran[-1]}/cancel")
            versions = [scene.name]
            scene.amend()
            versions.insert(0, scene.name)
            for stage, ending in STAGES.items():
                for scene.name in versions:
                    is_old = scene.name != versions[0]
                    assert_nothing_told(scene.visits(roles, stage, only_reads=is_old))
                    if ending:
                        scene.act("custodian", "POST", ending)
            told = telling(scene.visits(["custodian"], "retired", only_reads=True))
            assert {word for word, _ in told} >= {"inputs", "labels", "jobs", "logs"}
        ended = ("job.scored", "job.failed", "job.cancelled")
        assert_no_notice_tells(server, receiver, *ended, "look.spent", "set.amended")
        assert_nothing_left_behind(server)


def marked_image(seed):
    """Its first pixels spell the marker."""
    image = picture(seed).convert("L")
    image.paste(Image.frombytes("L", (len(str(MARKER)), 1), str(MARKER).encode()))
    return encoded(image)


def shows_marker(content):
    """Whether it is a marked image, or a zip file with one."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return any(shows_marker(archive.read(name)) for name in archive.namelist())
    is_image = content.startswith(b"\x89PNG")
    return is_image and holds_marker(Image.open(io.BytesIO(content)).tobytes())


class ImageScene(HiddenScene):
    """Each test row also has an image, with the marker in its name and in its pixels."""

    more_jobs = ()

    def _make_files(self):
        files, images = super()._make_files(), {}
        for part, stem in ("data", "plain"), ("test", MARKER):
            names = [f"{stem}-{row}.png" for row in range(ROWS)]
            lines = zip(["file_name", *names], files[part].decode().splitlines(), strict=True)
            files[part] = "\n".join(f"{line},{name}" for name, line in lines).encode()
            for row, name in enumerate(names):
                is_test = part == "test"
                images[name] = marked_image(row) if is_test else encoded(picture(ROWS + row))
        return files | {"files": zipped(images), "leak-checks": zipped({"a.png": marked_image(0)})}

    def _create(self, path, parts, **settings):
        return super()._create(path, [*parts, "files"], **settings)


@pytest.mark.heavy
def test_none_tells_a_hidden_image(tmp_path):
    roles = ("reviewer", "submitter")
    with watched_server("sqlite", tmp_path) as server, server.admin() as admin:
        with ImageScene(admin) as scene:
            assert shows_marker(scene.held.fetch("test", "files.zip").content), "it cannot be found"
            visits = list(scene.visits(roles, "open", only_reads=False))
            assert_nothing_told(visits)
            zips = {visit.route.word for visit in visits if visit.response.content[:2] == b"PK"}
            assert zips >= {"train", "dev", "examples"}
            scene.act("submitter", "POST", f"jobs/{scene.ran[-1]}/cancel")
            for ending in filter(None, STAGES.values()):
                scene.act("custodian", "POST", ending)
            later = list(scene.visits(roles, "retired", only_reads=True))
            assert_nothing_told(later)
            assert [str(it) for it in visits + later if shows_marker(it.response.content)] == []
        assert_nothing_left_behind(server)
