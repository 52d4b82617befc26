"""GPT-2's spelling of bytes as visible characters. It is for files; views show real text."""

_AS_THEMSELVES = [*range(33, 127), *range(161, 173), *range(174, 256)]
_RESPELLED = [byte for byte in range(256) if byte not in _AS_THEMSELVES]

GPT2_ORDER = _AS_THEMSELVES + _RESPELLED
"""The 256 bytes in the order of their ids in GPT-2."""

CHAR_OF_BYTE = {byte: chr(byte) for byte in _AS_THEMSELVES}
CHAR_OF_BYTE |= {byte: chr(code) for code, byte in enumerate(_RESPELLED, 256)}
BYTE_OF_CHAR = {char: byte for byte, char in CHAR_OF_BYTE.items()}


def spell(token: bytes) -> str:
    return token.decode("latin-1").translate(CHAR_OF_BYTE)


def unspell(text: str) -> bytes:
    try:
        return bytes(map(BYTE_OF_CHAR.__getitem__, text))
    except KeyError as error:
        raise ValueError(f"the token {text!r:.60} is not byte-level: {error} stands for no byte") from None
