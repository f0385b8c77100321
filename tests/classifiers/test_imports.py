import ast
import subprocess
import sys
from pathlib import Path

import crepe_kim

LEVELS = {"datasets": 0, "text": 0, "models": 0, "reports": 0}
LEVELS |= {"training": 1, "classifiers": 2, "experiments": 3, "cli": 4}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, *rest = (prefix + alias.name).split(".")
                if package == "crepe_kim" and rest and rest[0] in LEVELS:
                    yield rest[0]


def test_nothing_imports_upward_or_a_sibling():
    root = Path(crepe_kim.__file__).parent
    imports = {
        (part, other)
        for part in LEVELS
        for path in (root / part).rglob("*.py")
        for other in imported_parts(path)
        if other != part
    }
    assert ("classifiers", "training") in imports
    assert [(part, other) for part, other in imports if LEVELS[other] >= LEVELS[part]] == []


IMPORTS_EVERYTHING = """
import sys
import crepe_kim
assert "tensorflow" not in sys.modules

import logging, os, random
import keras, numpy as np, sklearn.base, tensorflow as tf
import keras_tuner  # it registers objects of its own with Keras

def state():
    logger = logging.getLogger("crepe_kim")
    return {
        "environment": dict(os.environ),
        "random": (random.getstate(), np.random.get_state()[1].tolist()),
        "logging": [(log.level, list(log.handlers)) for log in (logging.root, logger)],
        "keras": (keras.config.dtype_policy().name, dict(keras.saving.get_custom_objects())),
        "threads": tf.config.threading.get_intra_op_parallelism_threads(),
    }

before = state()
for name in crepe_kim.__all__:
    getattr(crepe_kim, name)
tf.config.threading.set_inter_op_parallelism_threads(3)  # raises once TensorFlow has run anything
print([name for name, value in state().items() if value != before[name]])
"""


def test_importing_is_lazy_and_changes_no_global_state():
    assert subprocess.check_output([sys.executable, "-c", IMPORTS_EVERYTHING]).strip() == b"[]"
