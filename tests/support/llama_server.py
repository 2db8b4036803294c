"""Real llama.cpp and Ollama servers with a tiny chat model."""

import hashlib
import json
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np

from tests.support.servers import free_port, installed, running

BUILD = "9222"
OLLAMA = "0.24.0"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "key-for-tests"


@contextmanager
def llama_server(scratch):
    """Yields the base URL."""
    home = installed(f"llama.cpp-{BUILD}", partial(_install, f"llama.cpp={BUILD}=cpu*"))
    model = installed("smollm2-135m-instruct", _convert) / "model.gguf"
    port = free_port()
    command = [
        *(home / "bin/llama-server", "--model", model, "--api-key", KEY, "--offline"),
        *("--host", "127.0.0.1", "--port", str(port)),
        *("--ctx-size", "2048", "--parallel", "2", "--threads", "1"),
    ]
    with running(command, f"http://127.0.0.1:{port}/health", scratch / "server.log"):
        yield f"http://127.0.0.1:{port}/v1"


@contextmanager
def ollama_server(scratch, context_length):
    """Yields the base URL. The model's name is `tiny`."""
    home = installed(f"ollama-{OLLAMA}", partial(_install, f"ollama={OLLAMA}=cpu*"))
    weights = (installed("smollm2-135m-instruct", _convert) / "model.gguf").read_bytes()
    url, digest = f"http://127.0.0.1:{free_port()}", f"sha256:{hashlib.sha256(weights).hexdigest()}"
    settings = {"OLLAMA_HOST": url, "OLLAMA_CONTEXT_LENGTH": str(context_length), "OLLAMA_NO_CLOUD": "1"}
    with running([home / "bin/ollama", "serve"], url, scratch / "server.log", {"HOME": scratch, **settings}):
        httpx.post(f"{url}/api/blobs/{digest}", content=weights, timeout=300).raise_for_status()
        model = {"model": "tiny", "files": {"model.gguf": digest}, "parameters": {"num_thread": 1}}
        httpx.post(f"{url}/api/create", json=model | {"stream": False}, timeout=300).raise_for_status()
        yield f"{url}/v1"


def _install(package, home):
    subprocess.run(["micromamba", "create", "-qy", "-p", home, "-c", "conda-forge", package], check=True)


def _convert(folder):
    """Write the publisher's weights as GGUF. llama.cpp's own converter would need PyTorch."""
    import gguf
    import safetensors
    from huggingface_hub import hf_hub_download

    def download(name):
        return Path(hf_hub_download(MODEL, name)).read_bytes()

    config = json.loads(download("config.json"))
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    folder.mkdir()
    out = gguf.GGUFWriter(folder / "model.gguf", "llama")
    out.add_block_count(layers)
    out.add_head_count(heads)
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])

    tokenizer = json.loads(download("tokenizer.json"))
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    out.add_token_merges(tokenizer["model"]["merges"])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(json.loads(download("tokenizer_config.json"))["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    half_head = config["hidden_size"] // heads // 2
    for name, tensor in safetensors.deserialize(download("model.safetensors")):
        # A bfloat16 is the upper half of a float32.
        weights = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates adjacent rows of a head, where transformers rotates its two halves.
            weights = weights.reshape(-1, 2, half_head, tensor["shape"][1]).swapaxes(1, 2)
        weights = weights.reshape(tensor["shape"])
        name = names.get_name(name, try_suffixes=(".weight",))
        out.add_tensor(name, weights.astype(np.float16) if weights.ndim == 2 else weights)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
