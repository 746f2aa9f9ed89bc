import pytest

from oddrow.errors import OddrowError
from oddrow.tables.read.csv import blocks
from oddrow.tables.read.opening import open_source, read_table
from oddrow.tables.table import ReadOptions
from tests.tables.samples import notes, saved

WESTERN = [
    "Müller",
    "£12.50",
    "12 €",
    "Joe\u2019s",
    "Café",
    "Peña",
    "Føtex",
    "Överföring",
    "1\xa0234,5",
    "20 °C",
    "Caffè",
]
OTHERS = {
    "cp1251": "Дата;Магазин\n1;Книги\n2;Хлеб\n",
    "cp1253": "Ημερομηνία;Περιγραφή\n1;Αγορά\n2;Μισθός\n",
    "gbk": "时间;商户\n1;餐饮\n2;超市\n",
    "cp932": "日付;摘要\n1;振込\n2;カード\n",
    "utf-16": "Tag;Straße\n1;东\n2;é\n",
    "utf-32": "Tag;Straße\n1;东\n2;é\n",
}


def test_short_western_files_are_not_taken_for_another_script(tmp_path):
    for word in WESTERN:
        for encoding in "cp1252", "utf-8":
            assert read_table(saved(tmp_path, f"n;shop\n1;{word}\n2;Aldi\n".encode(encoding))).cells()[0, 1] == word


@pytest.mark.parametrize("encoding", OTHERS)
def test_other_encodings(encoding, tmp_path):
    with notes() as heard:
        table = read_table(saved(tmp_path, OTHERS[encoding].encode(encoding)))
    assert [table.columns, *map(list, table.cells().rows())] == [line.split(";") for line in OTHERS[encoding].split()]
    assert len(heard) == ("utf" not in encoding)


def test_an_encoding_can_be_named_or_show_late(tmp_path):
    path = saved(tmp_path, "n,sklep\n1,Żabka\n2,Lidl\n".encode("cp1250"))
    assert read_table(path, ReadOptions(encoding="cp1250")).cells()[0, 1] == "Żabka"
    for name, message in ("utf8", "not text in utf-8"), ("hex", "not an encoding"):
        with pytest.raises(OddrowError, match=message):
            read_table(path, ReadOptions(encoding=name))
    late = saved(tmp_path, ("n,shop\n" + "1.5,a plain shop\n" * 30_000 + "2,Café\n").encode("cp1252"))
    assert read_table(late).cells()[-1, 1] == "Café"


DATED = "date,amount,shop\n2024-01-13,12.50,Cinema\n2024-01-27,85.46,Fuel\n2024-02-10,7.92,Fuel\n"
FIGURES = "a,b,c\n1.5,2,3\n4.5,5,6\n7.5,8,9\n"


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("Zeit;Betrag\n13.01.2024;12,50\n14.01.2024;1.234,00\n", ("14.01.2024", "1.234,00")),
        ("1,5;2,5\n3,5;4,5\n", ("3,5", "4,5")),
        ("Umsätze, Januar\nBank, Bonn\nText;Betrag\na, b;1,50\nc, d;2,50\n", ("c, d", "2,50")),
        ("day,tags\n2024-01-13,a|b|c\n2024-01-14,d|e|f\n", ("2024-01-14", "d|e|f")),
        ("t,n,ref\n2024-01-13\t,1.50,70\t,\n2024-01-14\t,2.50,71\t,\n", ("2024-01-14\t", "2.50", "71\t")),
        ("a\tb\n1,200.50\tx, y\n2,300.75\tz, w\n", ("2,300.75", "z, w")),
        ("name\nAl\nBo\nSmith, John\nCy\nDe, Ed\n", ("De, Ed",)),
        (DATED + '2024-02-11,"-5.00"\t,Books\n', ("2024-02-11", "-5.00\t", "Books")),
        (DATED + '2024-02-11,5,12" pizza\n', ("2024-02-11", "5", '12" pizza')),
        (DATED + "2024-02-11,5\n", ("2024-02-11", "5", None)),
        (DATED + "2024-02-11,5,Books,,\n", ("2024-02-11", "5", "Books")),
        (DATED + "2024-02-11,5,Books, maps,pens\n", ("2024-02-11", "5", "Books, maps,pens")),
        (DATED + ",,Books\n", (None, None, "Books")),
        (FIGURES.replace("\n", ",\n") + "1,2,3\n", ("1", "2", "3", None)),
        ("day,out,in\n2024-01-13,1.5\n2024-01-14,,2.5\n2024-01-15,3.5\n", ("2024-01-15", "3.5", None)),
    ],
)
def test_separators_quotes_and_uneven_lines(text, last, tmp_path):
    assert read_table(saved(tmp_path, text)).cells().row(-1) == last


