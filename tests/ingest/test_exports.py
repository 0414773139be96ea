"""Platforms' exports, and strings of answers."""

import re
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import exam_files
import exports
from exam_files import marks, read, read_all, refusal
from fairbank import ingest
from fairbank.analysis.sitting_results import analyse_sitting
from fairbank.core.errors import InputError, Problems
from fairbank.core.sitting import FOCAL, NOT_PRESENTED, OMITTED
from fairbank.ingest.layouts import LAYOUTS
from fairbank.ingest.reading import read_tables
from fairbank.settings import load_settings
from fairbank.settings.audit_file import Layout

EXAM = exam_files.exam(n=200, n_items=12, omit=0.1)
RIGHT = EXAM.scores.fillna(0).to_numpy()
WORTH = {"zipgrade": 1, "rexams": 2, "gradescope": 2, "blackboard": 2}


def exported(folder, layout, settings="", change=lambda table: table):
    return read_all(exports.write(folder, EXAM, layout, settings, change))[0]


def with_cells(row, **cells):
    def change(table):
        table = table.astype(object)
        for name, cell in cells.items():
            table.loc[row, table.filter(regex=name).columns] = cell
        return table

    return change


@pytest.mark.parametrize("layout", WORTH)
@pytest.mark.parametrize("declared", [False, True])
def test_each_export_gives_the_exam(tmp_path, layout, declared):
    sitting = exported(tmp_path, layout, f'layout = "{layout}"' if declared else "")
    assert np.array_equal(marks(sitting), WORTH[layout] * RIGHT)
    assert list(sitting.items["item_id"]) == list(EXAM.cells)
    assert set(sitting.items["max_score"]) == {WORTH[layout]}
    assert np.array_equal(sitting.groupings[0].membership == FOCAL, EXAM.candidates["sex"] == "f")
    assert layout == "gradescope" or np.array_equal(sitting.responses.codes.T == OMITTED, EXAM.cells == "")
    assert not sitting.warnings


@pytest.mark.parametrize("layout", ["zipgrade", "rexams", "gradescope"])
def test_an_export_gives_its_layout_and_its_own_total(tmp_path, layout):
    settings = load_settings(exports.write(tmp_path, EXAM, layout))
    (paper,) = read_tables(settings, ingest.find_sittings(settings)[0], Problems()).papers
    assert paper.layout == layout
    assert np.array_equal(paper.total.numbers(), WORTH[layout] * RIGHT.sum(axis=1))


def test_every_layout_can_be_declared():
    assert {layout.setting for layout in LAYOUTS} == set(get_args(Layout))


def test_a_declared_layout_must_fit(tmp_path):
    with pytest.raises(InputError, match=r'"zipgrade" needs the columns Stu1.* set layout = "blackboard"'):
        exported(tmp_path, "blackboard", 'layout = "zipgrade"')


def test_a_declared_layout_overrides_recognition(tmp_path):
    sitting = read(tmp_path, 'layout = "wide"', responses="id,sex,Q1 /1,Q2 /1\n1,m,1,0\n2,f,0,1\n")
    assert list(sitting.items["item_id"]) == ["Q1 /1", "Q2 /1"]


def test_a_question_that_lacks_a_column_is_refused(tmp_path):
    with pytest.raises(InputError, match='Question 7 has no column "Points"'):
        exported(tmp_path, "zipgrade", change=lambda table: table.drop(columns="Points7"))


def test_zipgrade_with_one_version_keeps_the_options(tmp_path):
    second_key = with_cells(0, **{"^Stu2$": "E", "^Points2$": 1})
    sitting = exported(tmp_path, "zipgrade", change=lambda table: second_key(table[:100]))
    assert list(sitting.items["key"]) == list(EXAM.items["key"].mask(EXAM.items["item_id"] == "Q2", ""))
    assert np.array_equal(marks(sitting)[1:], RIGHT[1:100])
    assert marks(sitting)[0, 1] == 1


def test_zipgrades_longer_headers(tmp_path):
    words = {"Stu": "Student Response", "PriKey": "Primary Answer", "Points": "Points Earned", "Mark": "Grade Mark"}

    def longer(table):
        table = table.rename(columns=lambda name: re.sub(r"^(\D+)(\d+)$", lambda m: f"#{m[2]} {words[m[1]]}", name))
        return table.assign(**{f"#{n} Points Possible": 1 for n in range(1, 13)})

    assert np.array_equal(marks(exported(tmp_path, "zipgrade", change=longer)), RIGHT)


