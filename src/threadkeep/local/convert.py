"""Converting a model from the hub, once, to the GGUF file that llama.cpp reads."""

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from threadkeep.local.download import HubFile, fetch, locate

Report = Callable[[str, float | None], None]

SMALL_HIDDEN_SIZE = 1024
"""Below this a model loses too much at four bits a weight, and keeps eight."""
ROWS_AT_ONCE = 128

_PRE_TOKENIZERS = {("llama", 49152): "smollm", ("granite", 49159): "refact"}
"""The models that can be converted, by architecture and vocabulary size: SmolLM2 and Granite 3.3."""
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
    work = target.with_suffix(".download")
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        report("Preparing the model", None)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                work.mkdir(exist_ok=True)
                _convert(name, work, report).replace(target)
    shutil.rmtree(work, ignore_errors=True)
    return target


def _convert(repo: str, work: Path, report: Report) -> Path:
    import gguf

    def read(name: str) -> Any:
        return json.loads(fetch(locate(repo, name, work)).read_bytes())

    config, chat = read("config.json"), read("tokenizer_config.json")
    pre_tokenizer = _PRE_TOKENIZERS.get((config.get("model_type"), config.get("vocab_size")))
    if not pre_tokenizer or "chat_template" not in chat:
        raise ValueError("only Granite 3.3 and SmolLM2 Instruct models are converted; for any other, give a GGUF file")
    writer = gguf.GGUFWriter(converted := work / "converted", config["model_type"])
    _describe(writer, config)
    _add_tokenizer(writer, config, read("tokenizer.json"), pre_tokenizer, chat["chat_template"])
    sharded = config["model_type"] == "granite"
    names = set(read("model.safetensors.index.json")["weight_map"].values()) if sharded else {"model.safetensors"}
    shards = [locate(repo, name, work) for name in sorted(names)]
    for stale in set(work.iterdir()) - {shard.path for shard in shards}:
        stale.unlink()
    _check_room(work, shards, config)
    _download(repo, shards, report)
    try:
        _write(writer, [shard.path for shard in shards], config, report)
    finally:
        writer.close()
    return converted


def _check_room(folder: Path, shards: list[HubFile], config: dict[str, Any]) -> None:
    converted = sum(shard.size for shard in shards) * (0.32 if config["hidden_size"] >= SMALL_HIDDEN_SIZE else 0.55)
    needed, free = converted + sum(shard.size - shard.fetched for shard in shards), shutil.disk_usage(folder).free
    if needed > free:
        raise OSError(
            f"it needs {needed / 1e9:.1f} GB in {folder.parent} while it is converted, and {free / 1e9:.1f} GB is free;"
            " make room, or set THREADKEEP_CACHE_DIR"
        )


def _download(repo: str, shards: list[HubFile], report: Report) -> None:
    total = sum(shard.size for shard in shards)

    def show() -> None:
        report(f"Downloading {repo} ({total / 1e9:.1f} GB, once)", sum(shard.fetched for shard in shards) / total)

    for shard in shards:
        if shard.fetched < shard.size:
            show()
        fetch(shard, show)


def _write(writer: Any, shards: list[Path], config: dict[str, Any], report: Report) -> None:
    """Only one tensor is in memory at a time, so the file's table of them is written first."""
    import gguf
    import ml_dtypes  # noqa: F401  Teaches numpy the bfloat16 that the weights are stored in.
    import numpy as np
    from safetensors import safe_open

    from threadkeep.local.quantising import q4_k

    kinds, tensors = gguf.GGMLQuantizationType, []
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    for shard in shards:
        with safe_open(shard, "numpy") as weights:
            shapes = {name: weights.get_slice(name).get_shape() for name in weights.keys()}  # noqa: SIM118
        for name, shape in shapes.items():
            layer, part = re.findall(r"^(?:model\.layers\.(\d+)\.)?(.+)\.weight$", name)[0]
            coarse = layer and config["hidden_size"] >= SMALL_HIDDEN_SIZE
            kind = kinds.F32 if len(shape) == 1 else kinds.Q4_K if coarse else kinds.Q8_0
            size = int(np.prod(gguf.quant_shape_to_byte_shape(shape, kind)))
            prefix = f"blk.{layer}." if layer else ""
            writer.add_tensor_info(f"{prefix}{_TENSORS[part]}.weight", shape, np.dtype(np.float32), size, kind)
            tensors.append((shard, name, kind, heads.get(_TENSORS[part])))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for done, (shard, name, kind, rotated) in enumerate(tensors):
        report("Converting the model (once)", done / len(tensors))
        with safe_open(shard, "numpy") as weights:  # Kept open, all that had been read of it would stay in memory.
            data = np.atleast_2d(weights.get_tensor(name))
        if rotated:  # llama.cpp rotates neighbouring pairs where the original rotates halves.
            data = data.reshape(rotated, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        pieces = (data[row : row + ROWS_AT_ONCE].astype(np.float32) for row in range(0, len(data), ROWS_AT_ONCE))
        stored = [q4_k(piece) if kind == kinds.Q4_K else gguf.quantize(piece, kind) for piece in pieces]
        writer.write_tensor_data(np.concatenate(stored))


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
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(
    writer: Any, config: dict[str, Any], tokenizer: dict[str, Any], pre_tokenizer: str, template: str
) -> None:
    from gguf import TokenType

    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    vocabulary = tokenizer["model"]["vocab"] | special
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if token in special else TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)
