"""Fetching a model from the hub, and converting it once to the GGUF file that llama.cpp reads."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

Report = Callable[[str, float | None], None]

SMALL_HIDDEN_SIZE = 1024
"""Below this a model loses too much at four bits a weight, and keeps eight."""

_TENSORS = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def gguf_file(name: str, cache_dir: Path, report: Report) -> Path:
    """The GGUF file for a path or a hub id. It appears in the cache only when whole, so an interruption is harmless."""
    from filelock import FileLock

    if name.lower().endswith(".gguf"):
        if not (path := Path(name).expanduser()).is_file():
            raise FileNotFoundError(f"there is no file {path}")
        return path
    target = cache_dir / "models" / f"{re.sub(r'[^A-Za-z0-9._-]', '--', name)}.gguf"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        report("Preparing the model", None)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                _convert(name, target.with_suffix(".part"), report)
                target.with_suffix(".part").replace(target)
    return target


def _download(repo: str, file: str, report: Report) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    class Reporting(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            self.done = options.get("initial") or 0
            super().__init__(*args, **{**options, "disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.done += n or 0
            if self.total and self.total > 1e7:
                report(f"Downloading the model ({self.total / 1e9:.1f} GB, once)", min(1, self.done / self.total))

    return Path(hf_hub_download(repo, file, tqdm_class=Reporting))


def _convert(repo: str, target: Path, report: Report) -> None:
    import gguf
    import ml_dtypes  # noqa: F401  Teaches numpy the bfloat16 that the weights are stored in.
    import numpy as np
    from safetensors import safe_open

    config, tokenizer, chat = (
        json.loads(_download(repo, f"{file}.json", report).read_bytes())
        for file in ("config", "tokenizer", "tokenizer_config")
    )
    if config.get("model_type") != "llama" or config.get("vocab_size") != 49152 or "chat_template" not in chat:
        raise ValueError("only SmolLM2-Instruct models are converted; for any other, give a GGUF file")
    writer = gguf.GGUFWriter(target, "llama")
    _describe(writer, config)
    _add_tokenizer(writer, config, tokenizer, chat["chat_template"])

    kinds = gguf.GGMLQuantizationType
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    with safe_open(_download(repo, "model.safetensors", report), "numpy") as weights:
        names = list(weights.keys())
        for done, name in enumerate(names):
            report("Converting the model (once)", done / len(names))
            layer, part = re.findall(r"^(?:model\.layers\.(\d+)\.)?(.+)\.weight$", name)[0]
            part, data = _TENSORS[part], weights.get_tensor(name).astype(np.float32)
            if part in heads:  # llama.cpp rotates neighbouring pairs where the original rotates halves.
                data = data.reshape(heads[part], 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
            coarse = layer and config["hidden_size"] >= SMALL_HIDDEN_SIZE
            kind = kinds.F32 if data.ndim == 1 else kinds.Q4_0 if coarse else kinds.Q8_0
            full_name = f"blk.{layer}.{part}.weight" if layer else f"{part}.weight"
            writer.add_tensor(full_name, gguf.quantize(data, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe(writer: Any, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: Any, config: dict[str, Any], tokenizer: dict[str, Any], template: str) -> None:
    from gguf import TokenType

    vocabulary, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if token in special else TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)
