"""The names that people give to a column of forecasts of one quantile."""

import re

MEDIAN = 0.5

_WORD = r"(?:q|p|quantile|percentile|pinball|tau|alpha)[ _@=]?"
_QUANTILE = re.compile(
    rf"(?i)(?:(?P<stem>.*?)[ _.@-])??(?:(?:{_WORD})?(?P<share>0[._,]\d+)"
    rf"|{_WORD}(?P<percent>\d\d?(?:\.\d+)?|0\d\d|9\d\d)|(?P<signed>\d\d?(?:\.\d+)?) ?%"
    r"|(?P<side>lo|hi)[_-](?P<level>\d\d(?:\.\d+)?)|median)"
)


def parse_quantile(column: str) -> tuple[str, float] | None:
    """Return the rest of a column's name, and the quantile that it names.

    >>> [parse_quantile(name) for name in ("q0.1", "sales_p90", "q975", "ARIMA-lo-80", "5%", "y1")]
    [('', 0.1), ('sales', 0.9), ('', 0.975), ('ARIMA', 0.1), ('', 0.05), None]
    """
    if not (parts := _QUANTILE.fullmatch(column[:200])):
        return None
    quantile = MEDIAN
    if parts["share"]:
        quantile = float(f"0.{parts['share'][2:]}")
    elif percent := parts["percent"] or parts["signed"]:
        quantile = float(percent) / (1000 if percent.isdigit() and len(percent) == 3 else 100)
    elif parts["side"]:
        quantile += float(parts["level"]) / (-200 if parts["side"].lower() == "lo" else 200)
    return parts["stem"] or "", round(quantile, 9)
