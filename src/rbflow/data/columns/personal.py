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
_CONTACT = re.compile(
    r"(?i)([^@]{0,60}<)?[^@\s]+@[^@\s]+\.\w+>?|\+?(?:[ ().-]{0,3}\d){7,15}( ?(x|ext\.?) ?\d+)?"
    r"|([^,]{0,30}, )?\d+\w?,? (\S+ ){1,4}(st|street|ave|avenue|rd|road|lane|ln|dr|drive|blvd"
    r"|boulevard|way|ct|court|pl|place|terrace|close|square|highway|hwy|parkway)\b\S*(\s+\S+){0,7}"
    r"|[a-z]{2}\d\d( ?[a-z\d]{4}){3,7}( ?\w{1,3})?|\d{4}([ -]\d{4}){3}"  # An IBAN, or a card.
    r"|\d+,? (rue|avenue|boulevard) .{3,80}|(calle|rua|via|avenida) .{3,60}\d.{0,40}"
    r"|.{3,40}(stra(ss|ß)e|str\.|weg|platz|gasse|straat|laan|gatan) \d+.{0,40}"
)
FAMILIAR = 0.15  # Of people's names, at least this share has one of the common given names.
_GIVEN = frozenset(
    re.findall(
        r"\w+",
        """mr mrs ms miss dr prof herr frau sra mme aaron adam adrian ahmed aisha alan albert
        alejandro alex alexander ali alice amanda amir amit amy ana andrea andreas andrew angela
        anil ann anna anne anthony antonio arjun ashley barbara ben benjamin betty bob brandon
        brian bruno carlos carmen carol catherine charles charlotte chen chloe chris christian
        christine christopher claire claudia cynthia daniel david deborah dennis diana diego dmitri
        donald donna dorothy edward elena elizabeth emily emma eric eva fatima fernando francesco
        francisco frank gabriel gary george giovanni giulia giuseppe grace gregory hannah hans
        hassan heather helen henry hiroshi hussein ibrahim igor isabel ivan jack jacob james jan
        jane janet jason javier jean jeffrey jennifer jessica jing joao john jonathan jorge jose
        josé joseph joshua juan julia julie justin karen kate katherine kelly kenji kenneth kevin
        kim kimberly klaus larry lars laura lauren lea lee leo li liam linda lisa luca lucas lucia
        luis lukas manuel marco margaret maria maría marie mario mark marta martin mary matthew max
        mehmet melissa mia michael michelle miguel mike mohamed mohammed muhammad mustafa nancy
        natalia nicholas nicole nina noah olga oliver olivia omar pablo patricia patrick paul pedro
        peter pierre piotr priya rachel rahul raj rebecca ricardo richard robert ronald ruth ryan
        sam samantha samuel sandra sara sarah scott sergei sharon simon sofia sophia sophie stefan
        stephanie stephen steven susan thomas tim timothy tom tyler victor victoria wang wei
        william wolfgang yuki zhang zoe александр алексей анна дмитрий елена иван мария наталья
        ольга сергей محمد أحمد علي فاطمة""",
    )
)
_CHINESE = re.compile(
    r"[王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何林高罗羅郑鄭][\u4e00-\u9fff]{1,2}"
)
_PARTICLES = {"de", "van", "von", "der", "den", "da", "di", "del", "la", "le", "bin", "al", "dos"}


def is_personal(title: str, cells: Sequence[str], scattered: bool) -> bool:
    """By the column's `title` in lower-case words, and some of its distinct cells."""
    most, short = 0.7 * len(cells), [text for text in cells if len(text.split()) <= 15]
    if sum(len(text) < 200 and bool(_CONTACT.fullmatch(text)) for text in short) > most:
        return scattered or not all(re.fullmatch(r"[\d.-]+", text) for text in cells)
    if PHONE_NAME.search(title):
        return sum(sum(map(str.isdigit, text)) >= 6 for text in short) > most
    if _SURE_NAME.search(title) and len(short) > most:
        return not title.endswith("mail") or sum("@" in text for text in cells) > most
    names = [words for text in short if (words := _as_name(text))]
    familiar = sum(not _GIVEN.isdisjoint(words) for words in names)
    if len(names) > most and familiar > FAMILIAR * len(cells):
        return True
    if sum(bool(_CHINESE.fullmatch(text)) for text in short) > most:
        return True
    # Towns and firms have names too, but those repeat.
    return bool(scattered and _MAY_NAME.search(title) and len(names) > most)


def _as_name(text: str) -> list[str]:
    """Its words in lower case, if it could be a person's name."""
    words = re.sub(r"\(.*\)|\".*\"|[.,]", " ", text.lower()).split()
    words = [word for word in words if word not in _PARTICLES]
    plain = all(re.fullmatch(r"[^\W\d_](?:[^\W\d_]|['\u2019-])*", word) for word in words)
    return words if plain and 2 <= len(words) <= 4 + ("," in text) else []
