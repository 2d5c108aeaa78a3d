"""Bank statements, where a debit shows only by a word beside it, or by the column that it is in."""

import re
from itertools import product

from sohmm.service.files.sheet import Column

_NAME = r"(transaction.|amount.)?({})s?(.amount|.amt\.?)?( ?\(.*\)| \w{{3}})?"
_AMOUNT = "amount|betrag|umsatz|bedrag|montant|importe"
_DEBIT = "d[ée]?b[ie]t|withdrawal|money.out|paid.out|outflow|soll|belastung|af"
_CREDIT = "cr[ée]dit|crdt|deposit|money.in|paid.in|inflow|haben|gutschrift|bij"
_SIDE_NAME = r"^$|deb|soll|type|sign|^[cdsh]r?.?[cdsh]r?\b"


def sign_debits(columns: list[Column]) -> list[Column]:
    """Have a debit read as `12 DR`, which is -12. Return a net amount and its two sides, if any."""
    amounts, debits, credits = (
        [c for c in columns if c.kind != "text" and re.fullmatch(_NAME.format(words), c.name)]
        for words in (_AMOUNT, _DEBIT, _CREDIT)
    )
    sides = [c for c in columns if amounts and c.is_all(f"{_DEBIT}|{_CREDIT}|[cd]r?|[sh]")]
    sides = [c for c in sides if not c.is_all(".") or re.search(_SIDE_NAME, c.name)]  # or a grade
    for amount, side in product(amounts, sides[:1]):
        is_debit = f"regexp_full_match(lower({side.cell}), '{_DEBIT}|dr?|s')"
        amount.cell += f" || if({is_debit} AND present({amount.cell}), ' DR', '')"
    for debit, credit in product(debits[:1], credits[:1]):
        is_debit, is_credit = (f"regexp_matches({c.cell}, '[1-9]')" for c in (debit, credit))
        if not debit.first(f"{is_debit} AND {is_credit}"):
            other = f"if(present({credit.cell}), {credit.cell}, {debit.cell})"
            stray = f"if({is_credit}, ' ' || {credit.cell}, '')"  # so that a pipe refuses both
            cell = f"if({is_debit}, {debit.cell} || ' DR' || {stray}, {other})"
            net = Column(debit.sheet, debit.place, debit.sample + credit.sample, cell)
            net.title, net.name = f"{credit} - {debit}", f"{credit.name} - {debit.name}"
            return [net, debit, credit]
    return []
