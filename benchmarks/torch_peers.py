"""The two models in idiomatic PyTorch, for speed.py. PyTorch is no dependency of the package."""

import re
import string
import time

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

ALPHABET = string.ascii_lowercase + string.digits + string.punctuation


class Kim(nn.Module):
    batch_size = 50

    def __init__(self, texts, static):
        super().__init__()
        words = {word for text in texts for word in self.tokenize(text)}
        self.ids = {word: number for number, word in enumerate(words, 1)}
        self.embedding = nn.Embedding(len(words) + 1, 300, padding_idx=0).requires_grad_(not static)
        self.convolutions = nn.ModuleList(nn.Conv1d(300, 100, w, padding=w - 1) for w in (3, 4, 5))
        self.output = nn.Sequential(nn.Dropout(0.5), nn.Linear(300, 2))
        self.optimizer = torch.optim.Adadelta(self.parameters(), rho=0.95)

    @staticmethod
    def tokenize(text):
        return re.findall(r"[a-z0-9`]+|'[a-z]*|[(),!?]", text.lower())

    def encode(self, texts):
        rows = [torch.tensor([self.ids[word] for word in self.tokenize(text)]) for text in texts]
        return pad_sequence(rows, batch_first=True)

    def forward(self, ids):
        x = self.embedding(ids).transpose(1, 2)
        return self.output(torch.cat([f(x).relu().max(2).values for f in self.convolutions], 1))


class Crepe(nn.Module):
    """Its flattening layer needs all 1014 columns, so it cannot be padded to the batch."""

    batch_size = 128

    def __init__(self):
        super().__init__()
        self.ids = {character: number for number, character in enumerate(ALPHABET, 1)}
        layers = []
        depth = len(ALPHABET)
        for width, pool in ((7, 3), (7, 3), (3, 0), (3, 0), (3, 0), (3, 3)):
            layers += [
                nn.Conv1d(depth, 256, width),
                nn.ReLU(),
                *([nn.MaxPool1d(3)] if pool else []),
            ]
            depth = 256
        self.layers = nn.Sequential(
            *layers,
            nn.Flatten(),
            *(nn.Linear(34 * 256, 1024), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Linear(1024, 1024), nn.ReLU(), nn.Dropout(0.5)),
            nn.Linear(1024, 4),
        )
        self.optimizer = torch.optim.Adam(self.parameters())

    def encode(self, texts):
        rows = [[self.ids.get(c, 0) for c in text.lower()[:-1015:-1]] for text in texts]
        return torch.tensor([row + [0] * (1014 - len(row)) for row in rows])

    def forward(self, ids):
        return self.layers(functional.one_hot(ids, 69)[..., 1:].float().transpose(1, 2))


def training_rate(model, texts, targets, steps):
    size = model.batch_size
    start = time.perf_counter()
    for step in range(steps):
        rows = slice(step * size, (step + 1) * size)
        model.optimizer.zero_grad()
        logits = model(model.encode(texts[rows]))
        functional.cross_entropy(logits, torch.tensor(targets[rows]).long()).backward()
        model.optimizer.step()
    return steps * size / (time.perf_counter() - start)


@torch.inference_mode()
def predict(model, texts):
    model.eval()
    return [model(model.encode(texts[i : i + 128])).softmax(1) for i in range(0, len(texts), 128)]
