import pytest

from holdout._client.errors import InvalidPipeline
from holdout._models.describe import read_pipeline_file

PIPELINE = {
    "country": "no",
    "rate": 0.001,
    "seed": {"$int": "18446744073709551615"},
    "day": "2024-01-02",
    "at": ["2024-01-02T03:04:05Z", "2024-01-02T03:04:05+02:00"],
    "prompt": "Café\nau lait\n",
    "weight": {"0": 1, "1": 5},
}
FILES = {
    "p.json": """{"country": "no", "rate": 1e-3, "seed": 18446744073709551615, "day": "2024-01-02",
"at": ["2024-01-02T03:04:05Z", "2024-01-02T03:04:05+02:00"],
"prompt": "Café\\nau lait\\n", "weight": {"0": 1, "1": 5}}""",
    "p.YML": """country: no
rate: 1e-3
seed: 18446744073709551615
day: 2024-01-02
at: [2024-01-02T03:04:05Z, 2024-01-02T03:04:05+02:00]
prompt: |
  Café
  au lait
weight: {<<: {0: 1, 1: 2}, 1: 5}
""",
    "p.toml": '''country = "no"
rate = 1e-3
seed = 18446744073709551615
day = 2024-01-02
at = [2024-01-02T03:04:05Z, 2024-01-02T03:04:05+02:00]
prompt = """
Café
au lait
"""
weight = {0 = 1, 1 = 5}
''',
}
LAUGHS = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_every_format_gives_the_same_pipeline(tmp_path, name, encoding, newline):
    (tmp_path / name).write_text(FILES[name], encoding, newline=newline)
    assert read_pipeline_file(tmp_path / name) == PIPELINE


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.json", '{"a": 1, "a": 2}', "duplicate key 'a'"),
        ("p.yaml", "a: 1\na: 2", "duplicate key.*line 2"),
        ("p.yaml", "1: 1\n'1': 2", "duplicate key"),
        ("p.toml", "a = 1\na = 2\n", "line 2"),
        ("p.json", '{"a": 1,\n"b"}', "line 2"),
        ("p.yaml", "a: 1\n b: 2", "line 2"),
        ("p.yaml", "a: !!python/name:os.getcwd", "constructor"),
        ("p.yaml", "a: 2024-13-45", "month"),
        ("p.yaml", "a: !!float", "not valid YAML"),
        ("p.yaml", "%YAML 1.3\n---\na: 1", "not valid YAML"),
        ("p.yaml", 'path: "C:\\UFFFFFFFF"', "not valid YAML"),
        ("p.yaml", "a: !!set {x}", "JSON has no"),
        ("p.yaml", "a: &a [*a]", "contains itself"),
        pytest.param("p.yaml", LAUGHS, "500,000 values", id="aliases"),
        pytest.param("p.json", "[" * 100_000, "too deep", id="deep"),
        ("p.json", "[1]", "no keys"),
        ("p.yaml", "", "no keys"),
        ("p.toml", "", "no keys"),
        ("p.yaml", "a: café", "UTF-8"),
        ("p.yaml", "api_key: abc", "credential"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content, "cp1252")
    with pytest.raises(InvalidPipeline, match=message):
        read_pipeline_file(tmp_path / name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InvalidPipeline, match=r"none\.json"):
        read_pipeline_file(tmp_path / "none.json")
