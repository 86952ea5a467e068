"""Learn a lens from many searches, and decide whether it deserves to go live."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likelens.core.arrays import Indices, Matrix, Progress, no_progress, unit_rows
from likelens.core.learning.boosting import Proposal, Round, balanced, boost
from likelens.core.learning.geometry import Geometry
from likelens.core.learning.lens import Lens
from likelens.core.learning.lens_searches import Judged, searches_from_labels, searches_from_pairs

__all__ = ["Judged", "Outcome", "searches_from_labels", "searches_from_pairs", "train_lens"]


@dataclass(frozen=True)
class Outcome:
    lens: Lens | None
    """None when the new lens does not beat the live distance."""
    reason: str
    report: dict[str, Any]


def train_lens(
    searches: Sequence[Judged],
    fetch: Callable[[Indices], Matrix],
    background: Indices,
    live: Geometry,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> Outcome:
    """Learn a lens, and return it if it ranks held-out searches better than `live` does."""
    marked = [(np.r_[s.query, s.relevant], s.irrelevant) for s in searches]
    marked = [(alike, unlike) for alike, unlike in marked if len(alike) > 1]
    report: dict[str, Any] = {"searches": len(marked)}
    if len(marked) < 3:
        return Outcome(None, f"A lens needs 3 searches with relevant marks; there are {len(marked)}.", report)
    keys = np.unique(np.concatenate([background, *(np.r_[pair] for pair in marked)]))
    raw = fetch(keys)
    marked = [(np.searchsorted(keys, alike), np.searchsorted(keys, unlike)) for alike, unlike in marked]
    prepared, before, after = live.prepare(raw), [], []
    for fold in range(3):
        seen = _fit(raw, [s for at, s in enumerate(marked) if at % 3 != fold], live, rng).project(raw)
        for alike, unlike in marked[fold::3]:
            rows = np.r_[alike[1:], unlike]
            old = (prepared[rows] - prepared[alike[0]]) ** 2 @ live.prior
            new = ((seen[rows] - seen[alike[0]]) ** 2).sum(axis=1)
            for distances, found in ((old, before), (new, after)):
                ranks = np.flatnonzero(np.argsort(distances) < len(alike) - 1) + 1
                found.append(np.mean(np.arange(1, len(alike)) / ranks))
        progress((fold + 1) / 4)
    report |= {"live": float(np.mean(before)), "new": float(np.mean(after))}
    if report["new"] <= report["live"]:
        return Outcome(None, "The new lens is no better on held-out searches: mark more searches.", report)
    return Outcome(_fit(raw, marked, live, rng), "The new lens is better on held-out searches.", report)


def _fit(
    raw: Matrix, marked: list[tuple[Indices, Indices]], live: Geometry, rng: np.random.Generator
) -> Lens:
    layout = live.frame.layout
    rows, runs = raw.astype(np.float64), []
    for group in layout.groups:
        columns = layout.columns[group.name]
        if group.normalise:
            rows[:, columns] = unit_rows(rows[:, columns])
            runs.append((columns.start, columns.stop))
    centre = rows.mean(axis=0)
    spreads = [np.sqrt(rows[:, columns].var(axis=0).sum()) or 1 for columns in layout.columns.values()]
    scale = 1 / np.repeat(spreads, [group.size for group in layout.groups])
    axes = np.linalg.svd((rows[:2000] - centre) * scale, full_matrices=False)[2][:128].T * scale[:, None]
    rows = (rows - centre) @ axes
    pairs = np.concatenate([np.c_[rng.choice(a, len(a) + len(u)), np.r_[a, u]] for a, u in marked])
    similar = np.concatenate([np.arange(len(a) + len(u)) < len(a) for a, u in marked])
    gaps = rows[pairs[:, 0]] - rows[pairs[:, 1]]

    def directions(shown: Round) -> Proposal[Matrix]:
        within = (gaps.T * (shown.weights * similar)) @ gaps
        values, vectors = np.linalg.eigh(within)
        whiten = vectors / np.sqrt(values + values.mean() + 1e-12)
        between = whiten.T @ (gaps.T * (shown.weights * ~similar)) @ gaps @ whiten
        step = whiten @ np.linalg.eigh(between)[1][:, -8:]
        distances = ((gaps @ step) ** 2).sum(axis=1)
        return Proposal(step, 0.5 - 0.5 * distances / (distances.mean() or 1))

    steps = np.hstack(list(boost([directions], similar, 8, loss="logistic", importance=balanced(similar))))
    unit_runs = np.array(runs, np.int64).reshape(-1, 2)
    return Lens(unit_runs, centre.astype(np.float32), (axes @ steps).astype(np.float32), 0.7)
