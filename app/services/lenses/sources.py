"""What a lens is given to learn from, as its report tells it."""

from collections import Counter
from dataclasses import dataclass, replace

from likelens.app.index.filters.clauses import group_of
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.feedback import lenses
from likelens.app.storage.queries.feedback.marks import marks_by_search
from likelens.core.learning.lens.training import Outcome


@dataclass(frozen=True)
class Sources:
    """The users' own marks and pairs, and the field with the number of images that have each value of it."""

    marks: int
    searches: int
    pairs: int
    field: str | None
    class_sizes: list[int]

    def annotate(self, outcome: Outcome) -> Outcome:
        """Add `learned_from` to a training's report, and name a field that taught nothing in its reason.

        The report's own `marks` and `searches` also count those that were made up from the field and the pairs.
        """
        counts = {"marks": self.marks, "searches": self.searches, "pairs": self.pairs}
        learned_from = counts | {"field": self.field, "images": sum(self.class_sizes)}
        reason = outcome.reason
        if flaw := self._flaw():
            cause = f"The field {self.field!r} teaches nothing: {flaw}."
            is_only_source = outcome.lens is None and not (self.marks or self.pairs)
            reason = f"{cause} {'Choose another, or mark results.' if is_only_source else reason}"
        return replace(outcome, reason=reason, report=outcome.report | {"learned_from": learned_from})

    def _flaw(self) -> str | None:
        if self.field is None:
            return None
        if not self.class_sizes:
            return "no image has it"
        if max(self.class_sizes) == 1:
            return "its value is unique to each image, so no two are alike"
        return "its value is constant, so no two images differ" if len(self.class_sizes) == 1 else None


def read_sources(connection: Connection, collection: Collection) -> Sources:
    """Count what is stored for the collection's lens."""
    given = marks_by_search(connection, collection.lens_id)
    field = lenses.label_field(connection, collection.lens_id)
    values = lenses.field_values(connection, collection, field) if field else ()
    return Sources(
        marks=sum(map(len, given.values())),
        searches=len(given),
        pairs=lenses.count_pairs(connection, collection.lens_id),
        field=field,
        class_sizes=list(Counter(group_of(value) for _, value in values).values()),
    )
