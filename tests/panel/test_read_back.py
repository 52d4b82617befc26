"""Export checks what it wrote."""

import pytest

import workbench as wb
from workbench.panel.read_back import check_reads_back
from workbench.support.messages import collecting_warnings

TEXT = wb.load_sample().preview(6000)


@pytest.mark.parametrize("scheme", ["byte", "char", "longest_match"])
def test_every_format_of_a_text_tokenizer_passes_the_check(scheme, tmp_path):
    settings = {"split": "cl100k", "special_tokens": ["<s>"], "normalizer": "nfkc+lowercase"}
    if scheme == "longest_match":
        settings = {}
    tokenizer = wb.make_trainer([TEXT], scheme, **settings).train(300).tokenizer()
    check_reads_back(tokenizer, tokenizer.save_pretrained(tmp_path / "ours"), TEXT)
    for format in tokenizer.export_formats:
        with collecting_warnings():
            path = tokenizer.export(tmp_path / format, format)
        check_reads_back(tokenizer, path, TEXT)


def test_the_check_refuses_another_tokenizers_file(tmp_path):
    text = wb.TextTrainer([TEXT]).train(270).tokenizer()
    bytes_only = wb.TextTrainer([TEXT], special_tokens=["<s>"]).tokenizer()
    quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=0)
    coarser = wb.Quantizer([[-2, 0, 2]], max_error=1, order=0)
    serializer = wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]])
    actions = wb.ActionTokenizer(quantizer, serializer)
    pairs = [
        (text, text.truncate(5)),
        (text, actions),
        (text, text.with_config(max_length=9)),
        (bytes_only, wb.TextTrainer([TEXT], normalizer="nfc", special_tokens=["<s>"]).tokenizer()),
        (bytes_only, bytes_only.with_config(bos="<s>", add_bos=True)),
        (actions, actions.truncate(0)),
        (actions, wb.ActionTokenizer(coarser, serializer)),
    ]
    for number, (tokenizer, other) in enumerate(pairs):
        with pytest.raises(ValueError, match="does not read back"):
            check_reads_back(tokenizer, other.save_pretrained(tmp_path / str(number)), TEXT)
