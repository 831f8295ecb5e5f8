import datetime
import gzip
import re
import sys
import zipfile

import pytest
import table_files
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from regretless.errors import InputError
from regretless.formats import files
from regretless.formats.logs import ROLES
from regretless.formats.tables import read_table, write_table

CLEAN = "arm,reward\n007,0.5\nb,1\n"
HEADER, ROWS = ["note", "Item ID", "reward"], [("x", "007", 0.5), ("y", "b", 1.0)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **columns):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ROLES, columns)

    return read


def content_of(table):
    return table["arm"].ids(), table["reward"].numbers().tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeffarm,reward\r\n007,0.5\nb,1\r",
        "My log, week 3\n\nItem ID;REWARD \n007;0,5\n;\n   \nb;1\n;;\n",
        'sep=\t\nreward\tnote\tarm\n5e-1\t"two\n\nlines"\t 007\nTRUE\t\tb',
        '```csv\n"arm", "reward"\n"007", "0,5",\nb, 1,\n```\n',
        "| arm | reward |\n|---|--:|\n| 007 | 50% |\n| b | 100% |\n",
        "arm,reward\n007,0.5\narm,reward\nb,yes\n",
        f'arm,reward,geometry\n007,0.5,"{"1 2, " * 300_000}"\nb,1\n',
    ],
    ids=range(8),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, content):
    table = read(content)
    assert content_of(table) == (["007", "b"], [0.5, 1])
    assert table["propensity"].numbers(default=2).tolist() == [2, 2]


@pytest.mark.parametrize("ending", table_files.ENDINGS)
@pytest.mark.parametrize("name", ["t*", "t[1]", "s3:t", "it's a!b"])
def test_every_kind_of_file_gives_the_same_table_under_any_name(tmp_path, name, ending):
    table_files.write(tmp_path / f"t1{ending}", HEADER, [("z", "other", 9.0)])
    path = table_files.write(tmp_path / f"plain{ending}", HEADER, ROWS)
    table = read_table(path.rename(tmp_path / f"{name}{ending}"), ROLES)
    assert content_of(table) == (["007", "b"], [0.5, 1])
    assert table.use().used == {"arm": "Item ID", "reward": "reward"}
    assert table.use().ignored == ["fid"] * (ending == ".gpkg") + ["note"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("arm,reward\n\n", "no rows"),
        ("a,1\nb,0\n", "line 1: no column is named 'arm' or 'reward'"),
        ("a,1\narm,reward\nb,0\n", "line 1: looks like a row of data"),
        ('t\n\narm,reward\n"a\nb",1\n\nc,x\n', "line 7, column 'reward': .* not 'x'"),
        ("arm,reward\na,nan\n", "line 2, .* not 'nan'"),
        ("arm,reward\na,\n", "line 2, .* not empty"),
        ("arm,reward\na,1\nb,0,5\n", "line 3: 3 cells"),
        ("arm,reward\na,1\nb,0,,5,6\n", "line 3: 5 cells"),
        ("arm,reward\na,1\nTotal\n", "line 3: 1 cell,"),
        ('arm,reward\na,1\n"b,0\nc,1\n', "line 3: a quotation mark"),
        ('arm,reward\na,1\n"b"x,0\nc,1\n', "line 3: a quotation mark"),
        ('arm,reward,note\na,1,"open\nb,0,x\n', "line 2: a quotation mark"),
        (b"arm,reward\n\xe9,1\n", "line 2: not UTF-8"),
        ("arm,reward\na,1\n".encode("utf-16-le"), "line 1: not UTF-8"),
    ],
)
def test_bad_input_is_refused_by_place(read, content, message):
    with pytest.raises(InputError, match=message):
        content_of(read(content))


