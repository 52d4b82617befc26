"""What happens to a text before and after its pieces are merged. Start at `pipeline.py`.

The stages are those of `tokenizer.json`: `added_tokens`, `normalizers`, `pre_tokenizers`, `templates` and `decoders`.
"""
