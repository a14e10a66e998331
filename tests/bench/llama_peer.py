"""llama.cpp, generating with random weights of a Llama's architecture."""

import tempfile

import numpy as np

FORMATS = {16: "BF16", 8: "Q8_0", 4: "Q4_0"}


def write_model(path, config, bits):
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    width, inner = config.hidden_size, config.intermediate_size
    shared = config.num_key_value_heads * config.head_dim
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("no_vocab")
    random, kind = np.random.default_rng(0), gguf.GGMLQuantizationType[FORMATS[bits]]

    def matrix(name, *shape):
        values = random.standard_normal(shape, dtype=np.float32) * 0.02
        writer.add_tensor(f"{name}.weight", gguf.quants.quantize(values, kind), raw_dtype=kind)

    matrix("token_embd", config.vocab_size, width)  # With no `output`, the two are tied.
    writer.add_tensor("output_norm.weight", np.ones(width, np.float32))
    for layer in range(config.num_hidden_layers):
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", np.ones(width, np.float32))
        for name, *shape in [
            *[("attn_q", width, width), ("attn_k", shared, width), ("attn_v", shared, width)],
            *[("attn_output", width, width), ("ffn_gate", inner, width)],
            *[("ffn_up", inner, width), ("ffn_down", width, inner)],
        ]:
            matrix(f"blk.{layer}.{name}", *shape)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Generator:
    """Greedy decoding by llama.cpp's C functions, with its default settings but for the threads."""

    def __init__(self, llama, config, bits, threads):
        self._llama, self._words = llama, config.vocab_size
        llama._logger.set_verbose(False)
        llama.llama_backend_init()
        with tempfile.TemporaryDirectory() as folder:
            write_model(path := f"{folder}/model.gguf", config, bits)
            options = llama.llama_model_default_params()
            self._model = llama.llama_model_load_from_file(path.encode(), options)
        options = llama.llama_context_default_params()
        options.n_threads = options.n_threads_batch = threads
        self._context = llama.llama_init_from_model(self._model, options)

    def __call__(self, prompt, count):
        llama, tokens, fresh = self._llama, list(prompt), prompt
        llama.llama_memory_clear(llama.llama_get_memory(self._context), False)
        for _ in range(count):
            ids = (llama.llama_token * len(fresh))(*fresh)
            assert llama.llama_decode(self._context, llama.llama_batch_get_one(ids, len(ids))) == 0
            logits = llama.llama_get_logits_ith(self._context, -1)
            fresh = [int(np.ctypeslib.as_array(logits, (self._words,)).argmax())]
            tokens += fresh
        return tokens

    def __del__(self):
        self._llama.llama_free(self._context)
        self._llama.llama_model_free(self._model)
