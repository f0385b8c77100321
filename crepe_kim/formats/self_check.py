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
    answer_key = model.task.answer_key
    outputs = []
    for text, row, probabilities in zip(TEXTS, predictions, predictions.probabilities, strict=True):
        outputs.append(
            {
                "text": text,
                answer_key: row[answer_key],
                "confidence": round(row["confidence"], 7),
                "answered": row["answered"],
                "probabilities": probabilities.round(7).tolist(),
            }
        )
    return outputs
