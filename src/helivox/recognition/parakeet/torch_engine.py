"""Parakeet through PyTorch, in half precision on a GPU. All adapters share one network."""

import copy
import threading
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch.nn.utils.rnn import pad_sequence

from helivox.recognition.checkpoints import loading
from helivox.recognition.lora import Lora
from helivox.recognition.parakeet.checkpoint import Array, Checkpoint, checked_changes, is_adapted


def load_network(checkpoint: Checkpoint, device: str, dtype: str = "float32") -> Any:
    transformers.logging.disable_progress_bar()
    with loading(str(checkpoint.folder)):
        network = transformers.AutoModelForTDT.from_pretrained(checkpoint.folder, dtype=dtype)
        return network.to(device).eval()


def encode(network: Any, features: Sequence[Array]) -> list[Any]:
    """Each utterance's frames, without the batch's padding."""
    padded = pad_sequence([torch.from_numpy(one.T) for one in features], batch_first=True)
    mask = torch.arange(padded.shape[1]) < torch.tensor([[one.shape[1]] for one in features])
    found = network.get_audio_features(
        padded.to(network.device, network.dtype), mask.to(network.device)
    )
    lengths = found.attention_mask.sum(dim=1).tolist()
    return [one[:length] for one, length in zip(found.pooler_output, lengths, strict=True)]


class TorchEngine:
    workers = 2  # one decodes, which is mostly Python, while the other encodes
    max_batch = 32

    def __init__(self, model: str, threads: int | None = None) -> None:
        if threads:
            torch.set_num_threads(threads)
        self.checkpoint, on_gpu = Checkpoint.of(model), torch.cuda.is_available()
        # Its activations reach thousands, so bfloat16 is safer than float16.
        where = ("cuda", "bfloat16") if on_gpu else ("cpu", "float32")
        self._network = network = load_network(self.checkpoint, *where)
        self._decoder, self._joint = network.decoder.float(), network.joint.float()
        self.state_size: int = 2 * self._decoder.lstm.num_layers * self._decoder.lstm.hidden_size
        self.memory: Mapping[str, int] = {model: 0 if on_gpu else network.get_memory_footprint()}
        self._changes: dict[str, tuple[Any, Any]] = {}
        self._in_use, self._sizes = threading.local(), {}
        for name, module in network.named_modules():
            if is_adapted(name):
                self._sizes[name] = module.in_features, module.out_features
                module.register_forward_hook(partial(_adapt, self._in_use, name))

    def with_adapter(self, lora: Lora) -> Self:
        adapted, like = copy.copy(self), self._network.encoder_projector.weight
        adapted._changes = {
            name: (torch.from_numpy(down.T).to(like), torch.from_numpy(up.T).to(like))
            for name, (down, up) in checked_changes(lora, self._sizes).items()
        }
        return adapted

    def encode(self, features: Sequence[Array]) -> list[Array]:
        self._in_use.changes = self._changes
        with torch.inference_mode():
            return [one.float().cpu().numpy() for one in encode(self._network, features)]

    def predict(self, tokens: NDArray[np.int64], state: Array) -> tuple[Array, Array]:
        decoder, rows = self._decoder, len(tokens)
        with torch.inference_mode():
            before = self._tensor(state).view(rows, decoder.lstm.num_layers, 2, -1)
            outputs, cells = before.permute(2, 1, 0, 3).contiguous()
            embedded = decoder.embedding(self._tensor(tokens))[:, None]
            output, after = decoder.lstm(embedded, (outputs, cells))
            following = torch.stack(after).permute(2, 1, 0, 3).reshape(rows, -1)
            return decoder.decoder_projector(output[:, 0]).cpu().numpy(), following.cpu().numpy()

    def joint(self, summed: Array) -> Array:
        with torch.inference_mode():
            return np.asarray(self._joint.head(self._tensor(summed).relu()).cpu())

    def _tensor(self, array: NDArray[Any]) -> Any:
        return torch.from_numpy(array).to(self._network.device)


def _adapt(in_use: threading.local, name: str, _: Any, inputs: tuple[Any], output: Any) -> Any:
    """Add the change of the adapter that this thread runs."""
    change = in_use.changes.get(name)
    return output + inputs[0] @ change[0] @ change[1] if change else output
