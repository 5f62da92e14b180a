import gguf
import numpy as np
import pytest

from threadkeep.local.quantising import q4_k

KINDS = gguf.GGMLQuantizationType


def error(rows, stored, kind):
    return np.linalg.norm(gguf.dequantize(stored, kind) - rows)


@pytest.mark.parametrize("size", [0.01, 1, 50])
def test_the_gguf_package_reads_the_weights_back_more_exactly_than_its_own_four_bits(size):
    rows = size * np.random.default_rng(0).standard_t(5, (16, 512)).astype(np.float32)
    assert error(rows, q4_k(rows), KINDS.Q4_K) < error(rows, gguf.quantize(rows, KINDS.Q4_0), KINDS.Q4_0)


@pytest.mark.parametrize("row", [np.zeros(256), np.ones(256), -np.ones(256), np.linspace(1, 2, 256)])
def test_weights_that_are_all_alike_are_kept(row):
    rows = row[None].astype(np.float32)
    assert np.allclose(gguf.dequantize(q4_k(rows), KINDS.Q4_K), rows, atol=0.1)