def test_rexams_with_part_marks_penalties_and_a_written_answer(tmp_path):
    export = """\
registration;name;id;sex;points;answer.1;solution.1;check.1;points.1;answer.2;solution.2;check.2;points.2
01;x;a;m;3;10000;11000;0.5;2;00000;00000;0.5;1
02;x;b;f;-1;00100;11000;-0.25;-1;00000;00000;0;0
03;x;c;f;2;00000;11000;0;0;00000;00000;1;2
"""
    sitting = read(tmp_path, responses=export)
    assert (marks(sitting).tolist(), list(sitting.items["max_score"])) == ([[2, 1], [-1, 0], [0, 2]], [4, 2])
    assert np.argwhere(sitting.responses.codes == OMITTED).tolist() == [[0, 2]]


def test_gradescope_leaves_out_the_missing_and_refuses_the_unmarked(tmp_path):
    sitting = exported(tmp_path, "gradescope", change=with_cells(0, **{"pts|Total": "", "Status": "Missing"}))
    assert sitting.candidates_left_out == {"Answered no question": 1}
    with pytest.raises(InputError, match='item "Q3", candidate "0000001": "not yet graded"'):
        exported(tmp_path, "gradescope", change=with_cells(0, **{"^3:": "", "Status": "Ungraded"}))


def test_blackboard_takes_the_manual_score_and_refuses_none(tmp_path):
    essay = {"^Answer 2$": "Because", "^Auto Score 2$": ""}
    assert marks(exported(tmp_path, "blackboard", change=with_cells(0, **{"Manual Score 2$": 1.5})))[0, 1] == 1.5
    with pytest.raises(InputError, match="not yet graded"):
        exported(tmp_path, "blackboard", change=with_cells(0, **essay))


def drawn(table, count=12):
    """Each student has some of the questions, in an order of their own."""
    cells = table.iloc[:, 3:].to_numpy().reshape(len(table), 12, 6)
    order = np.random.default_rng(0).random(cells.shape[:2]).argsort(axis=1)[:, :count]
    own = np.take_along_axis(cells, order[..., None], axis=1)
    own[..., 0] = cells[:, :count, 0]
    return table.iloc[:, :3].join(pd.DataFrame(own.reshape(len(table), -1), columns=table.columns[3 : 3 + 6 * count]))


