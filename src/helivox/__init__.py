"""Clear audio and transcripts from helium speech."""

import os
import sys

# These libraries read their settings as they load, which may be at any import below this one.

# ONNX Runtime and the Hugging Face client report to their makers by default.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# On CUDA, transformers would fetch kernels as it loads a model, and fail with no network.
os.environ["USE_HUB_KERNELS"] = "NO"
# Without a cache, the kernel maps and zeroes CTranslate2's buffers anew for every attention layer.
os.environ.setdefault("CT2_CPU_ALLOCATOR_CACHE_MB", "512")
# Our children exec at once, and gRPC's preparations for a fork only print noise.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
# NumPy's matrices here are small, and idle BLAS threads spin on the cores that Whisper needs.
if os.environ.setdefault("OPENBLAS_NUM_THREADS", "1") == "1" and "numpy" in sys.modules:
    from threadpoolctl import ThreadpoolController

    ThreadpoolController().select(internal_api="openblas").limit(limits=1)
