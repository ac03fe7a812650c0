"""Convert a SmolLM2 model from Hugging Face to the GGUF file that llama.cpp serves.

llama.cpp's own converter needs PyTorch, which is too large to install for one test.

    python .ci/make_gguf.py MODEL OUTPUT
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from huggingface_hub import hf_hub_download

FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
Kind = gguf.GGMLQuantizationType


def add_shape(writer, config):
    for add, key in (
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ):
        add(config[key])
    writer.add_rope_dimension_count(head_width(config))


def add_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    by_number = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_number)
    for token in tokenizer["added_tokens"]:
        if token["special"]:
            kinds[token["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_number[number] for number in range(len(by_number))])
    writer.add_token_types(kinds)
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token["bos"] = False  # the chat template opens the text itself
    special.add_to_gguf(writer, quiet=True)


def add_weights(writer, folder, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with SafetensorsLocal(folder / "model.safetensors") as tensors:
        for name, tensor in tensors.items():
            stored = np.asarray(tensor.mmap_bytes())
            weights = gguf.dequantize(stored, Kind[tensor.dtype]).reshape(tensor.shape)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                weights = weights[rotary_order(len(weights), head_width(config))]
            kind = Kind.Q8_0 if weights.ndim > 1 else Kind.F32
            new_name = names.get_name(name, try_suffixes=[".weight"])
            writer.add_tensor(new_name, gguf.quantize(weights, kind), raw_dtype=kind)


def head_width(config):
    return config["hidden_size"] // config["num_attention_heads"]


def rotary_order(rows, width):
    """Hugging Face rotates a head's row i with row i + width / 2, and llama.cpp with row i + 1."""
    head, place = np.divmod(np.arange(rows), width)
    return head * width + place // 2 + place % 2 * (width // 2)


def main(model, output):
    (folder,) = {Path(hf_hub_download(model, name)).parent for name in FILES}
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
