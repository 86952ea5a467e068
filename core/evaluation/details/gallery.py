"""Pictures that are searched for details in memory, by the code that the service runs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from likelens.core.arrays import Matrix, Progress, Vector, unit_rows
from likelens.core.details.background import Background, sample_hashes, sampled
from likelens.core.details.codes import Records, encode, parse, record_type
from likelens.core.details.learning import learn_detail
from likelens.core.details.probe import Probe
from likelens.core.details.ranking import parts_in, summary_of
from likelens.core.evaluation.cache import cached_arrays
from likelens.core.evaluation.folders import read_picture
from likelens.core.features.extractor import Extractor
from likelens.core.images.decode import Crop, decode, thumbnail
from likelens.core.keypoints.codes import KEYPOINT_SIDE
from likelens.core.keypoints.extraction import Query, extract_keypoints
from likelens.core.keypoints.inverted_file import InvertedFile
from likelens.core.keypoints.proofs import Proof, Prover
from likelens.core.keypoints.verification import verify
from likelens.core.retrieval.scan import top_indices

DEPTH = 200
"""Results that a search asks for. The other pictures follow in the order of their screening."""
_BLOCK = 16_384


def read_details(
    extractor: Extractor, folder: Path, files: Sequence[Path], cache_dir: Path, progress: Progress
) -> list[NDArray[np.uint8]]:
    """Extract each file's embedding, region record and keypoints, as bytes that follow one another."""
    space = f"{extractor.layout.space}+details/1"
    return cached_arrays(space, folder, files, lambda: partial(extract, extractor), cache_dir, progress)


def extract(extractor: Extractor, file: Path) -> NDArray[np.uint8]:
    """Do so for one file."""
    assert extractor.extract_with_regions
    pixels = read_picture(file, extractor.side)
    vector, regions = extractor.extract_with_regions(pixels)
    keypoints = extract_keypoints(
        pixels if extractor.side >= KEYPOINT_SIDE else read_picture(file, KEYPOINT_SIDE)
    )
    embedding = vector[: regions.vectors.shape[1]].astype("<f4")
    return np.frombuffer(embedding.tobytes() + encode(regions) + keypoints, np.uint8)


class Ranked(NamedTuple):
    """The outcome of a detail search."""

    scores: Vector
    proofs: dict[int, Proof]
    boxes: Callable[[Sequence[int]], list[Crop]]


class Gallery:
    """Pictures by their numbers, given what `read_details` gave for their files."""

    def __init__(
        self, extractor: Extractor, files: Sequence[Path], details: Sequence[NDArray[np.uint8]]
    ) -> None:
        self.extractor, self.files, self.details = extractor, files, details
        width = extractor.layout.groups[0].size
        first, second = 4 * width, 4 * width + record_type(width).itemsize
        self.embeddings: Matrix = unit_rows(np.array([each[:first] for each in details]).view("<f4"))
        self.records: Records = parse(b"".join(each[first:second].tobytes() for each in details), width)
        self.background = Background(self.records[sampled(sample_hashes(self.records))])
        self._keypoints = [each[second:].tobytes() for each in details]
        starts = range(0, len(files), _BLOCK)
        self._inverted = [InvertedFile.build(self._keypoints[start : start + _BLOCK]) for start in starts]

    def prover(self, pixels: Image.Image) -> Prover:
        """Find the candidates for a query by its keypoints."""
        query = Query.of(pixels)

        def prove(numbers: list[int]) -> dict[int, Proof | None]:
            return {at: verify(query, self._keypoints[at], partial(self._thumbnail, at)) for at in numbers}

        votes = np.concatenate([file.votes(query) for file in self._inverted])
        return Prover.of(np.arange(len(votes)), votes, prove)

    def _thumbnail(self, number: int) -> bytes:
        with self.files[number].open("rb") as source:
            return thumbnail(decode(source, self.extractor.side))


class DetailSearch:
    """One query in a gallery."""

    def __init__(self, gallery: Gallery, pixels: Image.Image, left_out: Sequence[int] = ()) -> None:
        assert gallery.extractor.extract_with_regions
        self._gallery, self._left_out = gallery, list(left_out)
        vector, regions = gallery.extractor.extract_with_regions(pixels)
        self._embedding, self._summary = unit_rows(vector[: regions.vectors.shape[1]]), summary_of(regions)
        self.prover = gallery.prover(pixels)

    def whole_scores(self) -> Vector:
        """Score each picture by the cosine of its whole embedding."""
        return self._gallery.embeddings @ self._embedding

    def ranked(
        self,
        liked: Mapping[int, Crop],
        disliked: Mapping[int, Crop],
        *,
        verifying: bool = True,
        depth: int = DEPTH,
    ) -> Ranked:
        """Score each picture after these marks, each with the box that it is about."""
        records, background = self._gallery.records, self._gallery.background
        left_out = np.array([*self._left_out, *liked, *disliked], np.int64)

        def best(probe: Probe, count: int) -> Records:
            others = np.delete(np.arange(len(records)), [*self._left_out, *disliked])
            return records[others[top_indices(probe.best(records, others), count)]]

        parts = [parts_in(background, records[list(each)], list(each.values())) for each in (liked, disliked)]
        ranker = learn_detail(background, best, self._summary[None], parts[0], parts[1])
        proofs = self.prover.best(None, left_out, depth) if verifying else {}
        screened = ranker.probe.best(records, np.arange(len(records)))
        listed = np.union1d(
            top_indices(screened, ranker.shortlist_size(depth)), np.array(list(proofs), np.int64)
        )
        matched = ranker.match(records[listed])[0]
        scores = screened - screened.max() + matched.min() - 1
        scores[listed] = matched
        trust = self.prover.trust(liked, disliked)
        for number, proof in proofs.items():
            scores[number] += proof.lift(scores[number], trust)

        def boxes(numbers: Sequence[int]) -> list[Crop]:
            rough = zip(numbers, ranker.boxes(records[list(numbers)]), strict=True)
            return [proofs[number].box if number in proofs else box for number, box in rough]

        return Ranked(scores, proofs, boxes)
