"""Precision at 20 of keywords beside a picture or a text, through the service.

    python -m benchmarks.keywords.fusion PHOTOS/grocery --weights 0.05 0.1 0.2 0.4 0.8 1.6    (to choose the weights)
    python -m benchmarks.keywords.fusion PHOTOS/fashion

The first column of labels.csv says what is relevant. As in a real archive, only half of the images have their label as
a title, and a tenth of those have another's. Three words that mean nothing are spread at random, and so
are ten creators' names, each on 2% of the images. When a name is typed, those images are the relevant ones.
"""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from likelens.app.cli.evaluation.feedback import load_tasks
from likelens.app.runtime import Runtime
from likelens.app.schemas.collections import NewCollection
from likelens.app.schemas.search import Query
from likelens.app.services.collections.management import create_collection
from likelens.app.services.results.searching import search
from likelens.app.settings import Settings
from likelens.app.storage.queries.content.image_writes import put_images
from likelens.core.evaluation.feedback.protocol import draw_queries
from likelens.core.features.catalogue import reads_text
from likelens.core.keywords import fusion
from likelens.core.tabular.paths import read_file_table

K, QUERIES, FUSED_DEPTH = 20, 120, 100
SHARES = {"often": 0.3, "sometimes": 0.05, "seldom": 0.01}
NAMES = ("Hansen", "Okafor", "Tanaka", "Dubois", "Kowalski", "Rossi", "Silva", "Nguyen", "Murphy", "Haddad")


def catalogue(labels, rng):
    for number, label in enumerate(labels):
        fields = {"number": f"INV-{2000 + number % 20}.{number // 40:04}/{'ab'[number // 20 % 2]}"}
        fields["notes"] = [word for word, share in SHARES.items() if rng.random() < share]
        if rng.random() < 0.2:
            fields["creator"] = str(rng.choice(NAMES))
        if rng.random() < 0.5:
            fields["title"] = str(label if rng.random() < 0.9 else rng.choice(labels))
        yield {"id": str(number), "metadata": fields}


def by_reciprocal_rank(*rankings):
    scores = Counter()
    for ranking in rankings:
        scores.update({row: 1 / (60 + rank) for rank, row in enumerate(ranking, 1)})
    return [row for row, _ in scores.most_common()]


def measure(runtime, labels, rows, weights, with_text, rng):
    def found(k=K, **query):
        return [int(each.id) for each in search(runtime, "c", Query(k=k, **query))["results"]]

    classes = np.unique(labels, return_inverse=True)[1]
    drawn = draw_queries(classes, np.arange(0, len(labels), 2), QUERIES, rng)
    pictures = [({"like": [str(n)]}, labels[n]) for n in drawn]
    cases = {"A picture, and its label": [(query, label, labels == label) for query, label in pictures]}
    for word, share in SHARES.items():
        name = f"A picture, and a random word that {share:.0%} have"
        cases[name] = [(query, word, labels == label) for query, label in pictures]
    if with_text:
        creators = np.array([row["metadata"].get("creator") for row in rows])
        for name, values, wanted in (("label", labels, labels[drawn]), ("name", creators, NAMES)):
            queries = [({"text": str(each)}, each, values == each) for each in sorted(set(wanted))]
            cases[f"A {name} as text and as keywords"] = queries
    print(
        "| Query | Without keywords | Keywords alone | Reciprocal rank |",
        *(f"{w or 'Fused'} |" for w in weights),
    )
    for name, queries in cases.items():
        precisions = []
        for query, words, is_relevant in queries:
            visual, alone = found(FUSED_DEPTH, **query), found(FUSED_DEPTH, keywords=words)
            alone = [row for row in alone if [str(row)] != query.get("like")]
            rankings = [visual, alone, by_reciprocal_rank(visual, alone)]
            for weight in weights:
                if weight:
                    fusion.BESIDE_PICTURES = fusion.AS_THE_QUERY = weight
                rankings.append(found(keywords=words, **query))
            precisions.append([is_relevant[ranking[:K]].sum() / K for ranking in rankings])
        print(f"| {name} |", *(f"{mean:.3f} |" for mean in np.mean(precisions, axis=0)), flush=True)
    pairs = [
        (n, other)
        for n, other in zip(drawn, rng.integers(len(rows), size=len(drawn)), strict=True)
        if n != other
    ]
    first = [
        found(like=[str(n)], keywords=rows[other]["metadata"]["number"])[0] == other for n, other in pairs
    ]
    print(
        f"An inventory number beside an unrelated picture comes first in {sum(first)} of {len(first)} searches."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--features", default="siglip2")
    parser.add_argument("--weights", type=float, nargs="+", default=[None])
    arguments = parser.parse_args()
    table, _ = read_file_table((arguments.folder / "labels.csv").read_bytes(), "labels.csv")
    [task] = load_tasks(arguments.folder, arguments.features, [table.header[1]])
    labels = np.array([re.sub("[-_]", " ", label).lower() for label in table.texts(1)])
    rng = np.random.default_rng(0)
    rows = list(catalogue(labels, rng))
    with tempfile.TemporaryDirectory() as folder, Runtime(Settings(data_dir=folder)) as runtime:
        collection = create_collection(
            runtime, NewCollection(name="c", features=arguments.features, details=False)
        )
        with runtime.database.write() as connection:
            put_images(connection, collection, rows, task.raw)
        measure(runtime, labels, rows, arguments.weights, reads_text(arguments.features), rng)


if __name__ == "__main__":
    main()
