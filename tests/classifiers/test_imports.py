import subprocess
import sys

IMPORTS_EVERYTHING = """
import sys
import crepe_kim
assert "tensorflow" not in sys.modules

import logging, os, random
import keras, numpy as np, sklearn.base, tensorflow as tf
import keras_tuner  # it registers objects of its own with Keras

def state():
    logger = logging.getLogger("crepe_kim")
    # Our optimisers are registered under our own prefix: Keras opens a checkpoint in no other way.
    objects = {k: v for k, v in keras.saving.get_custom_objects().items() if "crepe_kim>" not in k}
    return {
        "environment": dict(os.environ),
        "random": (random.getstate(), np.random.get_state()[1].tolist()),
        "logging": [(log.level, list(log.handlers)) for log in (logging.root, logger)],
        "keras": (keras.config.dtype_policy().name, objects),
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
