"""Searching by words: languages, the scale of scores, words beside a picture, words to steer away from, feedback.

    python -m benchmarks.words DATA languages scale mixture away feedback [--large FOLDER] [--features siglip]

DATA holds photos/ and large/names.csv, and FOLDER has a folder for each class of the large set. Settings were
chosen on Corel-1k, Grocery and the logos, and on the halves of Fashion and PACS that --development takes.
"""

import argparse
from functools import cache
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from benchmarks.words.sets import encoder_of, load, read_rows
from likelens.core.evaluation.feedback.protocol import average_precision, split_halves
from likelens.core.retrieval.scan import top_indices

CUT_OFF = 0.6
ROCCHIO_TEXT = 3.0
"""The weight of the text in the baseline. From 2 to 4 did best on the development tasks."""
SUBJECTS = {
    "corel1k": "category",
    "grocery": "coarse",
    "pacs": "object",
    "fashion": "articleType",
    "large": "name",
}
ASPECTS = {"fashion": "baseColour", "pacs": "style"}
ABSENT = [
    *(
        "a jet ski",
        "harp",
        "snowman",
        "circuit board",
        "hot air balloon",
        "x-ray of a hand",
        "windmill",
        "peacock",
    ),
    *("a bowl of ramen", "excavator", "accordion", "igloo", "solar panels", "sushi", "a galaxy", "dartboard"),
]


def show(title, values):
    print(
        f"{title:48}", "  ".join(f"{name} {np.mean(value):.3f}" for name, value in values.items()), flush=True
    )


def held_out(given):
    return ["pacs", "fashion", *(["large"] if given.large else [])]


def languages(sets, _):
    """Search Grocery for 18 nouns. Their translations are model-labelled."""
    grocery, table = sets("grocery"), read_rows(Path(__file__).with_name("languages.csv"))
    encode, labels = encoder_of(grocery.features), grocery.labels["coarse"]
    precisions = {
        language: [
            average_precision(grocery.embeddings @ encode(row[language]), labels == row["label"])
            for row in table
        ]
        for language in list(table[0])[1:]
    }
    show("mAP", precisions)


def scale(sets, given):
    """Apply one cut-off to words and to pictures, in collections of 50 and 500 pictures and in whole sets."""
    rng = np.random.default_rng(17)
    nonsense = [
        " ".join("".join(rng.choice([*ascii_lowercase], 7)) for _ in range(1 + at % 2)) for at in range(24)
    ]
    nonsense += ["asdfasdf", "jjjjjj", "blorptang frizzle", "flibbertigib", "0x8f3a", "hjkl;"]
    for name in held_out(given):
        for size in (50, 500, None):
            pictures = sets(name).only(rng.permutation(len(sets(name).raw))[:size]) if size else sets(name)
            labels = pictures.labels[SUBJECTS[name]]
            classes = [each for each in np.unique(labels) if np.count_nonzero(labels == each) > 1]
            examples = [rng.choice(np.flatnonzero(labels == each)) for each in classes]
            members = labels == np.array(classes)[:, None]
            searches = {
                "words": np.array([pictures.search(each) for each in classes]),
                "pictures": np.array([pictures.search(like=[each]) for each in examples]),
                "absent": np.array([pictures.search(each) for each in ABSENT]),
                "nonsense": np.array([pictures.search(each) for each in nonsense]),
            }
            searches["pictures"][range(len(classes)), examples] = np.nan
            for kind, scores in searches.items():
                best, passed = np.nanmax(scores, axis=1), scores >= CUT_OFF
                found = {"best": np.median(best), "answered": best >= CUT_OFF}
                if kind in ("words", "pictures"):
                    found |= {"members": np.nanmedian(scores[members]), "others": np.median(scores[~members])}
                    found |= {"recall": passed[members], "precision": members[passed]}
                show(f"{name}, {len(labels)}, {kind}", found)


def pairs(pictures, development):
    """Yield every other subject with each aspect, and their masks. Of Fashion's colours, red is held out."""
    subjects, aspects = (pictures.labels[column[pictures.name]] for column in (SUBJECTS, ASPECTS))
    chosen = np.unique(aspects).tolist()
    if "red" in chosen:
        chosen = chosen[(chosen.index("red") + development) % 2 :: 2]
    for subject in np.unique(subjects)[0 if development else 1 :: 2]:
        for aspect in chosen:
            if np.count_nonzero((subjects == subject) & (aspects == aspect)) >= 4:
                yield subject, aspect, subjects == subject, aspects == aspect


def show_rankings(title, searches):
    """`searches` holds for each query its own picture, its relevant ones, and each method's scores."""
    for method in searches[0][2]:
        found = {"first four": [], "mAP": []}
        for example, relevant, by_method in searches:
            scores, wanted = np.delete(by_method[method], example), np.delete(relevant, example)
            found["first four"].append(wanted[top_indices(scores, 4)].mean())
            found["mAP"].append(average_precision(scores, wanted))
        show(f"{title}, {len(searches)}, {method}", found)


