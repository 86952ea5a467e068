"""Timing things side by side, and printing ratios with their spread."""

import time

import numpy as np

ROUNDS = 5


def timed(work, *arguments):
    """Call `work`, and return the seconds that it took and its result."""
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def interleaved(candidates, items):
    """Return each candidate's median seconds per item in several rounds, interleaved so that drift hits all."""
    seconds = {name: [] for name in candidates}
    for part in np.array_split(np.arange(len(items)), ROUNDS):
        for name, work in candidates.items():
            seconds[name].append(np.median([timed(work, items[at])[0] for at in part]))
    return {name: np.array(values) for name, values in seconds.items()}


def report(work, peer, ours, theirs, unit="ms", note=""):
    """Print a table row. `ours` and `theirs` are costs, one per round; a ratio above 1 is in our favour."""
    ours, theirs = np.atleast_1d(ours), np.atleast_1d(theirs)
    ratios, scale = theirs / ours, 1e3 if unit == "ms" else 1
    spread = f" ({ratios.min():.3g} to {ratios.max():.3g})" if len(ratios) > 1 else ""
    figures = [f"{scale * np.median(values):.4g} {unit}" for values in (ours, theirs)]
    print("|", " | ".join([work, peer, *figures, f"{np.median(ratios):.3g}x{spread}", note]), "|", flush=True)


def header():
    print("| Work | Beside | likelens | Peer | Ratio | Note |\n" + "| --- " * 6 + "|", flush=True)


def cheapest_equal(recalls, ours):
    """Find the peer's lowest setting whose recall is within 0.005 of ours, or of its own best if that is less."""
    wanted = min(ours, max(recalls.values())) - 0.005
    return min(setting for setting, share in recalls.items() if share >= wanted)
