import pytest
from table_files import write_workbook

from regretless import InputError
from regretless.envs.river.management.survey import PRESENT
from regretless.formats.river_surveys import read_surveys
from regretless.formats.rivers import read_river


@pytest.fixture
def read(tmp_path):
    def read(content, species="tamarisk", **options):
        (tmp_path / "river.csv").write_text("COMID,toCOMID,habitats\n1001,0,4\n1002,1001,10\n")
        path = tmp_path / ("surveys.csv" if isinstance(content, str) else "surveys.xlsx")
        path.write_text(content) if isinstance(content, str) else write_workbook(path, data=content)
        return read_surveys(path, read_river(tmp_path / "river.csv", species=species), **options)

    return read


@pytest.mark.parametrize("years", [(2020, 2022), ("3.5.2020", "2022-06-01 00:00:00")])
def test_years_have_gaps_and_rows_any_order(read, years):
    surveys = read(
        "reach,year,tamarisk,native,treatment\n"
        '"1,002",{1},3,,restore\n1001,{0},1,2,Eradicate & restore\n1002,{0},,,eradicate\n'.format(
            *years
        )
    )
    history = surveys.river.survey.history
    assert history.surveyed_years.tolist() == [2020, 2022]
    assert history.counts.tolist() == [[[1, 2], [-1, -1]], [[-1, -1]] * 2, [[-1, -1], [3, -1]]]
    assert history.treatments[:2].tolist() == [[3, 1], [-1, -1]]
    assert surveys.set_aside == 1


@pytest.mark.parametrize(
    ("heading", "cells", "counts"),
    [
        ("Knotweed", (1, 7), [1, 7]),
        ("knotweed", ("2%", "66%"), [1, 7]),
        ("Knotweed cover", (2, 66), [1, 7]),
        ("cover", (0.02, 0.66), [1, 7]),
        ("cover (%)", (0, 2), [0, 1]),
        ("knotweed", ("Yes", "no"), [PRESENT, 0]),
        ("present", (0, 1), [0, PRESENT]),
        ("knotweed", (True, ""), [PRESENT, -1]),
    ],
)
def test_counts_cover_and_presence(read, heading, cells, counts):
    rows = [["COMID", "Year", heading], [1001, 2024, cells[0]], [1002, 2024, cells[1]]]
    for content in rows, "\n".join(",".join(map(str, row)) for row in rows):
        assert read(content, "knotweed").river.survey.counts[:, 0].tolist() == counts


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1003,2024,1,", "line 3, column 'reach': the river has no reach '1003'"),
        ("1001.0,2024,2,", "line 3.*'1001' is counted twice in 2024; the other is on line 2"),
        ("1002,24,1,", "line 3, column 'year': should be a year"),
        ("1002,1904,1,", "span 100 years"),
        ("1002,2024,11,", "line 3.*more than the reach's 10"),
        ("1002,2024,0.4,", "line 3.*if this is cover"),
        ("1002,2024,yes,", "line 2.*should be yes or no"),
        ("1002,2024,none,", "line 3.*write 0"),
        ("1002,2024,1,burn", "line 3, column 'treatment'"),
    ],
)
def test_faults_are_refused_with_their_line(read, row, message):
    with pytest.raises(InputError, match=message):
        read(f"reach,year,tamarisk,treatment\n1001,2024,2,\n{row}\n")


def test_counts_of_natives_are_not_taken_for_cover(read):
    with pytest.raises(InputError, match="'native' may be counts"):
        read("reach,cover,native\n1001,50,2\n")
    assert read("reach,cover,native\n1001,50,25\n").river.survey.counts[0].tolist() == [2, 1]


def test_the_surveys_give_habitats_only_where_the_river_has_none(read, tmp_path):
    with pytest.raises(InputError, match="line 2, column 'habitats': this reach has 4"):
        read("reach,tamarisk,habitats\n1001,5,6\n")
    (tmp_path / "bare.csv").write_text("reach,downstream\n1001,\n1002,\n")
    river = read_surveys(tmp_path / "surveys.csv", read_river(tmp_path / "bare.csv")).river
    assert (river.survey.habitats.tolist(), river.assumed.tolist()) == ([6, 4], [False, True])


def test_a_column_of_years_is_not_passed_over(read):
    with pytest.raises(InputError, match="'Yr' may be meant"):
        read("reach,Yr,tamarisk\n1001,2023,1\n1002,2024,1\n")
    assert read("reach,tamarisk\n1001,1\n").river.survey.history is None


def test_a_trace_of_cover_is_no_share_where_the_heading_says_percent(read):
    rows = [["reach", "Percent cover"], [1001, 0.5], [1002, 0.9]]
    text = "\n".join(",".join(map(str, row)) for row in rows)
    assert read(text).river.survey.counts[:, 0].tolist() == [1, 1]
    assert read(rows).river.survey.counts[:, 0].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("heading", "cells", "counts"),
    [
        ("cover", [(0.5, "0%"), 70], [2, 7]),
        ("cover", ["50%", 70], [2, 7]),
        ("cover", [(1, 9), 0], [4, 0]),
        ("cover", [(0.5, '0.0"%"'), (0.9, "0.0%;[Red]-0.0%")], [1, 9]),
        ("cover", [(0.5, "0.00_%"), 0.9], [2, 9]),
        ("Percent cover", [(0.5, 10), (0.9, 10)], [2, 9]),
        ("tamarisk", [(1, "0%"), (0, "0%")], [4, 0]),
        ("tamarisk", [(0.5, "0%"), 70], [2, 7]),
    ],
)
def test_a_workbooks_cover_is_what_its_cells_show(read, heading, cells, counts):
    rows = [["reach", heading], [1001, cells[0]], [1002, cells[1]]]
    assert read(rows).river.survey.counts[:, 0].tolist() == counts


def test_each_plants_cover_has_its_own_format(read):
    rows = [["reach", "cover", "native_cover"], [1001, 25, (0.5, "0%")], [1002, (0.2, "0%"), 60]]
    assert read(rows).river.survey.counts.tolist() == [[1, 2], [2, 6]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([["reach", "cover"], [1001, (1, "0%")], [1002, 1]], "row 3.*'cover'.*1% or 100%"),
        ([["reach", "cover"], [1001, 0.4], [1002, (0.4, "0%")]], "row 2.*0.4% or 40%"),
        ([["reach", "tamarisk"], [1001, (0.4, "0%")], [1002, 3]], "row 3.*3% or a count"),
        ([["reach", "cover"], [1001, (35, "0%")]], "row 2.*0 to 100%, not 3500%"),
        ("reach,cover,native_cover\n1001,35%,0.5", "line 2.*'native_cover'.*0.5% or 50%"),
        ("reach,species,cover\n1001,tamarisk,30\n1002,willow,80", "line 3.*several species"),
        ("reach,year,tamarisk\n1001,2024,1\n1002,2120,2", "line 3.*future"),
    ],
)
def test_what_would_be_misread_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
