"""Train the head that tells Parakeet's languages from others and from noise.

    train_language_head.py CORPUS FOLDER [CLIPS]

FOLDER keeps the encoder's frames for each clip, so that a second run goes on from the first. The
corpus has only English and Mandarin, so espeak-ng reads numbers in other languages of both kinds.
"""

import subprocess
import sys
from copy import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from helivox.audio.samples import SPEECH_RATE, Samples, levelled
from helivox.manifest import Row, read_manifest
from helivox.recognition.checkpoints import PARAKEET
from helivox.recognition.parakeet.features import FRAME
from helivox.recognition.parakeet.identification import FOREIGN, HEAD, NOISE, OWN
from helivox.recognition.parakeet.model import Parakeet
from helivox.recognition.parakeet.onnx_engine import OnnxEngine
from helivox.recognition.starters import starter_for
from helivox_trainer.data.air_examples import AirCorpus, Example

VOICES = {
    "european": (OWN, ("en", "de", "fr", "es", "pt", "it", "nl", "pl", "ru", "sv", "el", "hr")),
    "other": (FOREIGN, ("cmn", "yue", "ko", "vi", "id", "ms", "hi", "ta", "ar", "fa", "tr")),
}
SHARES = {"en": 0.31, "zh": 0.31, "both": 0.12, "noise": 0.14, "european": 0.06, "other": 0.06}
WORDS, HARD, STOCK = 0.4, 0.6, 0.3
"""The shares that are a word or two, that come over a working line, and that have no adapter."""
LONGEST = {"en": 45, "zh": 13}
WIDTH, STEPS, CLIPS_A_STEP = 64, 800, 32


class Clips:
    def __init__(self, corpus: Path, folder: Path) -> None:
        rows = {n: read_manifest(corpus / "train" / f"{n}.csv") for n in ("en", "zh", "nonspeech")}
        self._rows, self._folder, self._corpus = rows, folder, AirCorpus(rows["nonspeech"])

    def make(self, seed: int) -> tuple[Samples, np.ndarray]:
        """Corrected audio, and the class of each sample."""
        random = np.random.default_rng(seed)
        kind = str(random.choice(list(SHARES), p=list(SHARES.values())))
        names = random.permutation(["en", "zh"]) if kind == "both" else [kind]
        rows = [self._row(name, kind != "both", random) for name in names]
        margins = tuple(random.uniform(0.05, 0.4, 2))
        example = Example((), seed, random.uniform(0.88, 1.14), margins, kind != "noise")
        parts = [self._corpus.clean(replace(example, rows=(row,))) for row, _ in rows]
        clean = np.concatenate([levelled(part) for part in parts])
        heard = self._corpus.heard(replace(example, hard=random.random() < HARD), clean)
        labels = np.repeat([label for _, label in rows], list(map(len, parts)))
        return heard, labels

    def _row(self, kind: str, may_be_word: bool, random: np.random.Generator) -> tuple[Row, int]:
        if kind in VOICES:
            (label, voices), path = VOICES[kind], self._folder / f"{random.integers(2**62)}.wav"
            voice = f"{random.choice(voices)}+{random.choice(['m1', 'm3', 'm7', 'f2', 'f4'])}"
            command = ["espeak-ng", "-v", voice, "-w", path, str(random.integers(1_000, 99_999))]
            subprocess.run(command, check=True)
            return Row(0, path, "number"), label
        language = "zh" if kind == "zh" else "en"
        is_word = may_be_word and random.random() < WORDS
        short = (row for row in self._rows[language] if len(row.text) <= LONGEST[language])
        rows = [row for row in short if (row.kind != "sentence") == is_word]
        return rows[random.integers(len(rows))], {"en": OWN, "zh": FOREIGN, "noise": NOISE}[kind]


def encode(corpus: Path, folder: Path, count: int) -> None:
    engine, clips = OnnxEngine(PARAKEET), Clips(corpus, folder)
    stock, starter = (Parakeet(PARAKEET, engine, lora) for lora in (None, starter_for(PARAKEET)))
    for seed in (seed for seed in range(count) if not (folder / f"{seed}.npz").exists()):
        samples, labels = clips.make(seed)
        (frames,) = (stock if seed % 10 < 10 * STOCK else starter).encode([samples])
        places = (np.arange(len(frames)) * FRAME * SPEECH_RATE).astype(int)
        np.savez(folder / f"{seed}.npz", frames=frames, labels=labels.take(places, mode="clip"))


def train(clips: list[tuple[torch.Tensor, torch.Tensor]]) -> torch.nn.Module:
    """On each frame, and on the mean of each part's logits, which is what serving goes by."""
    torch.manual_seed(0)
    width, entropy = clips[0][0].shape[1], torch.nn.functional.cross_entropy
    head = torch.nn.Sequential(
        torch.nn.Linear(width, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, 3)
    )
    spread, centre = torch.std_mean(torch.cat([frames for frames, _ in clips]), dim=0)
    optimiser = torch.optim.AdamW(head.parameters(), 3e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=STEPS)
    for _ in range(STEPS):
        batch = [clips[index] for index in torch.randint(len(clips), (CLIPS_A_STEP,))]
        frames, labels = map(torch.cat, zip(*batch, strict=True))
        owners = torch.cat([own + 3 * number for number, (_, own) in enumerate(batch)])
        parts, places, sizes = owners.unique(return_inverse=True, return_counts=True)
        logits = head(torch.nn.functional.dropout((frames - centre) / spread, 0.2))
        means = torch.zeros(len(parts), 3).index_add(0, places, logits) / sizes[:, None]
        (entropy(logits, labels) + entropy(means, parts % 3)).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    head[0].weight.data /= spread
    head[0].bias.data -= head[0].weight.data @ centre
    return head


def read(path: Path) -> tuple[torch.Tensor, torch.Tensor]:
    with np.load(path) as clip:
        return torch.tensor(clip["frames"]), torch.tensor(clip["labels"])


def main(corpus: str, folder: str, count: str = "1400") -> None:
    Path(folder).mkdir(exist_ok=True)
    encode(Path(corpus), Path(folder), int(count))
    head = train([read(Path(folder, f"{seed}.npz")) for seed in range(int(count))])
    save_file(head.state_dict(), HEAD)


if __name__ == "__main__":
    main(*sys.argv[1:])
