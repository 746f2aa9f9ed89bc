"""What English column names suggest about a ledger, and whether a scanned table looks like one."""

import re

from oddrow.columns.schema import Schema
from oddrow.tables.cells.words import name_key

AMOUNT = "amount|amt|total|gross|paid|value|val$|sum$|spend|cost|charge|payment|price"
NOT_AMOUNT = (
    "tax|vat|balance|discount|rate|fee|limit|budget|quant|qty|count$|year|(?:^| )(?:id|no)$|(?:num|number|code)$"
)
QUANTITY = "quant|qty|units"
PRICE = "price|unit ?cost"
POSTED = "post|pay|paid|trans|enter|book"
NOT_POSTED = "due|birth|expir|open|start|end|updat"
INVOICE = "inv|bill(?!ing)|receipt"
DOCUMENT = f"{INVOICE}|doc|ref|voucher|che(?:ck|que)"
PAYEE = "vendor|supplier|merchant|payee|beneficiary|creditor|counterpart|provider"
CUSTOMER = "customer|client"
PERSON = "card|employee|staff|buyer|user|clerk|sales ?(?:man|person|rep)|approver|request| by$"
PARTY = f"{PAYEE}|{CUSTOMER}|{PERSON}"
NOT_PARTY = "desc|memo|note|comment|text|categ|type|status|country|city|state|zip|curr|mcc|tax|product|item|stock|sku"
FEWEST_PARTIES = 12  # under no telling name, fewer values than this are a category
_FEWEST_ROWS = 50  # a shorter table is quicker read than audited


def hints(name: str, words: str) -> bool:
    return re.search(words, name_key(name)) is not None


def looks_like_ledger(schema: Schema) -> bool:
    """Whether a table has dates, money and parties. It reads no rows, so it costs a scan nothing."""
    columns = schema.columns
    has_date = any(column.role == "time" and column.clock != "time" for column in columns)
    has_money = any(one.role == "number" and (one.decimals == 2 or hints(one.name, AMOUNT)) for one in columns)
    has_parties = any(column.role == "entity" for column in schema.unused) or any(
        column.role == "category" and (len(column.counts) >= FEWEST_PARTIES or hints(column.name, PARTY))
        for column in columns
    )
    return schema.n_rows >= _FEWEST_ROWS and has_date and has_money and has_parties
