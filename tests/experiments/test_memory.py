import weakref

import pytest
import tiny

from crepe_kim.training.devices import free_memory


@pytest.mark.filterwarnings("ignore::crepe_kim.DataWarning")
@pytest.mark.parametrize("make", [tiny.kim, tiny.crepe])
def test_a_finished_fold_or_trial_leaves_no_weights_behind(make):
    texts, labels = tiny.rows()
    classifier = make(epochs=1, engine="fast").fit(texts, labels)
    classifier.predict(texts)
    handles = [weakref.ref(weight.value.handle) for weight in classifier.model_.weights]
    del classifier
    free_memory()
    assert [handle() for handle in handles] == [None] * len(handles)
