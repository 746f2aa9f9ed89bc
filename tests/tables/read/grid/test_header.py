import pytest

from oddrow.errors import OddrowError
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import ReadOptions
from tests.tables.samples import notes, saved, saved_sheet

DATED = "2024-01-13,Cinema,12.50\n2024-01-27,Fuel,85.46\n2024-02-10,Fuel,7.92\n"
BILLS = "INV-1,Bolt,12.5\nINV-2,Cogs,8.25\nINV-3,Bolt,30.1\n"
COUNTS = "".join(f"S{row},{row * 173 % 900},{row * 311 % 900}\n" for row in range(1, 9))
LANDS = "France,51,49\nChad,7,9\nPeru,22,21\n"
TITLES = "Statement,,\nName: Ann Lee,,\nPeriod: 2024-01-01 to 2024-03-31,,\n" + "A remark on the account,,\n" * 14

# The text, its first and last name (None without a header), and its number of rows.
CASES = [
    *((f"id,vendor,amount\nINV-0,Acme,{word}\n{BILLS}", "id amount", 4) for word in ("NULL", "NA", "unknown", "")),
    (f"id,vendor,amount\n\nINV-0,Acme,unknown\n{BILLS}", "id amount", 4),
    ("name,city,amount\nAl,Rome,unknown\nBo,Oslo,5\nCy,Bonn,6\n", "name amount", 3),
    (f"date,shop,amount\nPending,Bakery,void\n{DATED}", "date amount", 4),
    (f"date,shop,amount\nPending,Bakery,1.50\nPending,Books,2.50\n{DATED}", "date amount", 5),
    (f"date,shop,amount\n,Bakery,\n{DATED}", "date amount", 4),
    (f"country,2023,2022\n{LANDS}", "country 2022", 3),
    (f"Country,2023,2022\n{LANDS}", "Country 2022", 3),
    (f"Land,2024,total\n{LANDS}", "Land total", 3),
    (f"sample,450,520\n{COUNTS}", "sample 520", 8),
    ("Sample,450,520\nAsh,0.12,0.5\nElm,0.31,0.7\nOak,0.2,0.4\n", "Sample 520", 3),
    ("450,520\n0.12,0.5\n0.31,0.7\n0.2,0.4\n", "450 520", 3),
    ("0,1,2\n0,1,2\n3,1,0\n0,1,2\n", "0 2", 3),
    ("0,1\n0.5,1.5\n3.5,1.25\n", "0 1", 2),
    ("0\n0.5\n3.5\n", "0 0", 2),
    ("Sensor 1,Sensor 2\n1.5,2\n3,4\n5,6\n", "Sensor 1 Sensor 2", 3),
    ("item,Jan 2024,Feb 2024\na,1,2\nb,3,4\nc,5,6\n", "item Feb 2024", 3),
    ("item,2024-01-31,2024-02-29\na,1,2\nb,3,4\nc,5,6\n", "item 2024-02-29", 3),
    (",a,b\n0,2,3\n1,5,6\n2,8,9\n", " b", 3),
    (",,amount\nnorth,Rome,1.5\nsouth,Bonn,2.5\n", " amount", 2),
    ("type,amount\ntype,1.5\nother,2\ntype,3\n", "type amount", 3),
    ("dept,site\nops,north\nlaw,south\nops,north\n", "dept site", 3),
    ("Staff\n\ndept,site\nops,north\nlaw,south\nart,west\n", "dept site", 3),
    ("name\nAl\nBo\nCy\n", "name name", 3),
    (f"{TITLES}date,shop,amount\n{DATED}", "date amount", 3),
    (f"Account:,12345,EUR\ndate,shop,amount\n{DATED}", "date amount", 3),
    (f"Account,12345,EUR\ndate,shop,amount\n{DATED}", "date amount", 3),
    (f"Account,Owner,Currency\n\ndate,shop,amount\n{DATED}", "date amount", 3),
    (f"Opened,Owner,Balance\n2020-05-01,Ann,95.10\n\ndate,shop,amount\n{DATED}", "date amount", 3),
    (f"Balance,95.10\nLimit,500\nFrom,2024-01-01\n\ndate,shop,amount\n\n\n{DATED}", "date amount", 3),
    ("fund,units\n" + "Growth,1.5\n" * 5 + f"\ndate,shop,amount\n{DATED}", "date amount", 3),
    (f"Card,1234\ndate,shop,amount\n{DATED[:24]}", "date amount", 1),
    (f",Spending,\ndate,shop,amount\n{DATED}", "date amount", 3),
    ("Payments, first quarter\nshop,amount\nEsso,1.5\nShell,2\n", "shop amount", 2),
    ("Exported,2024-01-31\nshop,amount\nEsso,1.5\nShell,2\n", "shop amount", 2),
    ("Report\namount\n1.5\n2\n", "amount amount", 2),
    (f"date,shop,amount,n\n,,$,-\n{DATED.replace(chr(10), ',1' + chr(10))}", "date n", 3),
    ("mass,speed\nkg,m/s\n1.5,2\n3,4\n", "mass speed", 2),
    (f"date,shop,amount\n----,----,------\n{DATED}", "date amount", 3),
    (f"date,shop,amount\n{DATED}\nDay,Kind,Sum\n", "date amount", 3),
    (DATED, None, 3),
    (DATED[:24], None, 1),
    (BILLS, None, 3),
    (COUNTS, None, 8),
    (LANDS, None, 3),
    ("1.5,2\n3,4\n5,6\n", None, 3),
    (f"Pending,Bakery,1.50\n{DATED}", None, 4),
    (f"INV-0,Acme,NULL\n{BILLS}", None, 4),
    (f"Statement of March\n\n{DATED}", None, 3),
    ("Cinema,12.50 DR\nFuel,7.92 CR\nBooks,3.10 DR\n", None, 3),
    (",7,2024-03-15,Bakery,- $12.50,,,\n,,,,,$80.00,$0.00,Closing note\n", None, 2),
]


