import json
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf
import tiny

from crepe_kim import DataWarning

# Devices can be divided only before TensorFlow's first op, so this needs a process of its own.
ON_TWO_DEVICES = """
import json, sys
import keras, numpy as np, tensorflow as tf
import tiny

cpu, half = tf.config.list_physical_devices("CPU")[0], tf.config.LogicalDeviceConfiguration()
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(cpu, [half, half])

trained_on = []
class Watch(keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        trained_on.append(self.model.distribute_strategy.num_replicas_in_sync)

texts, labels = tiny.rows()
kim = tiny.kim(epochs=2, dropout=0, embedding_dropout=0, optimizer="adadelta", learning_rate=1)
crepe = tiny.crepe(dropout=0.0, optimizer="sgd", learning_rate=0.1, batch_size=15)  # 8 and 7
gaps = []
for classifier in kim, crepe:
    classifier.set_params(engine="plain")
    one = classifier.fit(texts, labels, None, [Watch()]).predict_proba(texts)
    classifier.set_params(engine="auto", mirrored=True)
    two = classifier.fit(texts, labels, None, [Watch()]).predict_proba(texts)
    gaps.append(float(np.abs(one - two).max()))

texts, labels = tiny.rows(33)  # the last batch has one row, so one device gets none
whole = tiny.kim(mirrored=True, ngrams=True, epochs=2, validation_fraction=0)
whole.fit(texts, labels, None, [Watch()], run_dir=sys.argv[1] + "/run")
whole.export(sys.argv[1] + "/serving")
exported = tf.saved_model.load(sys.argv[1] + "/serving")
served = exported.serve(tf.constant(texts))["probabilities"]
gaps.append(float(np.abs(served - whole.predict_proba(texts)).max()))
print(json.dumps([trained_on, gaps]))
"""


def test_a_fit_over_two_devices_equals_the_fit_on_one(tmp_path):
    command = [sys.executable, "-c", ON_TWO_DEVICES, tmp_path]
    trained_on, gaps = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))
    assert trained_on == [1, 2, 1, 2, 2]
    assert gaps == pytest.approx([0, 0, 0], abs=1e-5)


@pytest.mark.skipif(bool(tf.config.get_visible_devices("GPU")), reason="there is a GPU")
def test_mirrored_does_not_fall_back_to_the_cpu_silently():
    with pytest.warns(DataWarning, match=r"found no GPU.*tensorflow\[and-cuda\]"):
        tiny.untrained(tiny.kim(mirrored=True))