# Headings


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("arm,rewrad,x", "one is named 'rewrad'; if that is it, give --column reward=rewrad"),
        ("arm,total cost,x", 'give --column "cost=total cost"'),
        ("arm,reward_a,reward_b", "found 'arm', 'reward_a', 'reward_b'; .*reward=HEADING"),
        ("arm,reward,Reward", "two columns could give the reward"),
        ("arm,reward,reward", "two columns are named 'reward'"),
        ("arm,click,cost", "--column reward=click or --column cost=cost"),
        ("arm,reward,item_id", "two columns could give the arm"),
        *(
            (f"arm,reward,{near}", f"'{near}' may be meant")
            for near in ("propensty", "Propensity %", "policyProb", "p_log", "probabilities")
        ),
    ],
)
def test_a_near_miss_or_a_conflict_is_refused(read, header, message):
    with pytest.raises(InputError, match=f"t.csv, line 2: .*{message}"):
        read(f"title\n{header}\na,1,1\n")


def test_innocent_columns_are_ignored_and_listed(read):
    others = ["problem_id", "property", "probability_note", "reward_time", "price", "score"]
    table = read(f"arm,reward,{','.join(others)}\na,1,2,3,by hand,4,5,6\n")
    content_of(table)
    assert table.use().ignored == others


@pytest.mark.parametrize(
    ("columns", "used"),
    [
        ({"reward": "click", "propensity": None}, {"reward": "click"}),
        ({"Reward": "COST", "propensity": ""}, {"cost": "cost"}),
        ({"cost": "p_old", "propensity": "click"}, {"cost": "p_old", "propensity": "click"}),
    ],
)
def test_named_headings_settle_the_roles(read, columns, used):
    table = read("arm,click,cost,p_old\na,1,1,1\n", **columns)
    assert {role.name: table[role.name].heading for role in ROLES[1:] if role.name in table} == used


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"rewad": "x"}, "unknown role 'rewad'; did you mean 'reward'"),
        ({"reward": "y"}, "no column is named 'y'; found 'arm', 'x'"),
        ({"reward": "x", "propensity": "x"}, "'x' is named for both"),
        ({"reward": "x", "arm": ""}, "no column is named 'arm'"),
    ],
)
def test_a_wrong_name_is_refused(read, columns, message):
    with pytest.raises(InputError, match=message):
        read("arm,x\na,1\n", **columns)


# Cells


def rewards(read, separator, cells, propensity="1"):
    rows = "".join(f'a{separator}"{cell}"{separator}"{propensity}"\n' for cell in cells)
    return read(f"arm{separator}reward{separator}prob\n{rows}")["reward"].numbers().tolist()


@pytest.mark.parametrize(
    ("separator", "cells", "propensity", "values"),
    [
        (";", ["1.500", "900"], "0,5", [1500, 900]),
        (";", ["1.500", "900"], "0.5", [1.5, 900]),
        (";", ["1,500", "2,25"], "1", [1.5, 2.25]),
        (";", ["1.234,5", "1.500", "1 200"], "1", [1234.5, 1500, 1200]),
        (",", ["1,500", "2.25", "1,234,567"], "1", [1500, 2.25, 1234567]),
        (",", ["1.500", "2.125", "0"], "1", [1.5, 2.125, 0]),
        (",", ["$1,500.00", "-$2", "($3.50)", "−4"], "1", [1500, -2, -3.5, -4]),
        ("\t", ["12.3%", "7 %", "0"], "1", [0.123, 0.07, 0]),
        (";", ["1’500.5", "1\u202f000"], "1", [1500.5, 1000]),
    ],
)
def test_numbers_in_any_convention(read, separator, cells, propensity, values):
    assert rewards(read, separator, cells, propensity) == values


