"""Bank statements."""

import pytest

from sohmm.service.files.options import FileError
from tests.files.reading import follow, read


def statement(header, *rows):
    return "\n".join([f"Date;{header}", *(f"2024-01-1{n};{row}" for n, row in enumerate(rows))])


SIDES = statement("Text;Paid out;Paid in", "Shop;12,50;", "Pay;;1.000,00", "Bar;3,00;0,00")
STATEMENTS = {
    "two columns": SIDES,
    "debits with a minus": statement("Soll;Haben", "-12,50;", ";1.000,00", "-3,00;"),
    "a word": statement("Amount;Kind", "12.50;debit", "1000;credit", "3;debit"),
    "a word before": statement("Af Bij;Bedrag (EUR)", "Af;12,50", "Bij;1000,00", "Af;3,00"),
    "a letter with no name": statement("Umsatz;", "12,50;S", "1.000,00;H", "3,00;S"),
    "a word and a sign": statement("Amount;Type", "-12.50;DEBIT", "1000;CREDIT", "-3;DEBIT"),
    "a suffix": statement("Amount", "12.50 DR", "1,000.00 CR", "3.00Dr"),
}


@pytest.mark.parametrize("text", STATEMENTS.values(), ids=STATEMENTS)
def test_money_out_is_negative(text):
    assert read(text).values.tolist() == [-12.5, 1000, -3]


def test_a_month_with_no_credit_has_the_same_sign():
    assert read(statement("Debit;Credit", "5;", "7;")).values.tolist() == [-5, -7]


def test_the_sides_can_be_taken_as_they_stand():
    assert read(SIDES, column=["paid out"]).values[[0, 2]].tolist() == [12.5, 3]
    assert read(SIDES, all_columns=True).columns == ["Paid out", "Paid in"]


def test_the_net_amount_is_offered_beside_a_balance():
    text = statement("Debit;Credit;Balance", "5;;95", ";7;102")
    with pytest.raises(FileError, match="'Credit - Debit', 'Balance'"):
        read(text)
    assert read(text, column=["Credit - Debit"]).values.tolist() == [-5, 7]


def test_a_row_with_both_sides_loses_neither():
    with pytest.raises(FileError, match="'Debit', 'Credit'"):
        read(statement("Debit;Credit", "5;", "2;7"))
    with pytest.raises(FileError, match="row 3"):
        follow(statement("Debit;Credit", "5;") + "\n", "2024-02-01;2;7\n")


def test_a_letter_that_is_no_side_changes_no_sign():
    assert read(statement("Amount;Size", "5;S", "7;S")).values.tolist() == [5, 7]


def test_currencies_are_not_mixed():
    with pytest.raises(FileError, match=r"row 3.*'€6' is not in \$"):
        read(statement("Amount", "$5", "€6"))
    with pytest.raises(FileError, match="--by Currency"):
        read(statement("Amount;Currency", "5.5;USD", "600;JPY"))


def test_a_value_date_is_no_time_of_day():
    text = "Buchungstag;Valuta;Betrag\n13.01.24;14.01.24;5,5\n"
    with pytest.raises(FileError, match="--time-column"):
        read(text)
    assert read(text, time_column="1", date_order="dmy").times % 86400 == 0
