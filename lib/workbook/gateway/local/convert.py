"""Turn SmolLM3's published weights into the 4-bit GGUF file that llama.cpp runs."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray


def convert(source: Path, target: Path) -> None:
    config = _read_json(source / "config.json")
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[gguf.MODEL_ARCH.SMOLLM3])
    _describe_model(writer, config)
    _describe_tokenizer(writer, config, _read_json(source / "tokenizer.json"))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    for name, tensor in _tensors(source):
        if ".q_proj." in name:
            tensor = _interleave(tensor, config["num_attention_heads"])
        elif ".k_proj." in name:
            tensor = _interleave(tensor, config["num_key_value_heads"])
        kind = _storage_type(name, tensor)
        new_name = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(str(new_name), gguf.quantize(tensor, kind), raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]
) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in vocabulary.items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(tokens[number] for number in range(config["vocab_size"])), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(source: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    for shard in sorted(source.glob("*.safetensors")):
        with gguf.utility.SafetensorsLocal(shard) as tensors:
            for name, tensor in tensors.items():
                # numpy has no bfloat16, which is the top half of a float32.
                halves = tensor.mmap_bytes().view(np.uint16).astype(np.uint32)
                yield name, (halves << 16).view(np.float32).reshape(tensor.shape)


def _interleave(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """llama.cpp rotates neighbouring rows of a head; the published weights pair its halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def _storage_type(name: str, tensor: NDArray[np.float32]) -> gguf.GGMLQuantizationType:
    if tensor.ndim == 1:
        return gguf.GGMLQuantizationType.F32
    if "embed_tokens" in name:
        return gguf.GGMLQuantizationType.Q8_0
    return gguf.GGMLQuantizationType.Q4_0