def by_question_and_user(table):
    words = [name.removesuffix(" 1") for name in table.columns[3:9]]
    rows = pd.DataFrame(table.iloc[:, 3:].to_numpy().reshape(-1, 6), columns=words)
    return table.iloc[:, :3].loc[table.index.repeat(len(rows) // len(table))].reset_index(drop=True).join(rows)


@pytest.mark.parametrize("count", [12, 8])
@pytest.mark.parametrize("arrange", [lambda table: table, by_question_and_user])
def test_blackboards_questions_in_random_order_are_told_by_their_text(tmp_path, count, arrange):
    sitting = exported(tmp_path, "blackboard", change=lambda table: arrange(drawn(table, count)))
    given = sitting.responses.codes.T != NOT_PRESENTED
    assert set(given.sum(axis=1)) == {count}
    assert np.array_equal(marks(sitting), 2 * RIGHT * given)
    assert sitting.items["stem"][2] == "Which holds of topic 003?"


def test_blackboards_shuffled_questions_need_distinct_texts(tmp_path):
    with pytest.raises(InputError, match="twice"):
        exported(tmp_path, "blackboard", change=lambda table: drawn(table).replace("002", "001", regex=True))


PLACES = pd.DataFrame(
    [
        {"CO_POSICAO": 136 + place, "CO_ITEM": 500 + n, "TX_GABARITO": key, "CO_PROVA": form}
        for n, key in enumerate(EXAM.items["key"])
        for form, place in ((1075, n), (1076, 11 - n), (1099, n))
    ]
    + [{"CO_POSICAO": 1, "CO_ITEM": 900, "TX_GABARITO": "A", "CO_PROVA": 1001}]
)


def test_a_position_is_not_one_question_across_forms(tmp_path):
    absent = with_cells(0, **{"_MT$": ""})
    sitting = exported(tmp_path, "enem", change=absent)
    assert sitting.candidates_left_out == {"Answered no question": 1}
    assert list(sitting.items["item_id"][[0, 23]]) == ["MT-1075-Q1", "MT-1076-Q12"]
    assert np.array_equal(marks(sitting)[:99, :12], RIGHT[1:100])
    assert np.array_equal(marks(sitting)[99:, :11:-1], RIGHT[100:])
    assert (sitting.responses.codes[12:, :99] == NOT_PRESENTED).all()
    tests = analyse_sitting(sitting, load_settings(tmp_path)).tests
    assert list(tests["n_reference"] + tests["n_focal"]) == [99] * 12 + [100] * 12


def test_an_items_table_matches_the_forms_questions(tmp_path):
    PLACES.to_csv(tmp_path / "items.csv", index=False, sep=";")
    sitting = exported(tmp_path, "enem")
    assert np.array_equal(marks(sitting), RIGHT)
    assert list(sitting.items["key"]) == list(EXAM.items["key"])
    PLACES.assign(CO_POSICAO=PLACES["CO_ITEM"]).to_csv(tmp_path / "items.csv", index=False)
    assert "Correct its position or its key" in refusal(tmp_path)


def test_one_of_several_tests_is_chosen(tmp_path):
    table = exports.enem(EXAM)
    table = table.join(with_cells(0, _CH="")(table.filter(like="_MT").rename(columns=lambda n: n[:-2] + "CH")))
    assert 'response = "TX_RESPOSTAS_CH"' in refusal(tmp_path, responses=table)
    one = read(tmp_path, '[columns]\nresponse = "TX_RESPOSTAS_CH"')
    assert (len(one.items), one.candidates_left_out) == (24, {"Answered no question": 1})
    both = read(tmp_path, '[analysis]\nmatch_within = "topic"')
    assert both.items["topic"].value_counts().to_dict() == {"MT": 24, "CH": 24}
    assert (both.responses.codes[24:, 0] == NOT_PRESENTED).all()


@pytest.mark.parametrize("gap", ["", "99999"])
def test_enems_two_languages_and_an_annulled_question(tmp_path, gap):
    key, rest = "AAAAA" + "BBBBB" + "CDE" * 13 + "X", "CDE" * 13 + "A"
    export = "NU_INSCRICAO,sex,TP_LINGUA,TX_RESPOSTAS_LC,TX_GABARITO_LC\n"
    sitting = read(tmp_path, responses=f"{export}1,m,0,AAAAB{gap}{rest},{key}\n2,f,1,{gap}ABBBB{rest},{key}\n")
    assert marks(sitting).tolist() == [[1] * 4 + [0] * 6 + [1] * 39, [0] * 6 + [1] * 43]
    assert (sitting.responses.codes[:5, 1] == NOT_PRESENTED).all()
    assert sitting.items_left_out == {"LC-Q50": "Discounted"}


def test_a_key_string_for_each_candidate(tmp_path):
    _, cells, keys = exports.versions(EXAM)
    texts = {"answers": cells.replace("", ".").sum(axis=1), "key": keys.sum(axis=1)}
    table = EXAM.candidates.assign(**texts)
    assert len(read(tmp_path, responses=table).items) == 24
    assert np.array_equal(marks(read(tmp_path, "same_questions = true")), RIGHT)
    assert "different keys" in refusal(tmp_path, responses=table.assign(form="A"))
    table.loc[4, "answers"] = "ABC"
    assert "row 5 of the data" in refusal(tmp_path, responses=table)


def test_spaces_around_strings_are_not_items(tmp_path):
    sitting = read(tmp_path, responses=exports.enem(EXAM).to_csv(index=False).replace(",", ", "))
    assert np.array_equal(marks(sitting)[:100, :12], RIGHT[:100])
    assert len(sitting.items) == 24


@pytest.mark.parametrize("layout", ["zipgrade", "rexams", "blackboard"])
def test_a_row_of_totals_does_not_raise_what_questions_are_worth(tmp_path, layout):
    def with_totals(table):
        totals = table.select_dtypes("number").sum().to_frame().T
        return pd.concat([table, totals.assign(**{exports.EXPORTS[layout][1]: "Total"})])

    sitting = exported(tmp_path, layout, change=with_totals)
    assert set(sitting.items["max_score"]) == {WORTH[layout]}
    assert np.array_equal(marks(sitting), WORTH[layout] * RIGHT)


def test_a_files_own_total_is_no_characteristic_of_its_candidates(cases):
    settings = load_settings(cases / "moodle-rounded-marks")
    sitting = ingest.read_sitting(settings, ingest.find_sittings(settings)[0])
    assert [one.name for one in sitting.covariates if "grade" in one.name.lower()] == []
