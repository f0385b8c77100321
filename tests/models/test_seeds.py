import random
from concurrent.futures import ThreadPoolExecutor

import keras

from crepe_kim.models.seeds import default_seeds


def unseeded_weights(seed):
    with default_seeds(seed):
        return keras.initializers.GlorotUniform()((2, 2)).numpy().tolist()


def test_a_seed_fixes_layers_that_have_none():
    assert unseeded_weights(1) == unseeded_weights(1) != unseeded_weights(2)


def test_the_processs_generator_goes_on_as_if_nothing_were_built():
    undisturbed = random.Random()
    undisturbed.setstate(random.getstate())
    usual = random.randint
    with ThreadPoolExecutor(1) as other_thread, default_seeds(7):
        imported_meanwhile = random.random
        assert random.random() == random.Random(7).random()
        assert other_thread.submit(random.random).result() == undisturbed.random()
    assert imported_meanwhile() == undisturbed.random()
    assert random.getstate() == undisturbed.getstate()
    assert random.randint is usual
