"""Check that the benchmark's three Qdrant baselines give the order that Qdrant's own engine gives.

    pip install qdrant-edge-py
    python -m benchmarks.learning.feedback_qdrant

The embedded engine has no `average_vector`: the server turns it into a nearest search for
mean(liked) + (mean(liked) - mean(disliked)), and so does this script.
"""

import tempfile

import numpy as np
import qdrant_edge as edge

from likelens.core.arrays import unit_rows
from likelens.core.evaluation.feedback import rules

ROWS, SIZE, SEARCHES = 500, 48, 50


def main() -> None:
    rng = np.random.default_rng(0)
    rows = unit_rows(rng.normal(size=(10, SIZE))[rng.integers(10, size=ROWS)] + rng.normal(size=(ROWS, SIZE)))
    worst = {}
    with tempfile.TemporaryDirectory() as folder:
        vectors = edge.EdgeVectorParams(size=SIZE, distance=edge.Distance.Cosine)
        shard = edge.EdgeShard.create(folder, edge.EdgeConfig(vectors=vectors))
        shard.update(
            edge.UpdateOperation.upsert_points([edge.Point(*point) for point in enumerate(rows.tolist())])
        )
        for _ in range(SEARCHES):
            liked, disliked, _ = np.split(rng.permutation(ROWS), np.cumsum(rng.integers([1, 0], [20, 10])))
            marks = edge.RecommendQuery(rows[liked].tolist(), rows[disliked].tolist())
            average = rows[liked].mean(axis=0)
            average += average - rows[disliked].mean(axis=0) if len(disliked) else 0
            for rule, query in (
                (rules.average_vector, edge.Query.Nearest(average.tolist())),
                (rules.best_score, edge.Query.RecommendBestScore(marks)),
                (rules.sum_scores, edge.Query.RecommendSumScores(marks)),
            ):
                order = [hit.id for hit in shard.query(edge.QueryRequest(limit=ROWS, query=query))]
                assert len(order) == ROWS
                ours = rule(rows, liked, disliked, liked[:0])[order]
                worst[rule.__name__] = max(worst.get(rule.__name__, 0.0), float(np.diff(ours).max()))
        shard.close()
    for name, inversion in worst.items():
        print(f"{name}: the largest rise of our score down Qdrant's order is {inversion:.1e}")
    raise SystemExit(max(worst.values()) > 1e-5)


if __name__ == "__main__":
    main()
