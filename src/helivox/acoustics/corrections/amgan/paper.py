"""The paper's form: a mask on the raw spectrum at 16 kHz, from two bidirectional LSTM layers."""

import numpy as np
from scipy import special

from helivox.acoustics.corrections.amgan.features import Array, paper_features
from helivox.acoustics.corrections.amgan.segmentation import LONGEST, SHORTEST, cuts
from helivox.acoustics.corrections.amgan.weights import Generator
from helivox.acoustics.stft import Spectra, Transform
from helivox.audio.samples import SPEECH_RATE, Filter, Samples, silence

TRANSFORM = Transform(SPEECH_RATE, 0.032, overlap=2)
"""MetricGAN+'s: 257 bins, every 16 ms."""
LSTM_LAYERS = 2
LEAK = 0.3


def mask(generator: Generator, spectra: Spectra) -> Array:
    hidden = paper_features(spectra)
    for layer in range(LSTM_LAYERS):
        backward = _lstm(generator, f"l{layer}_reverse", hidden[::-1])[::-1]
        hidden = np.concatenate([_lstm(generator, f"l{layer}", hidden), backward], axis=1)
    hidden = generator.dense("middle", hidden)
    return generator.mask(np.maximum(hidden, np.float32(LEAK) * hidden))


def _lstm(generator: Generator, name: str, inputs: Array) -> Array:
    parts = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
    into, back, *biases = (generator.layers[f"lstm.{part}_{name}"] for part in parts)
    outputs = np.zeros((len(inputs), len(back)), np.float32)
    state = cell = outputs[0]
    for frame, drive in enumerate(inputs @ into + biases[0] + biases[1]):
        gates = (drive + state @ back).reshape(4, -1)
        enter, stay, _, leave = special.expit(gates)
        cell = stay * cell + enter * np.tanh(gates[2])
        state = outputs[frame] = leave * np.tanh(cell)
    return outputs


class PaperCorrector(Filter):
    """At SPEECH_RATE. It needs a whole segment, so it is seconds behind."""

    def __init__(self, generator: Generator) -> None:
        self._generator, self._held = generator, silence(0)

    def push(self, samples: Samples) -> Samples:
        self._held, done = np.concatenate([self._held, samples]), [silence(0)]
        view = round((LONGEST + SHORTEST) * SPEECH_RATE)
        while len(self._held) >= view:
            segment, self._held = np.split(self._held, cuts(self._held[:view], SPEECH_RATE)[:1])
            done.append(self._correct(segment))
        return np.concatenate(done)

    def flush(self) -> Samples:
        rest, self._held = self._held, silence(0)
        segments = np.split(rest, cuts(rest, SPEECH_RATE)) if len(rest) else []
        return np.concatenate([silence(0), *map(self._correct, segments)])

    def _correct(self, samples: Samples) -> Samples:
        spectra = TRANSFORM.spectra(samples)
        return TRANSFORM.samples(spectra * mask(self._generator, spectra))[: len(samples)]