@pytest.mark.parametrize("save", [saved, saved_sheet])
def test_the_header_is_found_and_no_record_is_taken_for_it(save, tmp_path):
    wrong = []
    for text, names, n_rows in CASES:
        table = read_table(save(tmp_path, text))
        first, last = table.origin.headers[0], table.origin.headers[-1]
        if (found := (None if first == "column_1" else f"{first} {last}", table.n_rows)) != (names, n_rows):
            wrong.append((text, found))
    assert not wrong


@pytest.mark.parametrize("save", [saved, saved_sheet])
def test_the_user_can_overrule_each_guess(save, tmp_path):
    path = save(tmp_path, "Title\n" * 150 + f"\nAcme,Ltd,March\ndate,shop,amount\n{DATED}Total,,105.88\n")
    with notes() as heard:
        table = read_table(path, ReadOptions(header_line=153))
    assert table.columns == ["date", "shop", "amount"] and table.source_lines().tolist() == [154, 155, 156]
    assert "151 lines above" in heard[0] and "line 157" in heard[1]
    assert read_table(path, ReadOptions(header_line=153, keep_all_rows=True)).n_rows == 4
    for line in 151, 999:
        with pytest.raises(OddrowError, match=f"line {line} .* is empty or past its end"):
            read_table(path, ReadOptions(header_line=line))
    assert read_table(save(tmp_path, f"country,2023,2022\n{LANDS}"), ReadOptions(no_header=True)).n_rows == 4
    assert read_table(save(tmp_path, LANDS), ReadOptions(header_line=1)).columns == ["France", "51", "49"]


@pytest.mark.parametrize("text", ["Date,Shop,Address Line 1\n", "Statement\n\nDate;Shop;Amount", "a,b\n\n,\n"])
def test_a_header_alone_is_named_as_such(text, tmp_path):
    with pytest.raises(OddrowError, match="a header but no rows"):
        read_table(saved(tmp_path, text))
