"""What is exported, in which format. Less than the whole classifier is never written unasked."""

from pathlib import Path
from typing import TYPE_CHECKING

from crepe_kim.classifiers.scoring import Scorer
from crepe_kim.formats.folders import check_export
from crepe_kim.formats.onnx_export import export_onnx, for_onnx
from crepe_kim.formats.saved_model import export_saved_model
from crepe_kim.training.engines import Engine

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier


def export(
    classifier: "TextClassifier", folder: Path, format: str, *, cnn_only: bool, overwrite: bool
) -> None:
    check_export(format, has_ngrams=classifier.linear_ is not None, cnn_only=cnn_only)
    if format == "onnx":
        network = classifier.build_network(for_onnx(classifier.architecture_))
        network.set_weights(classifier.model_.get_weights())
        engine = Engine(network, classifier.encoder_)
        export_onnx(engine, classifier.classes_, folder, overwrite=overwrite)
    else:
        engine = Engine(classifier.model_, classifier.encoder_)
        linear = None if cnn_only else classifier.linear_
        scorer = Scorer(engine, linear, classifier.part_weights_)
        export_saved_model(scorer, classifier.classes_, folder, overwrite=overwrite)
