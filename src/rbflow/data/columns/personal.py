"""Whether a column of many values holds people's names, addresses or phone numbers."""

import re
from collections.abc import Sequence

PHONE_NAME = re.compile(
    r"(phone|\b(tel|tel[eé]fon\w*|mobile?|m[oó]vil|cell?ular|cell|handy\w*|gsm|fax|msisdn|contact"
    r"|whatsapp))"
    r"( ?(number|num|no|nr|home|work|\d+))*$"
)
_PERSON = (
    "(customer|client|patient|employee|passenger|owner|user|member|student|applicant|person|host"
    "|guest|buyer|holder|cardholder|reviewer|author|profile|contact|borrower|tenant|donor)"
)
_SURE_NAME = re.compile(
    rf"\b(first|last|full|given|family|middle|maiden|nick|sur|fore|vor|nach|[fl]|{_PERSON}) ?name$"
    r"|\b(pr[eé]nom|apellidos?|sobrenome|cognome|e ?mail( address)?|ip( address)?)$"
    r"|\b(addr(ess)?|adresse|anschrift|direcci[oó]n|endere[cç]o|indirizzo|street)( ?line)?( ?\d)?$"
    r"|姓名|氏名|住所|地址|фио|адрес"
)
_MAY_NAME = re.compile(rf"^(names?|nom|nombre|nome|naam|имя|名前|{_PERSON})$")
_THING_NAME = re.compile(
    r"title|titel|titre|t[ií]tulo|product|item|desc|subject|head|summary|text|review|comment|note"
    r"|message|job|position|company|brand|model|category|quer|tag|dish|movie|song|book"
)
_CONTACT = re.compile(
    r"(?i)([^@]{0,60}<)?[^@\s]+@[^@\s]+\.\w+>?|\+?(?:[ ().-]{0,3}\d){7,15}( ?(x|ext\.?) ?\d+)?"
    r"|([^,]{0,30}, )?\d+\w?,? (\S+ ){1,4}(st|street|ave|avenue|rd|road|lane|ln|dr|drive|blvd"
    r"|boulevard|way|ct|court|pl|place|terrace|close|square|highway|hwy|parkway)\b\S*(\s+\S+){0,7}"
    r"|\d+,? (rue|avenue|boulevard) .{3,80}|(calle|rua|via|avenida) .{3,60}\d.{0,40}"
    r"|.{3,40}(stra(ss|ß)e|str\.|weg|platz|gasse|straat|laan|gatan) \d+.{0,40}"
)
_PARTICLES = {"de", "van", "von", "der", "den", "da", "di", "del", "la", "le", "bin", "al", "dos"}


def is_personal(title: str, cells: Sequence[str], scattered: bool) -> bool:
    """By the column's `title` in lower-case words, and some of its distinct cells.

    Without a telling title, names must seldom repeat, since those of towns and firms do.
    """
    most, sizes = 0.7 * len(cells), [len(text.split()) for text in cells]
    if sum(len(text) < 200 and bool(_CONTACT.fullmatch(text)) for text in cells) > most:
        return scattered or not all(re.fullmatch(r"[\d.-]+", text) for text in cells)
    if (_SURE_NAME.search(title) or PHONE_NAME.search(title)) and sum(sizes) < 15 * len(cells):
        return not title.endswith("mail") or sum("@" in text for text in cells) > most
    names = sum(map(_is_name, cells))
    if _MAY_NAME.search(title):
        return names > most or (scattered and sum(sizes) < 2.5 * len(cells))
    return scattered and names > 0.9 * len(cells) and not _THING_NAME.search(title)


def _is_name(text: str) -> bool:
    words = [w for w in re.sub(r"\(.*\)|\".*\"", "", text).split() if w not in _PARTICLES]
    plain = all(
        word[0].isupper() and re.fullmatch(r"[^\W\d](?:[^\W\d]|[.,'\u2019-])*", word)
        for word in words
    )
    return plain and 2 <= len(words) <= 4 + ("," in text)
