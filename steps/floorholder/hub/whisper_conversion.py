"""Whisper from transformers' safetensors to CTranslate2's format, without torch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from tokenizers import Tokenizer

from floorholder.common.arrays import Floats
from floorholder.hub.whisper_validation import fetch_stock_tokenizer, select_alignment_heads

_DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def convert_whisper(source: Path, weights: list[Path], target: Path) -> None:
    """Write a model with 8-bit weights into the directory `target`."""
    config = json.loads((source / "config.json").read_bytes())
    if config.get("model_type") != "whisper":
        raise ValueError(f"its model_type is {config.get('model_type')!r}")
    if (source / "generation_config.json").is_file():
        config |= json.loads((source / "generation_config.json").read_bytes())
    tokenizer = source / "tokenizer.json"
    if not tokenizer.is_file():
        tokenizer = fetch_stock_tokenizer(config["vocab_size"])
    shutil.copyfile(tokenizer, target / "tokenizer.json")
    features = {"feature_size": config["num_mel_bins"]}
    (target / "preprocessor_config.json").write_text(json.dumps(features))

    layers, heads = config["decoder_layers"], config["decoder_attention_heads"]
    spec = WhisperSpec(config["encoder_layers"], config["encoder_attention_heads"], layers, heads)
    tensors = {name: array for file in weights for name, array in _read_tensors(file).items()}
    _fill_spec(spec, tensors)
    ids = Tokenizer.from_file(str(tokenizer)).get_vocab()
    tokens = sorted(ids, key=ids.__getitem__)[: config["vocab_size"]]
    tokens += [f"<|{step / 50:.2f}|>" for step in range(config["vocab_size"] - len(tokens))]
    spec.register_vocabulary(tokens)
    spec.config.suppress_ids = config.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = config.get("begin_suppress_tokens") or []
    spec.config.lang_ids = list(range(ids["<|startoftranscript|>"] + 1, ids["<|translate|>"]))
    listed_heads = config.get("alignment_heads")
    spec.config.alignment_heads = select_alignment_heads(listed_heads, layers, heads)
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))


def _read_tensors(path: Path) -> dict[str, Floats]:
    """A safetensors file is the length of a JSON header, the header, and the arrays."""
    content = np.asarray(np.memmap(path, np.uint8, "c"))  # quantizing writes into it
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    tensors = {}
    for name, entry in json.loads(content[8:start].tobytes()).items():
        if name != "__metadata__":
            first, stop = entry["data_offsets"]
            array = content[start + first : start + stop].view(_DTYPES[entry["dtype"]])
            if entry["dtype"] == "BF16":  # the upper half of a float32
                array = (array.astype(np.uint32) << 16).view(np.float32)
            tensors[name.removeprefix("model.")] = array.reshape(entry["shape"])
    return tensors


def _fill_spec(spec: Any, tensors: dict[str, Floats]) -> None:
    def set_linear(part: Any, *names: str) -> None:
        """Fuse the projections of one input. Key projections have no bias."""
        weights = [tensors[f"{name}.weight"] for name in names]
        zeros = np.zeros(len(weights[0]), weights[0].dtype)
        part.weight = np.concatenate(weights) if names[1:] else weights[0]
        part.bias = np.concatenate([tensors.get(f"{name}.bias", zeros) for name in names])

    def set_norm(part: Any, name: str) -> None:
        part.gamma, part.beta = tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def set_attention(part: Any, name: str, *groups: str) -> None:
        for layer, group in zip(part.linear, (*groups, "out"), strict=True):
            set_linear(layer, *(f"{name}.{kind}_proj" for kind in group.split()))
        set_norm(part.layer_norm, f"{name}_layer_norm")

    for side, stack in ("encoder", spec.encoder), ("decoder", spec.decoder):
        stack.position_encodings.encodings = tensors[f"{side}.embed_positions.weight"]
        set_norm(stack.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            name = f"{side}.layers.{number}"
            set_attention(layer.self_attention, f"{name}.self_attn", "q k v")
            if side == "decoder":
                set_attention(layer.attention, f"{name}.encoder_attn", "q", "k v")
            set_linear(layer.ffn.linear_0, f"{name}.fc1")
            set_linear(layer.ffn.linear_1, f"{name}.fc2")
            set_norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
    set_linear(spec.encoder.conv1, "encoder.conv1")
    set_linear(spec.encoder.conv2, "encoder.conv2")
    embeddings = tensors.get("decoder.embed_tokens.weight", tensors.get("proj_out.weight"))
    spec.decoder.embeddings.weight = embeddings
    spec.decoder.projection.weight = tensors.get("proj_out.weight", embeddings)