@pytest.mark.parametrize(
    ("separator", "cells", "propensity", "message"),
    [
        (";", ["1.500"], "1", "'1.500' may be 1.5 or 1500"),
        ("\t", ["900", "1.500"], "1", "line 3, .*may be"),
        (",", ["1,250"], "1", "may be 1.25 or 1250"),
        (";", ["1,250"], "0.5", "may be"),
        (";", ["1.25", "0,5"], "1", "line 3, .*decimal point"),
        (",", ["5%", "7"], "1", "line 3, .*in %"),
        (",", ["$5", "5 €"], "1", r"line 3, .*in \$"),
        *((",", [cell], "1", "finite number") for cell in ("1_0", "1,2,3", "1 2", "5-", "1e999")),
    ],
)
def test_a_number_with_no_one_reading_is_refused(read, separator, cells, propensity, message):
    with pytest.raises(InputError, match=message):
        rewards(read, separator, cells, propensity)


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=4),
    st.integers(0, 4),
    st.sampled_from([(",", ",", "."), (";", ".", ","), (";", " ", ","), ("\t", "", ",")]),
)
def test_a_formatted_number_is_read_as_itself_or_refused(tmp_path_factory, whole, decimals, style):
    separator, thousands, mark = style
    values = [number / 10**decimals for number in whole]
    spelling = str.maketrans({",": thousands, ".": mark})
    cells = [f"{value:,.{decimals}f}".translate(spelling) for value in values]
    path = tmp_path_factory.getbasetemp() / "formatted.csv"
    path.write_text(f"arm{separator}reward\n" + "".join(f'a{separator}"{c}"\n' for c in cells))
    try:
        assert read_table(path, ROLES)["reward"].numbers().tolist() == values
    except InputError as error:
        assert "may be" in str(error) and decimals in (0, 3)


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["12.0", "1.2e+01", "1.50", "007", "1e+05"], ["12", "12", "1.50", "007", "100000"]),
        (["1", "999", "1.000"], ["1", "999", "1.000"]),
        (["0.000", "1.000"], ["0", "1"]),
        (["5.500070000000100000e+13", "9007199254740993"], ["55000700000001", "9007199254740993"]),
    ],
)
def test_ids_stored_as_floats(read, cells, ids):
    assert read("arm,reward\n" + "".join(f"{cell},1\n" for cell in cells))["arm"].ids() == ids


@pytest.mark.parametrize("cell", ["5.50007E+13", "9007199254740992.0", "#REF!", "#N/A"])
def test_an_id_that_a_spreadsheet_lost_is_refused(read, cell):
    with pytest.raises(InputError, match="line 2, column 'arm': should be an id"):
        read(f"arm,reward\n{cell},1\n")["arm"].ids()


def test_labels_are_shared_by_columns_and_ordered_by_appearance(read):
    table, numbering = read("arm,reward\n12.0,b\na,1.2e+01\nb,1.5\n"), {}
    codes = [table[role].labels(numbering).tolist() for role in ("arm", "reward")]
    assert (list(numbering), codes) == (["12", "a", "b", "1.5"], [[0, 1, 2], [2, 0, 3]])


# Workbooks, Parquet and GeoPackages


def test_a_worksheet_as_people_lay_it_out(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Empty")
        book.add_worksheet("Read me").write(0, 0, "The arm and the reward")
        sheet = book.add_worksheet("Week 3")
        sheet.merge_range("B1:D1", "My log")
        sheet.write_row("B3", ["arm", "reward"])
        sheet.merge_range("B4:B5", "")
        sheet.write("B4", 12)
        sheet.write("C4", 0.25, book.add_format({"num_format": "0%"}))
        sheet.write_formula("C5", "=3/4", None, 0.75)
        sheet.write_row("B7", ["b", True, "a note"])
        sheet.write_row("B8", ["b", "0,5"])
    table = read_table(tmp_path / "t.xlsx", ROLES)
    assert content_of(table) == (["12", "12", "b", "b"], [0.25, 0.75, 1, 0.5])
    assert (table["arm"].lines.tolist(), table.use().sheet) == ([4, 5, 7, 8], "Week 3")


@pytest.mark.parametrize("style", ["plain", "prefixed", "without references"])
def test_a_worksheets_percentages_are_read_as_those_in_text(tmp_path, style):
    rows = [["arm", "reward"], [(0.1, "0%"), (0.123, "0.0%")], [(0.2, "0%"), 7]]
    path = table_files.write_workbook(tmp_path / "t.xlsx", notes=[[1, 2]] * 3, log=rows)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    xml = parts[part := "xl/worksheets/sheet2.xml"]
    if style == "prefixed":
        parts[part] = re.sub(r"(</?)(?=\w)", r"\1x:", xml).replace("xmlns=", "xmlns:x=")
    elif style == "without references":
        parts[part] = re.sub(r' r="\w+"', "", xml)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    table = read_table(path, ROLES)
    assert table["arm"].ids() == ["10%", "20%"]
    assert table["reward"].percentages()[0].tolist() == [0.123, 7]
    with pytest.raises(InputError, match="row 3, column 'reward': should be in % like the others"):
        table["reward"].numbers()


@pytest.mark.parametrize("cell", ["#DIV/0!", "#UNCALCULATED!", "2024-01-05"])
def test_a_worksheets_cell_without_a_number_is_not_empty(tmp_path, cell):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "d-m"}) as book:
        sheet = book.add_worksheet("A")
        sheet.write_row("A1", ["reward", "arm"])
        sheet.write("B2", "a")
        if cell[0] == "#":
            sheet.write_formula("A2", "=1/0", None, cell if "DIV" in cell else "")
        else:
            sheet.write("A2", datetime.date.fromisoformat(cell))
    with pytest.raises(InputError, match=f"'A', row 2, column 'reward': .*'{cell}'"):
        read_table(tmp_path / "t.xlsx", ROLES)["reward"].numbers(default=0)


