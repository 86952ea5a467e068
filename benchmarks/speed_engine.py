"""In one process: loading, plain search, filters and feedback, beside Qdrant's engine, FAISS and SVMs."""

import os
import shutil
import subprocess
import sys

import faiss
import numpy as np
import qdrant_edge as qdrant
from sklearn.svm import SVC

from benchmarks.million import SHARES, K, metadata, recall
from benchmarks.ratios import cheapest_equal, in_turns, report, timed
from likelens.app.schemas.search import Feedback, Query
from likelens.app.services.search import searching
from likelens.app.services.search.marks import marks_of
from likelens.app.services.search.ranking import learn_ranking
from likelens.app.services.search.store import find_search
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.retrieval.scan import scan, top_indices


def cli(data_dir, *arguments, settings=None, **options):
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    env |= {"LIKELENS_DATA_DIR": str(data_dir), "LIKELENS_ADMIN_KEY": "benchmark"}
    env |= {f"LIKELENS_{name.upper()}": str(value) for name, value in (settings or {}).items()}
    return subprocess.Popen([sys.executable, "-m", "likelens.app", *map(str, arguments)], env=env, **options)


def load_likelens(million, data_dir, settings=None):
    shutil.rmtree(data_dir, ignore_errors=True)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    assert (
        cli(data_dir, "load", million.file, "--items", million.items, settings=settings, **quiet).wait() == 0
    )


def load_qdrant(million, folder):
    """With its default HNSW settings, on all cores, in one segment, which is its quickest to search."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    vectors = qdrant.EdgeVectorParams(million.vectors.shape[1], qdrant.Distance.Cosine)
    optimizers = qdrant.EdgeOptimizersConfig(default_segment_number=1, max_segment_size=10**8)
    shard = qdrant.EdgeShard.create(str(folder), qdrant.EdgeConfig(vectors, optimizers=optimizers))
    for start in range(0, len(million.vectors), 5_000):
        batch = enumerate(million.vectors[start : start + 5_000].tolist(), start)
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


def plain_search(million, runtime, shard):
    """Gives each side's (recall, seconds) at several settings, for the plot."""
    queries, truth = million.queries.tolist(), million.truth()
    space, view = runtime.indexes.snapshot(runtime.collection("default"))
    nothing = np.empty(0, np.int64)

    def index_alone(vector):
        row = space.prepare(np.array([vector], np.float32), plain=True)
        return view.best(learn(space, Evidence(row, row[:0], row[:0], row[:0])), (), nothing, K)

    def peer(vector, ef):
        options = {"params": qdrant.SearchParams(hnsw_ef=ef), "with_payload": True}
        return [
            point.id
            for point in shard.search(qdrant.SearchRequest(qdrant.Query.DistanceRanker(vector), K, **options))
        ]

    ours = recall([found_rows(search(runtime, query)) for query in queries], truth)
    curve = {}
    for ef in (20, 28, 40, 56, 80, 112, 160, 224, 320, 448, 640, 900):
        share = recall([peer(query, ef) for query in queries], truth)
        curve[ef] = share, np.median([timed(peer, query, ef)[0] for query in queries])
    ef = cheapest_equal({ef: share for ef, (share, _) in curve.items()}, ours)
    seconds = in_turns(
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

    flat = faiss.IndexFlat(million.vectors.shape[1], faiss.METRIC_L1)
    flat.add(million.vectors)
    scans = [timed(flat.search, query[None], K)[0] for query in million.queries[: len(seconds["service"])]]
    report("Plain search, stored for feedback", "FAISS flat L1", seconds["service"], scans)
    points = {
        name: [(ours, np.median(seconds[key]))]
        for name, key in (("likelens", "service"), ("its index alone", "index"))
    }
    return {"Qdrant's engine": list(curve.values()), **points}


def filters(million, runtime):
    queries = million.queries.tolist()
    for field, every in SHARES.items():
        options = {"filter": {field: 0}}
        first, _ = timed(lambda options=options: search(runtime, queries[0], **options))
        share = recall(
            [found_rows(search(runtime, query, **options)) for query in queries], million.truth(every)
        )
        contenders = {
            "with": lambda q, options=options: search(runtime, q, **options),
            "none": lambda q: search(runtime, q),
        }
        seconds = in_turns(contenders, queries)
        note = f"recall {share:.3f}; the field's first use {first:.2f} s"
        report(f"Filter passing {100 / every:g}%", "no filter", seconds["with"], seconds["none"], note=note)


def feedback(million, runtime, searches=15):
    """The third round of 20 marks. The peers fit on the same marks and scan in float32 with BLAS."""
    seconds, shares = {"ours": [], "linear": [], "rbf": []}, []
    for query, label in zip(million.queries[:searches], million.query_labels, strict=False):
        page, marked = search(runtime, query.tolist()), []
        for _ in range(3):
            marked += (shown := found_rows(page))
            sides = {"relevant": [], "irrelevant": []}
            for row in shown:
                sides["relevant" if million.labels[row] == label else "irrelevant"].append(str(row))
            marks = Feedback(search_id=page["search_id"], **sides)
            took, page = timed(searching.give_feedback, runtime, "default", marks, "benchmark")
        seconds["ours"].append(took)
        shares.append(np.isin(list(map(int, exact_ids(runtime, page))), found_rows(page)).mean())
        # An SVM needs both classes, so a few random rows join the disliked ones.
        examples = np.vstack([query, million.vectors[marked], million.vectors[-10:]])
        liked = np.r_[True, million.labels[marked] == label, np.zeros(10, bool)]
        for kernel in ("linear", "rbf"):
            seconds[kernel].append(timed(_svm_round, kernel, examples, liked, million.vectors)[0])
    by_round = {name: np.median(np.reshape(values, (5, -1)), axis=1) for name, values in seconds.items()}
    note = f"{np.mean(shares):.3f} of the exact top {K}"
    report(
        "Feedback round, 60 marks", "RBF SVM and a full scan", by_round["ours"], by_round["rbf"], note=note
    )
    report("Feedback round, 60 marks", "linear SVM and a full scan", by_round["ours"], by_round["linear"])


def exact_ids(runtime, page):
    """What a search's latest page would hold if every image were scored."""
    collection, stored = find_search(runtime, "default", page["search_id"])
    with runtime.database.read() as connection:
        marks = marks_of(connection, stored.id)
    ranking = learn_ranking(runtime, collection, stored, marks, {})
    [part] = ranking.view.parts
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
