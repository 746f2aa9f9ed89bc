"""What headers and cells mean whatever their letter case and spacing, and what a column's name says about it."""

import re
from typing import Literal

from oddrow.text.folding import fold, name_key

# Empty in every column. The wider set is empty among numbers and times, but may be a real category.
BLANKS = frozenset({"", "n/a", "#n/a", "nan", "null", "<na>", "\\n"})
NO_VALUE = BLANKS | {"na", "n.a", "none", "nil", "nat", "missing", "-", "--", "?", ".", "-nan"}
NO_VALUE |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
TRUTH = dict.fromkeys(("true", "yes", "t", "y"), 1.0) | dict.fromkeys(("false", "no", "f", "n"), 0.0)

_NUMBER = re.compile(r"(-?)0*([0-9]+?)(?:[.,]0{1,2}|(\.[0-9]?[1-9])0?)?")
# Digits with at most a few short words among them: 12.5, Rs 3, 31 März 2024 10:00. Not V1, 2nd_try or A-1023.
_VALUE = re.compile(
    r"[-+(']?(?:[a-z]{0,3}[$£-¥֏؋৳฿៛₠-⃀] ?|(?:[^\W\d_]{2,10}[.,]? ){1,2}|[^\d\s]{1,6} ?(?=\d+[.,]\d\d))?[-+(]?[.,]?\d"
    r"(?:[\d\W年月日년월일]|(?<=\d)(?:[etz]|[^\W\d_]{2,3})(?![a-z_])|(?<=\W)[^\W\d_]{2,12}\b"
    r"|(?<=[.,]\d\d) ?[^\W\d_]){0,60}(?:\(.*\))?|[-+]?inf(?:inity)?"
)

_PERSON = (
    "card|cc|pan|account|acct|customer|cust|client|user|member|employee|staff|patient|person|holder|payer|payee|sender"
    "|receiver|recipient|beneficiary|student|subscriber|device|session|passport|licen[cs]e|phone|mobile|tax|national"
)
_PERSONAL = re.compile(
    rf"(?:{_PERSON}) ?(?:id|number|num|no|nr|nbr|#|key|ref|hash|token|name)$|(?:first|last|full|sur) ?name$"
    r"|(?:^| )(?:ssn|iban|ip|ip ?address)$|e ?-?mail(?: ?address)?$"
)
_OWNER = re.compile(
    r"(?:(?:from|to|credit|debit|bank|source|destination) ?)?"
    r"(?:card|cardholder|customer|client|user|member|employee|patient|payer"
    r"|(?:tele?)?(?:ph|f)one?|tel|mobile?|name)"
)
_ACCOUNT = re.compile(r"(?:[a-z]+ )?(?:account|acct)(?: ?name)?")
_PARTY = re.compile(
    r"(?:vendor|supplier|merchant|seller|provider|creditor|debtor|payee|store|shop|branch|terminal|invoice)(?: ?num)?"
    r"|..+(?:nummer|nr)"
)
_PAYS = re.compile(r"paid ?(?:to|into|from|by)$")  # a party, and no sum
_NUMBERED = re.compile(r"(?:n[uú]m(?:mer|[eé]ro|er)?|nr|kod|c[oó]digo|номер|код|编号|番号|번호)(?:$|[ .])|^n[°o] ")
_ENDS_IN_ID_BY_CHANCE = "[pc]a|val|gr|ac|[virm]o|liqu|flu|sol|hybr|rap|hum|lip|cov|madr|(?:^| )[abklmr]"
_KEY = re.compile(r"(?:id|.number|(?:^| )(?:no|nr|nbr|key|ref|reference|index|idx|row)|#)$|^id |^unnamed: \d+$")
_NOT_KEY = re.compile(rf"(?:{_ENDS_IN_ID_BY_CHANCE})id$|. index$")
_CODE = re.compile(r"code(?: ?\d+)?$|(?:^| )(?:mcc|zip|sku|bin|sic|naics|category|type|version)$")
_TIME = re.compile(r"date|time|epoch|(?:^| )(?:ts|dt|at|created|updated|day)$")
_QUANTITY = re.compile(
    r"amount|amt|balance|price|cost|total|paid|quantity|qty|bytes|salary|revenue|income|(?<!ac)count(?![ery])"
    r"|value|wage|sales|spend|size|population"
)
# What a figure is about does not make it one of those: visits per ip, count by card id.
_FIGURE = re.compile(rf". (?:per|since) |(?:^| )distinct |(?:{_QUANTITY.pattern}|^avg|^mean|^sum).* by ")

Hint = Literal["personal", "owner", "account", "key", "code", "party", "numbered", "time", "quantity", ""]
LABEL_HINTS = ("personal", "owner", "key", "code")  # whole numbers under such names are no measurements


def name_order(name: str) -> list[str | int]:
    """Sorts names alike in any letter case, with V2 before V10."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"([0-9]{1,18})", name_key(name)))]


def category_key(cell: object) -> str:
    """What categories are matched by. 742, 742.0 and "0742" agree, since spreadsheets turn one into another."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    key = fold(str(cell))
    number = _NUMBER.fullmatch(key) if len(key) < 40 else None
    return "".join(number.groups("")) if number else key


def is_yes_or_no(keys: set[str]) -> bool:
    """Whether a column's folded cells are truth values. F or T, alone or beside N, stand for something else."""
    return keys <= TRUTH.keys() and not (keys <= {"f", "n"} or keys <= {"t", "n"})


def looks_like_value(cell: str) -> bool:
    """A cheap first test of whether a cell could be a number or a time."""
    return len(cell) < 100 and _VALUE.fullmatch(fold(cell)) is not None


def speaks_of_time(name: str) -> bool:
    return _TIME.search(name_key(name)) is not None


def name_hint(name: str) -> Hint:
    """What a column's name suggests. Capitals play no part, so that CARDID and CardId agree.

    "personal" identifies a person or their card; "owner" does if its cells look that way (a column called card may
    hold visa and amex); an "account" may be a person's or a ledger's; "key" identifies something else; "code" names a
    kind of thing; whole numbers are keys under "party", and under "numbered" unless small; "quantity" is measured.
    """
    key = name_key(name)
    if _FIGURE.search(key):
        return "quantity"
    if _ACCOUNT.fullmatch(key):
        return "account"
    if _PERSONAL.search(key):
        return "personal"
    if _OWNER.fullmatch(key):
        return "owner"
    if not key or (_KEY.search(key) and not _NOT_KEY.search(key)):
        return "key"
    if _CODE.search(key):
        return "code"
    if _TIME.search(key):
        return "time"
    if _QUANTITY.search(_PAYS.sub("", key)):
        return "quantity"
    return "party" if _PARTY.fullmatch(key) else "numbered" if _NUMBERED.search(key) else ""
