"""In-process timings of loading, search, filters and feedback, against Qdrant's engine, FAISS and SVMs."""

import shutil

import faiss
import numpy as np
import qdrant_edge as qdrant
from sklearn.svm import SVC

from benchmarks.speed.dataset import SHARES, K, metadata, recall
from benchmarks.timing import cheapest_equal, interleaved, report, timed
from likelens.app.schemas.search import Feedback, Query
from likelens.app.services.auth.keys import CONFIGURED
from likelens.app.services.results import searching
from likelens.app.services.search.ranking import learn_ranking
from likelens.app.services.search.store import find_search
from likelens.app.storage.queries.feedback.marks import marks_of
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.retrieval.scan import scan, top_indices


def load_qdrant(dataset, folder):
    """Build Qdrant's default HNSW index on all cores, in one segment, which is its quickest to search."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    vectors = qdrant.EdgeVectorParams(dataset.vectors.shape[1], qdrant.Distance.Cosine)
    optimizers = qdrant.EdgeOptimizersConfig(default_segment_number=1, max_segment_size=10**8)
    shard = qdrant.EdgeShard.create(str(folder), qdrant.EdgeConfig(vectors, optimizers=optimizers))
    for start in range(0, len(dataset.vectors), 5_000):
        batch = enumerate(dataset.vectors[start : start + 5_000].tolist(), start)
        shard.update(
            qdrant.UpdateOperation.upsert_points([qdrant.Point(n, v, metadata(n)) for n, v in batch])
        )
    shard.optimize()
    shard.flush()
    return shard


def search(runtime, vector, **options):
    return searching.search(runtime, "default", Query(vector=vector, **options))


def found_rows(page):
    return [int(result.id) for result in page["results"]]


def plain_search(dataset, runtime, shard):
    """Time searches without marks at equal recall. Return each side's (recall, seconds) points, for the plot."""
    queries, truth = dataset.queries.tolist(), dataset.truth()
    space, snapshot = runtime.indexes.snapshot(runtime.collection("default"))
    excluded = np.empty(0, np.int64)

    def index_alone(vector):
        row = space.prepare(np.array([vector], np.float32), plain=True)
        return snapshot.best(learn(space, Evidence(row, row[:0], row[:0], row[:0])), (), excluded, K)

    def peer(vector, ef):
        options = {"params": qdrant.SearchParams(hnsw_ef=ef), "with_payload": True}
        return [
            point.id
            for point in shard.search(qdrant.SearchRequest(qdrant.Query.Nearest(vector), K, **options))
        ]

    ours = recall([found_rows(search(runtime, query)) for query in queries], truth)
    curve = {}
    for ef in (20, 28, 40, 56, 80, 112, 160, 224, 320, 448, 640, 900):
        found = recall([peer(query, ef) for query in queries], truth)
        curve[ef] = found, np.median([timed(peer, query, ef)[0] for query in queries])
    ef = cheapest_equal({ef: found for ef, (found, _) in curve.items()}, ours)
    seconds = interleaved(
        {"service": lambda q: search(runtime, q), "index": index_alone, "qdrant": lambda q: peer(q, ef)},
        queries,
    )
    note = f"recall {ours:.3f}; Qdrant {curve[ef][0]:.3f} at ef {ef}"
    report(
        "Plain search, stored for feedback",
        "Qdrant's engine",
        seconds["service"],
        seconds["qdrant"],
        note=note,
    )
    report("Plain search, the index alone", "Qdrant's engine", seconds["index"], seconds["qdrant"])

    flat = faiss.IndexFlat(dataset.vectors.shape[1], faiss.METRIC_L1)
    flat.add(dataset.vectors)
    scans = [timed(flat.search, query[None], K)[0] for query in dataset.queries[: len(seconds["service"])]]
    report("Plain search, stored for feedback", "FAISS flat L1", seconds["service"], scans)
    points = {
        name: [(ours, np.median(seconds[key]))]
        for name, key in (("likelens", "service"), ("its index alone", "index"))
    }
    return {"Qdrant's engine": list(curve.values()), **points}


