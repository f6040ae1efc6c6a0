"""A Parakeet with 300,000 weights, which has learnt two sentences of the bundled voice by heart."""

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import ParakeetForTDT, ParakeetTDTConfig

from helivox.audio.samples import levelled
from helivox.recognition.parakeet.features import log_mel
from helivox.recognition.parakeet.torch_engine import encode
from helivox_trainer.models.parakeet.loss import align
from tests.support import request

SENTENCES = {
    (0.0, 4.0): "I am leaving the bell and moving to the work site.",
    (4.1, 8.3): "The water is very cold, please send more hot water.",
}
_BANDS = 32


def make_tiny(folder):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    texts = [*SENTENCES.values(), "Over. Belle да"]
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(special_tokens=["<unk>"]))
    blank = tokenizer.get_vocab_size()
    encoder = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
    encoder |= {"num_attention_heads": 2, "num_mel_bins": _BANDS, "scale_input": False}
    encoder |= {"subsampling_conv_channels": 16, "initializer_range": 0.1}
    sizes = {"vocab_size": blank + 1, "blank_token_id": blank, "decoder_hidden_size": 64}
    torch.manual_seed(0)
    network = ParakeetForTDT(ParakeetTDTConfig(encoder_config=encoder, **sizes)).eval()
    for layer in network.encoder.layers:  # as training would leave them
        layer.conv.norm.running_mean.normal_(0, 0.1), layer.conv.norm.running_var.uniform_(0.5, 2)
    _train(network, tokenizer)
    network.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def _train(network, tokenizer):
    clips = [levelled(request("", *span).samples) for span in SENTENCES]
    features = [log_mel(clip, _BANDS) for clip in clips]
    optimiser, config = torch.optim.Adam(network.parameters(), 3e-3), network.config
    for _ in range(120):
        for frames, text in zip(encode(network, features), SENTENCES.values(), strict=True):
            tokens = tokenizer.encode(text).ids
            before = network.decoder(torch.tensor([[config.blank_token_id, *tokens]]))[0]
            loss = align(network.joint.head, frames, before, tokens, config.durations).loss
            loss.backward(retain_graph=True)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()
