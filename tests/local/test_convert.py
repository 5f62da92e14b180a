"""The first start, against a hub on loopback that serves a Granite of a few kilobytes."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import ml_dtypes
import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save

from threadkeep.local.convert import gguf_file

REPO = "ibm-granite/tiny"
CONFIG = {
    **{"model_type": "granite", "vocab_size": 49159, "max_position_embeddings": 64, "hidden_size": 64},
    **{"num_hidden_layers": 1, "intermediate_size": 64, "num_attention_heads": 2, "num_key_value_heads": 2},
    **{"rope_theta": 1e4, "rms_norm_eps": 1e-5, "bos_token_id": 0, "eos_token_id": 0, "logits_scaling": 8.0},
    **{"attention_multiplier": 0.5, "embedding_multiplier": 12.0, "residual_multiplier": 0.25},
}
WEIGHTS = np.random.default_rng(0).normal(size=(300, 64)).astype(ml_dtypes.bfloat16)
TOKENIZER = {"model": {"vocab": {"a": 0, "b": 1}, "merges": ["a b"]}, "added_tokens": [{"content": "<|c|>", "id": 2}]}
FILES = {
    "config.json": json.dumps(CONFIG).encode(),
    "tokenizer.json": json.dumps(TOKENIZER).encode(),
    "tokenizer_config.json": b'{"chat_template": "t"}',
    "model.safetensors.index.json": b'{"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}',
    "1.safetensors": save({"model.norm.weight": WEIGHTS[0]}),
    "2.safetensors": save({"model.embed_tokens.weight": WEIGHTS}),
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name, start = self.path.rpartition("/")[2], int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(206 if start else 200)
        self.send_header("ETag", hashlib.sha256(FILES[name]).hexdigest())
        self.send_header("Content-Length", str(len(FILES[name]) - start))
        self.end_headers()
        return name, start

    def do_GET(self):
        name, start = self.do_HEAD()
        self.server.sent += [(name, start)] * name.endswith(".safetensors")
        self.wfile.write(FILES[name][start:])

    def log_message(self, *_):
        pass


@pytest.fixture
def sent(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.sent = []
        threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{hub.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address)
        monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 10_000)
        yield hub.sent
        hub.shutdown()


def cut(folder, during):
    def report(step, fraction):
        if step.startswith(during) and fraction > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gguf_file(REPO, folder, report)
    assert not list(folder.rglob("*.gguf"))


def kept(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size]


def test_it_says_what_it_fetches_and_leaves_only_the_converted_file(sent, tmp_path):
    steps = []
    file = gguf_file(REPO, tmp_path, lambda step, fraction: steps.append((step, fraction, len(sent))))
    assert (f"Downloading {REPO} (0.0 GB, once)", 0, 0) in steps
    assert kept(tmp_path) == [file]
    model = gguf.GGUFReader(file)
    assert model.fields["granite.residual_scale"].contents() == 0.25
    assert model.fields["tokenizer.ggml.tokens"].contents() == ["a", "b", "<|c|>"]
    norm, embedding = (gguf.dequantize(each.data, each.tensor_type) for each in model.tensors)
    assert np.array_equal(norm, WEIGHTS[0].astype(float))
    assert np.allclose(embedding, WEIGHTS.astype(float), atol=0.02)


@pytest.mark.parametrize(("during", "again"), [("Downloading", [("2.safetensors", 20_000)]), ("Converting", [])])
def test_after_a_cut_nothing_is_fetched_twice(sent, tmp_path, during, again):
    cut(tmp_path, during)
    sent.clear()
    file = gguf_file(REPO, tmp_path, lambda *_: None)
    assert sent == again
    assert kept(tmp_path) == [file]


def test_a_damaged_part_is_named_and_fetched_anew(sent, tmp_path):
    cut(tmp_path, "Downloading")
    max(kept(tmp_path), key=lambda path: path.stat().st_size).write_bytes(b"noise")
    with pytest.raises(OSError, match="damaged"):
        gguf_file(REPO, tmp_path, lambda *_: None)
    assert gguf_file(REPO, tmp_path, lambda *_: None).exists()


def test_a_disk_without_room_is_refused_before_the_download(sent, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=len(FILES["2.safetensors"])))
    with pytest.raises(OSError, match="make room, or set THREADKEEP_CACHE_DIR"):
        gguf_file(REPO, tmp_path, lambda *_: None)
    assert not sent
