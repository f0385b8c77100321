"""Learning from a teacher: accuracy beside the teacher's own, then size and speed.

    python benchmarks/teacher.py [CASE]... [--seeds 0 1 2]
    python benchmarks/teacher.py --cost
    python benchmarks/teacher.py --german

It reads the folder that CREPE_KIM_DATA names. Results go to data/results/teacher.json, and
benchmarks/tables.py puts them into the manual.
"""

import os
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from corpora import options, published, read, recorder
from sklearn.linear_model import LogisticRegression

from crepe_kim import KimClassifier
from crepe_kim.formats.saving import describe
from crepe_kim.formats.wheel import export_wheel
from crepe_kim.training.rows.reading import read_rows
from crepe_kim.training.teachers import open_teacher

TEACHER = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MEGABYTES = 3


def banking77_ten(seed):
    """The published split, which is in lower case."""
    whole, test, few = (read(f"wild/banking77_{x}.csv") for x in ("train", "test", "10shot"))
    labelled = {tuple(text.split()) for text in few.texts}
    return few, [text for text in whole.texts if tuple(text.lower().split()) not in labelled], test


def mr_500(seed):
    test, others = published("mr")[0].split(2_000, seed)
    few, rest = others.split(500, seed)
    return few, rest.texts, test


SPLITS = {own.__name__: own for own in (banking77_ten, mr_500)}
CASES = [name + suffix for name in SPLITS for suffix in ("", "+unlabelled")]


def fit_both(case, seed):
    name, _, with_unlabelled = case.partition("+")
    train, unlabelled, test = SPLITS[name](seed)
    ours = KimClassifier(teacher=TEACHER, random_state=seed)
    pile = list(unlabelled) if with_unlabelled else None
    # As with `train --test`, the test rows' relatives are taken out of the pile.
    ours.fit_rows(read_rows(ours, *train, test_data=test, unlabelled=pile))
    probe = LogisticRegression(C=20, max_iter=300)
    return ours, probe.fit(open_teacher(TEACHER).embed(train.texts), train.labels), test


def accuracy(case, seed):
    ours, probe, test = fit_both(case, seed)
    scores = ours.evaluate(*test)
    return {
        "ours": scores.accuracy_without_threshold or scores.accuracy,
        "teacher": probe.score(open_teacher(TEACHER).embed(test.texts), test.labels),
        "calibration_error": scores.calibration_error,
        "rows": ours.trained_.record.rows,
        "revision": ours.trained_.record.teacher["revision"],
    }


def cost():
    """From strings to labels, in this process. The teacher's cache is not used."""
    from huggingface_hub import hf_hub_download

    ours, probe, test = fit_both("banking77_ten+unlabelled", seed=0)
    with tempfile.TemporaryDirectory() as folder:
        wheel = export_wheel(describe(ours.trained_), folder, name="intents", max_size=MEGABYTES)
    files = [
        hf_hub_download(TEACHER, name) for name in ("onnx/model_quantized.onnx", "tokenizer.json")
    ]
    embed = batched_encoder(*files)

    def measured(predict, size):
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            right = predict(list(test.texts)) == test.labels
            seconds.append(time.perf_counter() - start)
        return {"accuracy": right.mean(), "bytes": size, "rate": len(right) / min(seconds)}

    size = sum(Path(file).stat().st_size for file in files)
    return {
        "wheel": measured(wheel.model.shipped.predict, wheel.size),
        "teacher": measured(lambda texts: probe.predict(embed(texts)), size),
    }


def batched_encoder(graph, tokenizer):
    """The teacher at its quickest: batches of texts of one length, so that nothing is padded."""
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    session, tokenizer = InferenceSession(graph), Tokenizer.from_file(tokenizer)
    tokenizer.padding = None
    encode = tokenizer.compile().encode

    def embed(texts):
        ids = [np.array(encode(text, add_special_tokens=True).ids, np.int64) for text in texts]
        lengths = np.array([*map(len, ids)])
        embeddings = np.empty((len(texts), 384))
        for length in np.unique(lengths):
            same = np.flatnonzero(lengths == length)
            for rows in np.array_split(same, -(-len(same) // 32)):
                batch = np.stack([ids[row] for row in rows])
                given = {"attention_mask": batch * 0 + 1, "token_type_ids": batch * 0}
                embeddings[rows] = session.run(None, given | {"input_ids": batch})[0].mean(axis=1)
        return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)

    return embed


def german(seed):
    train, test = read("wild/gnad10k_test.csv").split(400, seed)
    return {
        name: KimClassifier(teacher=teacher, random_state=seed).fit(*train).score(*test)
        for name, teacher in {"alone": None, "taught": MULTILINGUAL}.items()
    }


def main():
    parser = options(__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--cost", action="store_true", help="size and speed, on a quiet machine")
    parser.add_argument("--german", action="store_true", help="it needs sentence-transformers")
    given = parser.parse_args()
    record = recorder("teacher.json", given)
    if given.cost:
        record("cost", cost)
    elif given.german:
        for seed in given.seeds:
            record(f"german {seed}", partial(german, seed))
    else:
        for seed, case in product(given.seeds, given.cases):
            record(f"{case} {seed}", partial(accuracy, case, seed))


if __name__ == "__main__":
    main()
