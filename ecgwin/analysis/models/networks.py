"""Load and run the model's ONNX networks."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock, Thread

import onnxruntime

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError

BUNDLED_DIRECTORY = Path(__file__).parent / "weights"
NETWORK_NAMES = ("trunk", "beats", "offline", "conduction", "waves")


def get_weights_directory() -> Path:
    """Return the directory in `ECGWIN_READER`, or that of the bundled weights."""
    return Path(os.environ.get("ECGWIN_READER") or BUNDLED_DIRECTORY)


class Network:
    """One network, on the calling thread. Several threads may call it at once."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise EcgError(f"the network file {path} is missing; ECGWIN_READER must name weights of this release")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # Otherwise onnxruntime caches a memory plan for every input length.
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        self._inputs = [item.name for item in self._session.get_inputs()]

    def __call__(self, *inputs: FloatArray | IntArray) -> list[FloatArray]:
        outputs: list[FloatArray] = self._session.run(None, dict(zip(self._inputs, inputs, strict=True)))
        return outputs


def load_network(name: str, directory: Path | None = None) -> Network:
    with _load_locks[name]:
        return _load_cached((directory or get_weights_directory()) / f"{name}.onnx")


_load_cached = cache(Network)
_load_locks = {name: Lock() for name in NETWORK_NAMES}


def preload_networks() -> None:
    """Load the networks on another thread. onnxruntime releases the GIL, so this overlaps the caller's imports."""

    def load_all() -> None:
        # The first use raises the same error on the caller's thread.
        with suppress(Exception):
            for name in NETWORK_NAMES:
                load_network(name)

    Thread(target=load_all, name="network loader").start()


def get_model_name() -> str:
    """Return the model's name, which includes a digest of its weights."""
    return _compute_model_name(get_weights_directory())


@cache
def _compute_model_name(directory: Path) -> str:
    digest = hashlib.sha256(b"".join((directory / f"{name}.onnx").read_bytes() for name in NETWORK_NAMES))
    return f"reader {digest.hexdigest()[:8]}"
