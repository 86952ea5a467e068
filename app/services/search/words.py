"""A search's words: checking them, and turning them into what the learner takes."""

import numpy as np

from likelens.app.runtime import Runtime
from likelens.app.schemas.search import Query
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.feedback.searches import Search, SearchOptions
from likelens.app.tracing import Stage
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import reads_text
from likelens.core.words import Phrase


def word_options(runtime: Runtime, collection: Collection, query: Query) -> SearchOptions:
    """Check a query's `unlike_text`, and return what a search stores of its words beside `text`."""
    options = SearchOptions()
    if query.text_weight is not None:
        options["text_weight"] = query.text_weight
    if query.unlike_text:
        if query.vector is not None:
            raise BadInput("A `vector` cannot be combined with `unlike_text`.")
        if query.unlike_text.casefold().split() == (query.text or "").casefold().split():
            raise BadInput("The same words are in both `text` and `unlike_text`.")
        with Stage("extract"):
            runtime.text_encoder(collection)(query.unlike_text)
        options["unlike_text"] = query.unlike_text
    return options


def phrase_of(runtime: Runtime, collection: Collection, search: Search) -> Phrase | None:
    """Make the phrase of a search's words. None if it has none, or if the features no longer read text."""
    wanted = np.frombuffer(search.direction, "<f4") if search.text and search.direction else None
    unwanted = search.options.get("unlike_text")
    if (wanted is None and not unwanted) or not reads_text(collection.features):
        return None
    encoder = runtime.text_encoder(collection)
    return encoder.phrase(wanted, encoder(unwanted) if unwanted else None)
