"""Fit the prior of a tag's calibration, on the half of the classes that is for choosing settings.

    python -m benchmarks.learning.tags_prior LARGE

It prints a `PRIOR` for core/learning/tags/curve.py. Other queries and samples give a slightly different one.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.learning.tags_protocol import halves, simulate, trial_of
from likelens.app.cli.evaluation.feedback import load_tasks
from likelens.core.learning.tags.calibration import bin_scores
from likelens.core.learning.tags.curve import PRIOR, Prior, fit_mode

FEWEST_LIKES = 4
"""A search that found fewer says nothing about the shape of a curve."""


def fully_known(stage):
    """Bin a stage as if every unmarked image had been drawn and marked, but without making that change the scale."""
    scores = np.concatenate([stage.marks.scores, stage.unmarked])
    edges, _, bins = bin_scores(scores, stage.marks)
    places = len(edges) - edges.searchsorted(stage.unmarked, side="right")
    marks, members = bins.marks.copy(), bins.members.copy()
    marks[1] += np.bincount(places, minlength=len(edges))
    members[1] += np.bincount(places, stage.truth, len(edges))
    return replace(bins, marks=marks, members=members)


def fit_prior(known, rounds=8):
    """Fit a normal prior to fully known tags by expectation maximisation. No simulated mark is picked by eye."""
    prior = PRIOR
    for _ in range(rounds):
        modes = [fit_mode(bins, prior) for bins in known]
        points = np.array([mode.mean for mode in modes])
        mean = np.append(points.mean(axis=0)[:-1], PRIOR.mean[-1])
        covariance = np.cov(points.T) + np.mean([mode.covariance for mode in modes], axis=0)
        covariance[-1], covariance[:, -1] = PRIOR.covariance[-1], PRIOR.covariance[-1]
        prior = Prior(mean, covariance)
    return prior


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("large", type=Path)
    [task] = load_tasks(parser.parse_args().large, "dinov2")
    rng, known = np.random.default_rng(0), []
    for rare in (False, True):
        trial = trial_of(task, halves(task)[0], rare=rare)
        for query in trial.queries:
            *_, last = simulate(trial, query, rng)
            if last.marks.relevant.sum() >= FEWEST_LIKES:
                known.append(fully_known(last))
    prior = fit_prior(known)
    print(prior.mean.round(2).tolist(), prior.covariance.round(2).tolist(), sep="\n")


if __name__ == "__main__":
    main()
