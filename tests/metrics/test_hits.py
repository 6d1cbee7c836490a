"""hit@k against ranx. The default suite holds it to trec_eval's `success`."""

import pytest

from tests.metrics.cases import draw, estimate


@pytest.mark.heavy
def test_hits_equal_ranx(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # Compiling takes long.
    from ranx import Qrels, Run, evaluate

    for seed in range(20):
        truth, predicted = draw("ranking", seed)
        judged = (
            {each["document"]: max(each["grade"], 0) for each in query}
            for query in truth.values.to_list()
        )
        ranked = (
            {document: -float(place) for place, document in enumerate([*query, "unjudged"])}
            for query in predicted.values.to_list()
        )
        qrels, run = ({str(n): query for n, query in enumerate(side)} for side in (judged, ranked))
        for k in (1, 3, 10):
            expected = evaluate(Qrels(qrels), Run(run), f"hit_rate@{k}")
            assert estimate(f"hit@{k}", truth, predicted).value == pytest.approx(expected)
