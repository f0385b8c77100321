import keras_tuner
import pytest

from crepe_kim import CrepeClassifier, InputError, KimClassifier, default_space
from crepe_kim.experiments.search.spaces import Space


def draws(space, count=40):
    space.draw(hp := keras_tuner.HyperParameters())
    for seed in range(count):
        hp.values = {
            entry.name: entry.random_sample(97 * seed + n) for n, entry in enumerate(hp.space)
        }
        yield space.draw(hp)


@pytest.mark.parametrize(
    ("classifier", "names"),
    [
        (KimClassifier(), "filter_widths filters dropout activation max_norm batch_size"),
        (CrepeClassifier(), "filters pool_size dropout batch_size"),
        (CrepeClassifier(layout="paper"), "filters dense_units pool_size frame_length dropout"),
    ],
)
def test_the_default_spaces_give_valid_settings(classifier, names):
    for settings in draws(Space(classifier)):
        assert set(settings) == {*names.split(), "learning_rate"}
        type(classifier)(**settings).check_settings()


def test_the_rate_ranges_around_the_optimisers_own():
    rates = default_space(KimClassifier.from_preset("paper"))["learning_rate"]
    assert rates == {"min": 0.25, "max": 4.0, "log": True}


def test_impossible_shapes_are_left_out():
    given = {"pool_size": [2, 4], "frame_length": [150, 300]}
    assert Space(CrepeClassifier(), given).size == 4  # the residual layout takes any length
    space = Space(CrepeClassifier(layout="paper"), given)
    shapes = {(found["pool_size"], found["frame_length"]) for found in draws(space)}
    assert shapes == {(2, 150), (2, 300), (4, 300)}
    short = CrepeClassifier(layout="paper", frame_length=150)
    assert Space(short, {"pool_size": [2, 3, 4]}).size == 2


def test_a_toml_file_as_notepad_saves_it(tmp_path):
    lines = [
        'max_norm = ["none", 3]',
        "filter_widths = [[1, 2], [3]]",
        "lowercase = [true, false]",
        "filters = {min = 4, max = 6}",
        "learning_rate = {min = 0.001, max = 0.1, log = true}",
    ]
    (tmp_path / "space.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    found = list(draws(Space(KimClassifier(), tmp_path / "space.toml")))

    def seen(name):
        return {repr(settings[name]) for settings in found}

    assert seen("max_norm") == {"None", "3"}
    assert seen("filter_widths") == {"[1, 2]", "[3]"}
    assert seen("lowercase") == {"True", "False"}
    assert seen("filters") == {"4", "5", "6"}
    rates = sorted(settings["learning_rate"] for settings in found)
    assert 0.001 <= rates[0] < rates[len(rates) // 2] < 0.03 < rates[-1] <= 0.1


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ({}, "is empty"),
        ({"filterz": [1]}, "did you mean filters"),
        ({"dropout": [0.1, 2]}, "dropout cannot be 2"),
        ({"dropout": 0.1}, "list of values"),
        ({"dropout": {"min": 0.5, "max": 0.1}}, "min below max"),
        ({"dropout": {"min": 0, "max": 0.5, "log": True}}, "list of values"),
        ({"validation_fraction": [0.1, 0.2]}, "same for all trials"),
        ({"frame_length": [20]}, "too short"),
        ({"frame_length": {"min": 200, "max": 300}}, "cannot be ranges"),
    ],
)
def test_mistakes(space, cause):
    with pytest.raises(InputError, match=cause):
        Space(CrepeClassifier(layout="paper"), space)


def test_a_file_that_is_not_toml(tmp_path):
    (tmp_path / "space.toml").write_text("dropout: [0.1]")
    with pytest.raises(InputError, match=r"not TOML.*line 1"):
        Space(KimClassifier(), tmp_path / "space.toml")
