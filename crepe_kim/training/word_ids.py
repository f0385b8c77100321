"""Many texts' word ids, found once for all epochs."""

import numpy as np

from crepe_kim.text.words import WordEncoder
from crepe_kim.training.sampling import batches_by_length

ROWS_AT_ONCE, CHARACTERS_AT_ONCE = 10_000, 500_000


class WordIds:
    """They lie end to end, which takes about as much memory as the texts."""

    def __init__(self, encoder: WordEncoder, texts: list[str]) -> None:
        self.least_width = encoder([""]).shape[1]
        self.starts, self.lengths = np.zeros((2, len(texts)), np.int64)
        pieces, end = [], 0
        for rows in batches_by_length(texts, ROWS_AT_ONCE, CHARACTERS_AT_ONCE):
            ids = encoder([texts[row] for row in rows]).numpy()
            self.lengths[rows] = lengths = np.count_nonzero(ids, axis=1)
            self.starts[rows] = end + lengths.cumsum() - lengths
            pieces.append(ids[ids > 0])
            end += len(pieces[-1])
        self.ids = np.concatenate([*pieces, np.zeros(1, np.int32)])  # the last is the pad

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """What the encoder gives for these rows, [rows, longest]."""
        starts, lengths = self.starts[rows, None], self.lengths[rows, None]
        places = np.arange(lengths.max(initial=self.least_width))
        return self.ids[np.where(places < lengths, starts + places, -1)]
