"""What Python prints and people type where JSON is meant."""

import json
import re

from holdout_service import work

_WORDS = {"True": "true", "False": "false", "None": "null", "nan": "NaN", "inf": "Infinity"}
# An unclosed string runs to the line's end, so that no quote is scanned for twice.
_TOKEN = re.compile(
    r""""(?:[^"\\]++|\\.)*+"?"""
    r"|'(?P<text>(?:[^'\\\n]++|\\.)*+)(?:'(?P<gap>\s++(?='))?)?"
    r"|(?P<nothing>,(?=\s*+(?:[\]}]|\Z))|//[^\n]*+)"
    r"|(?<=[{,] )(?P<key>\d++)(?=:)|(?<=\{)(?P<first_key>\d++)(?=:)"
    rf"|\b(?P<word>{'|'.join(_WORDS)})\b",
    re.DOTALL,
)
_PLAIN_LIST = re.compile(r"""\[(?:'[^'"\\\n]*+'(?:, |(?=\])))++(?<! )\]\s*""")
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[\\'nrt])")


def as_json(text: str) -> str:
    """Rewrite single quotes, Python's words, comments and last commas, line for line.

    >>> as_json("{'a': ['x' 'y',], 7: None}")
    '{"a": ["x", "y"], "7": null}'
    """
    work.checkpoint()
    if _PLAIN_LIST.fullmatch(text):  # the usual case, many times quicker
        return text.replace("'", '"')
    return _TOKEN.sub(_respelled, text)


def _respelled(token: re.Match[str]) -> str:
    if token["text"] is not None:
        text = _ESCAPE.sub(lambda code: code[0].encode().decode("unicode_escape"), token["text"])
        # numpy prints no commas between its texts.
        return json.dumps(text) + ("," + token["gap"] if token["gap"] else "")
    if key := token["key"] or token["first_key"]:
        return f'"{key}"'
    return "" if token["nothing"] else _WORDS.get(token[0], token[0])
