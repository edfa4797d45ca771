"""Run by TRL's Python: saves an untrained Qwen3 of a few thousand weights, with a token for each byte."""

import sys

from tokenizers.pre_tokenizers import ByteLevel
from transformers import Qwen2Tokenizer, Qwen3Config, Qwen3ForCausalLM, set_seed
from trl.chat_template_utils import qwen3_chat_template

vocabulary = {byte: n for n, byte in enumerate(sorted(ByteLevel.alphabet()))}
tokenizer = Qwen2Tokenizer(vocab=vocabulary, merges=[], eos_token="<|im_end|>", chat_template=qwen3_chat_template)
sizes = {"hidden_size": 16, "intermediate_size": 16, "head_dim": 8, "vocab_size": len(tokenizer)}
counts = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
set_seed(0)
Qwen3ForCausalLM(Qwen3Config(**sizes, **counts, eos_token_id=tokenizer.eos_token_id)).save_pretrained(sys.argv[1])
tokenizer.save_pretrained(sys.argv[1])
