"""Folding text, so that it compares whatever its case and accents."""

import unicodedata

_ACCENTS = (*range(0x300, 0x370), *range(0x591, 0x5BE), 0x5BF, 0x5C1, 0x5C2, *range(0x64B, 0x660), 0x670)
"""Those of Latin, Greek, Cyrillic, Hebrew and Arabic. The marks of Japanese or Hindi make other letters, and stay."""
_INVISIBLE = (0xAD, 0x640, 0x200C, 0x200D, 0xFE0F)
_LETTERS = dict(zip("øłđðħıæœþ", ["o", "l", "d", "d", "h", "i", "ae", "oe", "th"], strict=True))
_PLAIN = dict.fromkeys((*_ACCENTS, *_INVISIBLE), "") | {ord(old): new for old, new in _LETTERS.items()}


def fold(text: str) -> str:
    """Return text in lower case, without accents, and with ligatures and wide forms spelt out."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN))
