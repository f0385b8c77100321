"""Made-up texts with a model's outputs, by which the client of an export can check itself."""

from typing import Any

from crepe_kim.runtime.predictor import Predictor

# Each tries a step that a client could get wrong. None comes from a model's training rows.
TEXTS = (
    "",
    "Hello, I can't find what I ordered on 3 March. What now?",
    "Write to jo@example.org, or call +1 (202) 555-0142.",
    "GRÜSSE aus İzmir, cafe\u0301 ｃａｆｅ 🙂",
    "房间很干净，谢谢",
)


def expected_outputs(model: Predictor) -> list[dict[str, Any]]:
    """Return each of the `TEXTS` with what the `model` makes of it, as JSON holds them."""
    predictions = model.score_texts(list(TEXTS))
    labels = predictions.labels
    answers = labels if isinstance(labels, list) else labels.tolist()
    outputs = []
    for row, text in enumerate(TEXTS):
        outputs.append(
            {
                "text": text,
                model.task.answer_key: answers[row],
                "confidence": round(float(predictions.confidence[row]), 7),
                "answered": bool(predictions.answered[row]),
                "probabilities": predictions.probabilities[row].round(7).tolist(),
            }
        )
    return outputs
