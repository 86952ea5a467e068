"""Each group's suggested name beside its commonest classes. The names come from the general words alone.

    python -m benchmarks.explore.names FOLDER

FOLDER has a folder for each class.
"""

import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from likelens.app.settings import Settings
from likelens.core.arrays import no_progress, unit_rows
from likelens.core.evaluation.feedback.datasets import features_of, find_labelled
from likelens.core.features.catalogue import layout_of, open_extractor, open_text_encoder
from likelens.core.layout import EMBEDDING
from likelens.core.learning.space.search_space import SearchSpace, fit_transform
from likelens.core.maps.groups import fit_tree, usual_count
from likelens.core.maps.layout import fit_projection
from likelens.core.maps.names import names_by_words, prompt, vocabulary

FEATURES, SAMPLED = "siglip2", 40


def list_names(raw, layout, classes, vectors):
    """Print a line for each group. `vectors` are those of the general words."""
    rng = np.random.default_rng(0)
    space = SearchSpace(fit_transform(raw, layout, rng))
    rows, embedding = space.prepare(raw), unit_rows(raw[:, layout.columns[EMBEDDING]])
    leaves, tree = fit_tree(fit_projection(rows, space.prior)(rows))
    group_of = tree.cut(leaves, usual_count(len(raw))).searchsorted(leaves, side="right")
    groups = [rng.permutation(np.flatnonzero(group_of == group)) for group in np.unique(group_of)]
    samples = [embedding[group[:SAMPLED]] for group in groups]
    for name, group in zip(
        names_by_words(samples, [{}] * len(groups), vocabulary(), vectors), groups, strict=True
    ):
        common = Counter(classes[group]).most_common(3)
        print(len(group), name, "|", ", ".join(f"{label} {size / len(group):.0%}" for label, size in common))


if __name__ == "__main__":
    options = Settings().model_options()
    [found], layout = find_labelled(Path(sys.argv[1])), layout_of(FEATURES, options)
    raw = features_of(
        found, layout, partial(open_extractor, FEATURES, options), options.cache_dir, no_progress
    )
    encode = open_text_encoder(FEATURES, options)
    vectors = unit_rows(np.array([encode(prompt(word)) for word in vocabulary()]))
    list_names(raw, layout, np.array([file.parent.name for file in found.files]), vectors)