@pytest.mark.parametrize("ending", [".xlsx", ".gpkg"])
def test_two_sheets_that_fit_are_not_guessed_between(tmp_path, ending):
    path = tmp_path / f"t{ending}"
    table_files.write_workbook(tmp_path / "t.xlsx", old=[HEADER, ROWS[0]], new=[HEADER, *ROWS])
    table_files.write_layer(tmp_path / "t.gpkg", HEADER, ROWS[:1], "old")
    table_files.write_layer(tmp_path / "t.gpkg", HEADER, ROWS, "new")
    with pytest.raises(InputError, match="could be 'old' or 'new'; choose with --sheet"):
        read_table(path, ROLES)
    assert len(read_table(path, ROLES, sheet="New")) == 2


def test_parquets_types(tmp_path):
    cells = "9007199254740993::DECIMAL(20, 0) arm, 0.1::FLOAT reward, NULL::DOUBLE prob, now(), [1]"
    table = read_table(table_files.write_parquet(tmp_path / "t.parquet", f"SELECT {cells}"), ROLES)
    assert content_of(table) == (["9007199254740993"], [0.1])
    with pytest.raises(InputError, match=r"row 1, column 'prob': .* not empty"):
        table["propensity"].numbers()


def test_a_missing_extra_is_named_with_its_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    with pytest.raises(InputError, match=r'needs the gis extra; .*pip install "regretless\[gis\]"'):
        read("", "t.gpkg")


@pytest.mark.parametrize("ending", [".csv.gz", ".xlsx", ".parquet"])
def test_compressed_input_past_the_limit_is_refused(tmp_path, monkeypatch, ending):
    path = table_files.write(tmp_path / f"t{ending}", HEADER, ROWS * 300)
    monkeypatch.setattr(files, "MOST_UNPACKED_BYTES", 2000)
    with pytest.raises(InputError, match="the limit for a compressed file"):
        read_table(path, ROLES)


@pytest.mark.parametrize("corner", ["XFD2000", "XFD1048576"])
def test_a_stray_cell_far_away_is_refused_before_memory_is_taken(tmp_path, corner):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet().write(corner, "x")
    with pytest.raises(InputError, match="limit is 20,000,000 cells"):
        read_table(tmp_path / "t.xlsx", ROLES)


@pytest.mark.parametrize("name", ["t.xls", "t.parquet.gz"])
def test_another_kind_of_file_is_named_as_such(read, name):
    with pytest.raises(InputError, match="save the table as"):
        read(gzip.compress(b"x"), name)


def test_written_text_is_no_formula_and_reads_back(tmp_path):
    names = ["=1+1", "@a", "-x", "-3", 'Rhône, "haut"']
    write_table(tmp_path / "t.csv", ["arm", "reward"], [(name, -1.5) for name in names])
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines[:5] == ["\ufeffarm,reward", "'=1+1,-1.5", "'@a,-1.5", "'-x,-1.5", "-3,-1.5"]
    assert read_table(tmp_path / "t.csv", ROLES)["arm"].ids() == names