def mixture(sets, given):
    """Search for "this item, in red": the example has the right subject and another colour or style."""
    rng = np.random.default_rng(0)
    for name in ASPECTS:
        search, searches = sets(name).search, []
        for subject, aspect, of_subject, of_aspect in pairs(sets(name), given.development):
            texts = {"'red'": aspect, "'red handbags'": f"{aspect} {subject}"}
            alone = {kind: search(text) for kind, text in texts.items()}
            for example in rng.permutation(np.flatnonzero(of_subject & ~of_aspect))[:5]:
                mixed = {f"picture and {kind}": search(text, [example]) for kind, text in texts.items()}
                searches.append(
                    (example, of_subject & of_aspect, {"picture": search(like=[example])} | alone | mixed)
                )
        show_rankings(name, searches)


def away(sets, given):
    """Search for a subject without one of its common colours or styles, which the example has."""
    rng = np.random.default_rng(0)
    for name in ASPECTS:
        search, searches = sets(name).search, []
        for subject, aspect, of_subject, of_aspect in pairs(sets(name), given.development):
            if of_aspect[of_subject].mean() >= 0.15:
                example = rng.choice(np.flatnonzero(of_subject & of_aspect))
                methods = {
                    "words": search(subject),
                    "words, with 'not' in them": search(f"{subject}, not {aspect}"),
                    "words and unlike_text": search(subject, unlike_text=aspect),
                    "picture": search(like=[example]),
                    "picture and unlike_text": search(like=[example], unlike_text=aspect),
                }
                searches.append((example, of_subject & ~of_aspect, methods))
        show_rankings(name, searches)


def after_marks(rank, relevant, seed):
    """Mark three pages of 20 in one half, and give the average precision in the other before and after each."""
    unseen, scored = split_halves(len(relevant), np.random.default_rng(seed))
    shown, precisions = unseen[:0], []
    for _ in range(4):
        scores = rank(shown[relevant[shown]], shown[~relevant[shown]])
        precisions.append(average_precision(scores[scored], relevant[scored]))
        best = top_indices(scores[unseen], 20)
        shown, unseen = np.concatenate([shown, unseen[best]]), np.delete(unseen, best)
    return precisions


def feedback_methods(pictures, text, like=()):
    """The product, and Rocchio's rule on the embedding: the text, the liked mean, less half the disliked mean."""
    rows, centre = pictures.embeddings, pictures.embeddings.mean(axis=0)
    words = encoder_of(pictures.features)(text)

    def rocchio(liked, disliked):
        means = [rows[each].mean(axis=0) - centre if len(each) else 0 for each in ([*like, *liked], disliked)]
        return rows @ (ROCCHIO_TEXT * words / np.linalg.norm(words) + means[0] - 0.5 * means[1])

    return {"likelens": lambda *marks: pictures.search(text, like, None, *marks), "Rocchio": rocchio}


def feedback(sets, given):
    """Start from a class's name, or from a picture and a colour or style, and mark results."""
    tasks = {}
    for name in ["corel1k", "grocery"] if given.development else held_out(given):
        labels = sets(name).labels[SUBJECTS[name]]
        classes = np.unique(labels)[:: 4 if name == "large" else 1]
        tasks[name] = [(feedback_methods(sets(name), each), labels == each) for each in classes]
    for name in ASPECTS:
        found = list(pairs(sets(name), given.development))
        tasks[f"{name}, picture and words"] = [
            (
                feedback_methods(sets(name), aspect, [np.argmax(of_subject & ~of_aspect)]),
                of_subject & of_aspect,
            )
            for _, aspect, of_subject, of_aspect in found
        ]
    for title, searches in tasks.items():
        for method in searches[0][0]:
            found = np.array(
                [after_marks(each[method], wanted, at) for at, (each, wanted) in enumerate(searches)]
            )
            show(
                f"{title}, {len(found)}, {method}", {f"{pages} pages": found[:, pages] for pages in (0, 1, 3)}
            )


def main():
    studies = {each.__name__: each for each in (languages, scale, mixture, away, feedback)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="+", choices=list(studies))
    parser.add_argument("--large", type=Path)
    parser.add_argument("--features", default="siglip2")
    parser.add_argument("--development", action="store_true")
    given = parser.parse_args()

    @cache
    def sets(name):
        if name == "large":
            return load(given.large, given.features, given.data / "large/names.csv")
        return load(given.data / "photos" / name, given.features)

    for name in given.studies:
        print(name)
        studies[name](sets, given)


if __name__ == "__main__":
    main()
