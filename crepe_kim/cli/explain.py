"""crepe-kim explain"""

from typing import Annotated

from typer import Option

from crepe_kim.cli.models import NetworkFile, open_model, reader_of
from crepe_kim.cli.options import AsJson, ModelFolder
from crepe_kim.cli.terminal import note, percent, say, say_json, say_table, warn
from crepe_kim.datasets.files import LabelMatcher
from crepe_kim.errors import require_choice
from crepe_kim.runtime.explanation import Explanation
from crepe_kim.runtime.folder import read_description
from crepe_kim.runtime.tasks import Label
from crepe_kim.wording import printable, valid_unicode


def explain(
    folder: ModelFolder,
    *,
    inputs: Annotated[
        list[str], Option("--input", metavar="TEXT", help="A text to explain. Repeatable.")
    ],
    label: Annotated[
        str | None, Option("--for", metavar="LABEL", help="Instead of the predicted label.")
    ] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="Phrases to show on each side.")] = 5,
    network: NetworkFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the phrases for and against a label."""
    saved = read_description(folder)
    chosen = None if label is None else _find(label, saved.task.classes.tolist())
    model = open_model(saved, network)
    for position, text in enumerate(map(valid_unicode, inputs)):
        explanation = model.explain(text, chosen)
        if not explanation.known:
            warn(f"{reader_of(model)} knows no token in '{printable(text, 60)}'.")
        if not explanation.answered:
            note(f"Under the model's threshold, predict gives '{printable(text, 60)}' no label.")
        if as_json:
            say_json(explanation.to_dict())
            continue
        if position:
            say()
        say(printable(text, 200))
        _say(explanation, top)


def _find(label: str, classes: list[Label]) -> Label:
    [position] = LabelMatcher(classes).indices([label])
    if position < 0:
        require_choice("--for", label, [*map(str, classes)])
    return classes[position]


def _say(explanation: Explanation, top: int) -> None:
    say(f"Label '{explanation.label}', with confidence {percent(explanation.confidence)}.")
    for side, sign in (("For", 1), ("Against", -1)):
        phrases = [phrase for phrase in explanation.phrases if sign * phrase.weight >= 0.0005]
        if phrases:
            rows = [(printable(p.text, 60), p.source, f"{p.weight:+.3f}") for p in phrases[:top]]
            say_table([side, "Source", "Weight"], rows, left=2)
    say()
    if not explanation.phrases:
        say("No phrase of this text moves the score.")
    elif explanation.exact:
        say(
            f"All {len(explanation.phrases):,} weights and the bias, {explanation.bias:+.3f}, "
            f"add up to the score, {explanation.score:+.3f}."
        )
    else:
        say("These weights are an estimate, and need not add up to the score.")