@pytest.mark.parametrize(
    "text",
    [
        DATED + "2024-02-11,Books\n",
        DATED + "5,Books\n",
        DATED + "2024-02-11,1,234.50,Books\n",
        DATED.replace("\n", ",\n") + "2024-02-11,1,234.50,Books,\n",
        FIGURES + "1.5,2\n",
        "a,b,c\n1.5,2,3\n4.5,5,6\n\n2024-01-13,Buy,Fund,1.5,2\n",
        FIGURES + "1,5,2,3\n",
        "n,name,city\n1,Al,Rome\n2,Bo,Oslo\n3,Cy,Bonn\n4,Smith, John,Rome\n",
        DATED + '2024-02-11,5,"Books\n2024-02-12,6,"Maps"\n',
    ],
)
def test_a_line_whose_cells_may_have_shifted_is_named(text, tmp_path):
    with pytest.raises(OddrowError, match="line 5: "):
        read_table(saved(tmp_path, text))


def test_headings_between_the_sections_of_a_statement(tmp_path):
    sections = "\n".join(f"{kind}\nsymbol,name,price\n{kind[:3]},a fund,9.50\n" for kind in ("Stocks", "Bonds", "Cash"))
    assert read_table(saved(tmp_path, sections)).cells()["symbol"].to_list() == ["Sto", "Bon", "Cas"]


def test_a_description_that_goes_on_in_the_next_line(tmp_path, monkeypatch):
    text = "day,text,out,in\n" + "".join(f"2024-01-{day},CARD,{day}.50,\n,till {day}\n" for day in range(10, 30))
    with notes() as heard:
        table = read_table(path := saved(tmp_path, text))
    assert table.cells()["text"].to_list() == [f"CARD\ntill {day}" for day in range(10, 30)]
    assert table.source_lines().tolist() == list(range(2, 42, 2)) and "joined 20 lines" in heard[0]
    for size in 50, 64, 100:
        monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
        assert [row for frame in open_source(path).frames() for row in frame.rows()] == table.cells().rows()


def with_memos(tmp_path, memos):
    rows = (f"2024-01-{day:02},Fuel,{memos.get(day, 'rent')},{day}.50\n" for day in range(1, 29))
    return saved(tmp_path, "day,shop,memo,amount\n" + "".join(rows))


@pytest.mark.parametrize("memos", [{9: '"', 15: '"'}, {9: '"', 10: '"'}, {9: '"Big Joe', 13: 'Pipe 3"'}])
def test_stray_quotes_swallow_no_rows(memos, tmp_path):
    for read in (read_table, lambda path: list(open_source(path).batches())):
        with pytest.raises(OddrowError, match="line 10: a quote opens"):
            read(with_memos(tmp_path, memos))


def test_a_cell_of_several_lines_may_hold_separators(tmp_path):
    memos = {3: '"4 Elm St, Flat 2\nLeeds, Yorks, UK"', 9: '"1,2,3\n4,5,6\n7,8,9"', 11: '"a\n\nb"'}
    assert read_table(with_memos(tmp_path, memos)).n_rows == 28
