"""The hardware that a recogniser can use."""

import ctranslate2


def has_gpu() -> bool:
    if not ctranslate2.get_cuda_device_count():  # which spares most machines the import of torch
        return False
    import torch

    return bool(torch.cuda.is_available())
