"""scikit-activeml's margin sampling beside Epical, on the same vectors: questions to the same test error.

python -m benchmarks.peers.margin_sampling

Epical takes four fifths of the events as a stream. The peer picks freely among all of those, and needs no
audits, until it does as well on the last fifth as Epical's final model.
"""

import numpy as np
import typer
from scipy import sparse
from scipy.special import softmax
from skactiveml.pool import uncertainty_scores
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from benchmarks.streams import stream
from epical.engine.engine import Engine
from epical.experiments.playback import play, shuffled
from epical.features.views import Views
from epical.models.columns import ColumnEncoder

TARGETS = {"clinc10": 0.02, "letters": 0.05}
FIRST, BATCH, TUNING_ANSWERS, MAX_ANSWERS = 200, 100, 1200, 5000


def vectors_and_search(views: Views, labels: np.ndarray) -> tuple:
    if not views.ngrams.nnz:
        columns = ColumnEncoder.fit(views.table, labels).encode(views.table)
        return columns, GridSearchCV(
            SVC(decision_function_shape="ovo"), {"C": [10, 100], "gamma": [0.02, 0.05, 0.12]}, cv=3
        )
    shared = views.ngrams[:, views.ngrams.count_nonzero(axis=0) > 2]
    joined = sparse.hstack([TfidfTransformer().fit_transform(shared), sparse.csr_array(views.static)], "csr")
    return joined, GridSearchCV(LogisticRegression(tol=1e-3), {"C": [3, 30, 300]}, cv=3)


def chances_of(model: SVC | LogisticRegression, vectors: np.ndarray) -> np.ndarray:
    """An SVM's own scores count votes, which hides close calls. So a label scores its worst duel."""
    if not isinstance(model, SVC):
        return model.predict_proba(vectors)
    count, leads = len(model.classes_), model.decision_function(vectors).astype(np.float32)
    duels = np.full((len(leads), count, count), np.inf, np.float32)
    first, second = np.triu_indices(count, 1)
    duels[:, first, second], duels[:, second, first] = leads, -leads
    return softmax(duels.min(axis=2).astype(np.float64), axis=1)


def trial(name: str, seed: int) -> list[str]:
    events = stream(name)
    task, views = events.task({"target_error": TARGETS[name], "model": "auto"}), events.batch.views
    labels = np.array([task.labels.index(label) for label in events.truth.values()])
    test, pool = np.split(shuffled(views.events, seed), [len(views) // 5])
    engine = Engine(task, events.reader, seed)
    for _ in play(engine, events.batch, pool):
        pass
    error = np.mean(engine.learner.predictor.predict(views[test]) != labels[test])

    vectors, search = vectors_and_search(views, labels)
    tuned = search.fit(vectors[pool[:TUNING_ANSWERS]], labels[pool[:TUNING_ANSWERS]]).best_estimator_
    asked, rest = pool[:FIRST], pool[FIRST:]
    while True:
        model = clone(tuned).fit(vectors[asked], labels[asked])
        if (peer_error := 1 - model.score(vectors[test], labels[test])) <= error or len(asked) >= MAX_ANSWERS:
            break
        chances = chances_of(model, vectors[rest])
        order = rest[np.argsort(-uncertainty_scores(chances, method="margin_sampling"))]
        asked, rest = np.append(asked, order[:BATCH]), order[BATCH:]
    queries = engine.status().queries
    return [name, str(seed), f"{queries:,}", f"{error:.1%}", f"{len(asked):,}", f"{peer_error:.1%}"]


def main(seeds: int = 1, only: str = "") -> None:
    print("| Stream | Seed | Epical's questions | Its test error | The peer's questions | Its test error |")
    for name in filter(lambda name: only in name, TARGETS):
        for seed in range(seeds):
            print("|", " | ".join(trial(name, seed)), "|", flush=True)


if __name__ == "__main__":
    typer.run(main)
