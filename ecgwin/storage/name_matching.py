"""Name matching that ignores case, accents and word order."""

import re
import unicodedata

# Letters that have no Unicode decomposition into a base letter and an accent.
_TRANSLITERATION = str.maketrans(
    {"ı": "i", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "æ": "ae", "œ": "oe", "þ": "th"} | {"'": "", "’": ""}
)


def normalize_words(text: str) -> list[str]:
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    unaccented = "".join(letter for letter in decomposed if not unicodedata.category(letter).startswith("M"))
    return re.findall(r"[^\W_]+", unaccented.translate(_TRANSLITERATION))


def is_same_name(first: str, second: str) -> bool:
    """Return whether two names match. One may omit words, such as a middle name."""
    shorter, longer = sorted((set(normalize_words(first)), set(normalize_words(second))), key=len)
    return shorter <= longer
