"""What FAST's own processor does, with tokenizers and SciPy, as the reference for ours."""

import json

import numpy as np
import scipy.fft
import tokenizers

from actions.robots import wandering, windows


class OriginalFast:
    def __init__(self, bpe, scale, min_token):
        self.bpe, self.scale, self.min_token = bpe, scale, min_token

    @classmethod
    def open(cls, folder):
        config = json.loads((folder / "processor_config.json").read_text())
        return cls(tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")), config["scale"], config["min_token"])

    @classmethod
    def fit(cls, chunks, scale=10, vocab_size=1024):
        """Its first alphabet is the characters of the range, although it then merges bytes."""
        coefficients = rounded(chunks, scale)
        least, greatest = int(coefficients.min()), int(coefficients.max())
        bpe = tokenizers.Tokenizer(tokenizers.models.BPE())
        bpe.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        bpe.decoder = tokenizers.decoders.ByteLevel()
        fitted = cls(bpe, scale, least)
        alphabet = list(map(chr, range(greatest - least + 1)))
        settings = {"min_frequency": 2, "max_token_length": 10_000, "show_progress": False}
        trainer = tokenizers.trainers.BpeTrainer(vocab_size=vocab_size, initial_alphabet=alphabet, **settings)
        bpe.train_from_iterator(fitted.texts(chunks), trainer)
        return fitted

    def save(self, folder, **config):
        folder.mkdir(parents=True, exist_ok=True)
        self.bpe.save(str(folder / "tokenizer.json"))
        config = {"scale": self.scale, "min_token": self.min_token, "vocab_size": self.bpe.get_vocab_size(), **config}
        (folder / "processor_config.json").write_text(json.dumps(config))
        return folder

    def texts(self, chunks):
        codes = np.maximum(rounded(chunks, self.scale) - self.min_token, 0).astype(int)
        return ["".join(map(chr, own.ravel())) for own in codes]

    def encode(self, chunks):
        return [self.bpe.encode(text).ids for text in self.texts(chunks)]

    def decode(self, ids, n_dims):
        coefficients = np.array(list(map(ord, self.bpe.decode(ids)))) + self.min_token
        return scipy.fft.idct(coefficients.reshape(-1, n_dims) / self.scale, axis=0, norm="ortho")


def rounded(chunks, scale):
    return np.around(scipy.fft.dct(chunks, axis=1, norm="ortho") * scale)


def simulated_chunks(seed=0):
    return windows(wandering(seed), 10)[0]
