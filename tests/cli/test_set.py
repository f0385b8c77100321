import pytest

import crepe_kim
from crepe_kim.cli.options import ModelOptions


@pytest.mark.parametrize(
    ("model", "assignment", "value"),
    [
        ("kim", "filter_widths=3,4,5", [3, 4, 5]),
        ("kim", "filter_widths=[3, 4, 5]", [3, 4, 5]),
        ("kim", "filter_widths=(3,)", [3]),
        ("kim", "filter_widths=3", [3]),
        ("kim", "max_length=none", None),
        ("kim", "max_length=95%", "95%"),
        ("kim", "max_length=95", 95),
        ("kim", "max_words=5e4", 50_000),
        ("kim", "lowercase=False", False),
        ("kim", "replace_urls=true", True),
        ("kim", "learning_rate=1e-3", 0.001),
        ("kim", "dropout=.25", 0.25),
        ("kim", 'class_weight={"a": 2, "b=c": 0.5}', {"a": 2, "b=c": 0.5}),
        ("kim", "class_weight=balanced", "balanced"),
        ("kim", "vocabulary=1,none,cat", ["1", "none", "cat"]),
        ("kim", "vectors=300", "300"),
        ("crepe", "alphabet=123", "123"),
        ("crepe", "alphabet=[a, b]", "[a, b]"),
    ],
)
def test_values_are_read_as_people_type_them(model, assignment, value):
    classifier = ModelOptions(model=model, assignments=[assignment]).classifier()
    found = classifier.get_params()[assignment.partition("=")[0]]
    assert (found, type(found)) == (value, type(value))


def test_flags_override_the_preset():
    classifier = ModelOptions(
        model="crepe", preset="paper", variant="large", epochs=2, seed=7
    ).classifier()
    assert isinstance(classifier, crepe_kim.CrepeClassifier)
    assert (classifier.size, classifier.epochs, classifier.random_state) == ("large", 2, 7)
    assert classifier.optimizer == "sgd"