def filters(dataset, runtime):
    """Time filtered searches against unfiltered ones."""
    queries = dataset.queries.tolist()
    for field, every in SHARES.items():
        options = {"filter": {field: 0}}
        first, _ = timed(lambda options=options: search(runtime, queries[0], **options))
        found = recall(
            [found_rows(search(runtime, query, **options)) for query in queries], dataset.truth(every)
        )
        candidates = {
            "with": lambda q, options=options: search(runtime, q, **options),
            "none": lambda q: search(runtime, q),
        }
        seconds = interleaved(candidates, queries)
        note = f"recall {found:.3f}; the field's first use {first:.2f} s"
        report(f"Filter passing {100 / every:g}%", "no filter", seconds["with"], seconds["none"], note=note)


def feedback(dataset, runtime, searches=15):
    """Time the third round of 20 marks. The peers fit on the same marks and scan in float32 with BLAS."""
    seconds, recalls = {"ours": [], "linear": [], "rbf": []}, []
    for query, label in zip(dataset.queries[:searches], dataset.query_labels, strict=False):
        page, marked = search(runtime, query.tolist()), []
        for _ in range(3):
            marked += (shown := found_rows(page))
            sides = {"relevant": [], "irrelevant": []}
            for row in shown:
                sides["relevant" if dataset.labels[row] == label else "irrelevant"].append(str(row))
            marks = Feedback(search_id=page["search_id"], **sides)
            took, page = timed(searching.give_feedback, runtime, "default", marks, CONFIGURED)
        seconds["ours"].append(took)
        recalls.append(np.isin(list(map(int, exact_ids(runtime, page))), found_rows(page)).mean())
        # An SVM needs both classes, so a few random rows join the disliked ones.
        examples = np.vstack([query, dataset.vectors[marked], dataset.vectors[-10:]])
        liked = np.r_[True, dataset.labels[marked] == label, np.zeros(10, bool)]
        for kernel in ("linear", "rbf"):
            seconds[kernel].append(timed(_svm_round, kernel, examples, liked, dataset.vectors)[0])
    by_round = {name: np.median(np.reshape(values, (5, -1)), axis=1) for name, values in seconds.items()}
    note = f"{np.mean(recalls):.3f} of the exact top {K}"
    report(
        "Feedback round, 60 marks", "RBF SVM and a full scan", by_round["ours"], by_round["rbf"], note=note
    )
    report("Feedback round, 60 marks", "linear SVM and a full scan", by_round["ours"], by_round["linear"])


def exact_ids(runtime, page):
    """Return the ids that a search's latest page would hold if every image were scored."""
    collection, stored = find_search(runtime, "default", page["search_id"])
    with runtime.database.read() as connection:
        marks = marks_of(connection, stored.id)
    ranking = learn_ranking(runtime, collection, stored, marks, {})
    [part] = ranking.snapshot.parts
    _, scores = scan(part.segment.rows, ranking.scorer, None)
    rows = [row for row in top_indices(scores, K + len(marks)) if part.segment.keys[row] not in marks]
    return [part.segment.records(row, row + 1)[0].id for row in rows[:K]]


def _svm_round(kernel, examples, liked, vectors):
    model = SVC(kernel=kernel, gamma=1.0).fit(examples, liked)
    if kernel == "linear":
        return top_indices(vectors @ model.coef_[0].astype(np.float32), K)
    support, weights = (
        (2 * model.support_vectors_.T).astype(np.float32),
        model.dual_coef_[0].astype(np.float32),
    )
    batches = (vectors[start : start + 4_096] for start in range(0, len(vectors), 4_096))
    return top_indices(
        np.concatenate([np.exp(batch @ support) @ weights for batch in batches]), K
    )  # rows have length 1
