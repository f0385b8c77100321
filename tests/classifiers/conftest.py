from functools import cache

import pytest
import tiny


@pytest.fixture(scope="session")
def fitted_own():
    """Gives the classifier of a builder in own_networks.py, which is fitted once."""
    import own_networks

    @cache
    def fitted(name):
        if name == "DeeperKim":
            classifier = own_networks.DeeperKim(
                **tiny.kim(ngrams=True, validation_fraction=0.0).get_params()
            )
        elif name == "deeper_crepe":
            classifier = tiny.crepe(network=own_networks.deeper_crepe, epochs=30, dropout=0.0)
        else:
            classifier = tiny.kim(
                network=getattr(own_networks, name), epochs=8, validation_fraction=0
            )
        return classifier.fit(*tiny.rows())

    return fitted
