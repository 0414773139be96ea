"""A question's text in the forms that a search compares. Banks store them, so a change here needs a new format."""

import re
import unicodedata
from hashlib import blake2b

from fairbank.bank.store.rows import Row, Version, plain
from fairbank.core import markup
from fairbank.core.spelling import name_key

EXCERPT_CHARACTERS = 140
_EMBEDDED = re.compile(r"data:[\w/+.-]*;base64,[\w+/=%\r\n]*")
_WITHIN_A_WORD = re.compile(r"</?(?:b|strong|i|em|u|s|strike|del|ins|mark|small|su[bp]|span|font|code|var)\b[^>]*>")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def wording(version: Version) -> Row:
    texts = [version.item_id, *map(readable, (version.stem, *version.option_texts.values()))]
    words = " ".join(search_words(" ".join(texts)))
    return {
        "version_id": version.id,
        "id_key": id_key(version.item_id),
        "stem_key": stem_key(version.stem),
        "words": words,
    }


def id_key(item_id: str) -> str:
    return name_key(_storable(item_id))


def stem_key(stem: str) -> str:
    """Short enough for an index, though a stem may hold pictures."""
    return blake2b(_storable(plain("stem", stem)).encode(), digest_size=8).hexdigest()


def search_words(text: str) -> list[str]:
    """Each once, without its case. The databases fold only ASCII alike, and a phone curls its apostrophes."""
    folded = unicodedata.normalize("NFKC", _storable(text)).casefold()
    return list(dict.fromkeys(folded.replace("i\u0307", "i").replace("’", "'").split()))


def readable(text: str) -> str:
    """What a candidate could read, without markup or pictures."""
    text = _EMBEDDED.sub("", text)
    if not markup.is_html(text):
        return text
    shown = str(markup.as_shown(text)).replace(markup.MISSING, " ")
    return markup.words(_WITHIN_A_WORD.sub("", shown))


def excerpt(stem: str) -> str:
    text = " ".join(readable(re.sub(r"(?i)<sup\b[^>]*>", r"^\g<0>", stem)).split())  # or 10⁹ would read 109
    if len(text) <= EXCERPT_CHARACTERS:
        return text
    return re.sub(r" \S{0,20}$", "", text[:EXCERPT_CHARACTERS]) + "…"


def place(item_id: str) -> bytes:
    """Puts Q2 before Q10. As bytes, it sorts alike whatever the database's language."""
    return re.sub(r"0*([0-9]+)", lambda run: f"{len(run[1]):03}{run[1]}", item_id.casefold()).encode()[:200]


def _storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)
