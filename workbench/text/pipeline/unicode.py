"""What stages need of Unicode: white space for kernels, and where tokenizers keeps to an older version.

`data` is uint8[bytes] or `bytes`, and places are offsets into it.
"""

from workbench.kernels.jit import helper, inlined, int64, uint64
from workbench.kernels.utf8 import INVALID, char_start, decode_at
from workbench.support.arrays import Array


@inlined
def look_up(table: Array, code: int) -> int:
    """Return a code point's entry in a uint8 table. It is 0 past the table's end, and for a stray byte."""
    if 0 <= code < len(table):
        return int64(table[uint64(code)])
    return 0


@helper
def decode_before(data: Array, low: int, end: int) -> tuple[int, int]:
    """Return the code point that ends at `end`, which is above `low`, and where it starts."""
    start = max(char_start(data, end), low)
    code, own_end = decode_at(data, start, end)
    if own_end != end:
        return int64(INVALID), end - 1
    return code, start


@helper
def _is_space(code: int) -> bool:
    """Tell whether a code point has Unicode's property White_Space."""
    if code < 0x1680:
        return 9 <= code <= 13 or code in (0x20, 0x85, 0xA0)
    return 0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)


@helper
def after_spaces(data: Array, at: int, stop: int) -> int:
    """Return the end of the white space that starts at `at`."""
    while at < stop:
        code, end = decode_at(data, at, stop)
        if not _is_space(code):
            break
        at = end
    return at


@helper
def before_spaces(data: Array, low: int, at: int) -> int:
    """Return the start of the white space that ends at `at`."""
    while at > low:
        code, start = decode_before(data, low, at)
        if not _is_space(code):
            break
        at = start
    return at


def _members(ranges: str) -> str:
    """Write ranges of hexadecimal code points as the inside of a pattern's class."""
    parts = []
    for span in ranges.split():
        parts.append("-".join(chr(int(code, 16)) for code in span.split("-")))
    return "".join(parts)


# tokenizers keeps to an old Unicode: version 9 to normalize, and version 8 for punctuation. Models were trained with
# that, so we follow it. These tables list what has changed since, up to Unicode 18.

NOT_NORMALIZED = _members("""
    558 58B-58C 5C8-5C9 7FD 897-89F 8CA-8D3 9FE C3C D3B-D3C EBA 1715 1ABF-1AF0 1DF6-1DFA 209D-209F 32FF A7F1-A7F4
    A82C AB69 105C9 105D2 105DA 105E4 10781-10785 10787-107B0 107B2-107BF 10D24-10D27 10D69-10D6D 10EAB-10EAC
    10ECB-10ECF 10EF0-10EFB 10EFD-10EFF 10F46-10F50 10F82-10F85 11070 1133B 11382-11385 1138B 1138E 11390-11391
    113B8 113BB 113C2 113C5 113C7-113C9 113CE-113D0 1145E 11839-1183A 11930 11935 11938 1193D-1193E 11943 119E0
    11A34 11A47 11A99 11D42 11D44-11D45 11D97 11F41-11F42 1611E-16129 1612F 16D63 16D67-16D6A 16FF0-16FF1
    1B123-1B126 1CCD6-1CCF9 1D127-1D128 1D250-1D252 1D25B-1D25C 1D25F 1D280-1D281 1D6A6 1DF95 1DFCD-1DFFF
    1E030-1E06D 1E08F 1E130-1E136 1E2AE 1E2EC-1E2EF 1E4EC-1E4EF 1E5EE-1E5EF 1E6E3 1E6E6 1E6EE-1E6EF 1E6F5 1F16C
    1FBF0-1FBF9
""")
"""The later characters that would be decomposed, composed or reordered."""

LATER_MARKS = _members("""
    5C8-5C9 7FD 897-89F 8CA-8D3 9FE AFA-AFF B53-B55 C04 C3C CF3 D00 D3B-D3C D81 EBA ECE 1715 180F 1ABF-1AF0 1CF7
    1DF6-1DFA A82C A8FF 10D24-10D27 10D69-10D6D 10EAB-10EAC 10ECB-10ECF 10EF0-10EFF 10F46-10F50 10F82-10F85 11070
    11073-11074 110C2 11145-11146 111C9 111CE-111CF 11241 1133B 113B8-113C0 113C2 113C5 113C7-113CA 113CC-113D0
    113D2 113E1-113E2 1145E 1182C-1183A 11930-11935 11937-11938 1193B-1193E 11940 11942-11943 119D1-119D7
    119DA-119E0 119E4 11A01-11A0A 11A33-11A39 11A3B-11A3E 11A47 11A51-11A5B 11A8A-11A99 11B60-11B67 11D31-11D36
    11D3A 11D3C-11D3D 11D3F-11D45 11D47 11D8A-11D8E 11D90-11D91 11D93-11D97 11DF0 11EF3-11EF6 11F00-11F01 11F03
    11F34-11F3A 11F3E-11F42 11F5A 13440 13447-13455 1611E-1612F 16F4F 16F7F-16F87 16FE4 16FF0-16FF1 1CF00-1CF2D
    1CF30-1CF46 1D127-1D128 1D250-1D252 1D25B-1D25C 1D25F 1D280-1D281 1E08F 1E130-1E136 1E2AE 1E2EC-1E2EF
    1E4EC-1E4EF 1E5EE-1E5EF 1E6E3 1E6E6 1E6EE-1E6EF 1E6F5
""")
"""The later marks, which are not stripped as accents."""

FORMER_MARKS = _members("1CF2-1CF3")
"""The characters that are marks no longer, and are stripped all the same."""

LATER_PUNCTUATION = _members("""
    61D 9FD A76 C77 C84 1B4E-1B4F 1B7D-1B7F 2E43-2E4F 2E52-2E5D 2E60-2E63 10D6E 10EAD 10ED0 10F55-10F59 10F86-10F89
    113D4-113D5 113D7-113D8 1144B-1144F 1145A-1145B 1145D 11660-1166C 116B9 1183B 11944-11946 119E2 11A3F-11A46
    11A9A-11A9C 11A9E-11AA2 11B00-11B09 11BE1 11C41-11C45 11C70-11C71 11EF7-11EF8 11F43-11F4F 11FFF 12FF1-12FF2
    16D6D-16D6F 16E97-16E9A 16FE2 1E5FF 1E95E-1E95F
""")
"""The later punctuation, which is not split off."""

FORMER_PUNCTUATION = _members("166D 111C9")
"""The characters that are punctuation no longer, and are split off all the same."""
