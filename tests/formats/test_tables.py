import pytest

from floorholder.common.errors import InputError
from floorholder.formats.tables import format_roles, read_roles, read_rows, read_speaker_counts

ROLES = {"007": {"Ann_Lee": "PM", "NA": "UI"}}


@pytest.fixture
def write_table(tmp_path):
    def write_text(text):
        (tmp_path / "table").write_bytes(text.encode())
        return tmp_path / "table"

    return write_text


@pytest.mark.parametrize(
    "text",
    [
        format_roles(ROLES),
        "007 Ann_Lee PM\n007   NA\tUI",
        "007\tAnn Lee\tPM\n007\tNA\tUI",
        "007, Ann Lee, pm\n007, NA, ui\n",
        '\ufeffRoles, 2024;;\r\n;;\r\nMeeting;Speaker ID;ROLE\r\n"007";"Ann Lee";Pm\r\n007;NA;UI;',
        "\trole\tnote\tspeaker\trecording\n0\tPM\t\tAnn Lee\t007\n1\tUI\tlate, left\tNA\t007\n",
        format_roles(ROLES) * 2,
    ],
)
def test_read_roles_accepts_spreadsheet_dialects(write_table, text):
    assert read_roles(write_table(text)) == ROLES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a ann PM\na bob\n", ":2: no role; expected recording, speaker, role"),
        ("a ann PM\na bob lee UI\n", ":2: too many cells"),
        ("recording\tspeaker\trole\na\t\tPM\n", ":2: no speaker"),
        ("a ann PM\0", ":1: .* control character"),
        ("a ann PM\na ann UI\n", ":2: ann is already PM"),
    ],
)
def test_read_roles_error_names_line_and_cause(write_table, text, message):
    with pytest.raises(InputError, match=message):
        read_roles(write_table(text))


@pytest.mark.parametrize(
    "text",
    [
        "007 2\n#1 4\n",
        "# counts\n007,2.0\n#1,4\n",
        "File;Number of speakers\n007;2,00\n#1;4",
        "num_spk reco\n2 007\n4 #1\n2 007",
    ],
)
def test_read_speaker_counts_accepts_spreadsheet_dialects(write_table, text):
    assert read_speaker_counts(write_table(text)) == {"007": 2, "#1": 4}


@pytest.mark.parametrize("row", ["b 0", "b -1", "b 65", "b 2.5", "b 1.000", "b two", "b", "a 3"])
def test_read_speaker_counts_rejects_invalid_count(write_table, row):
    with pytest.raises(InputError, match="table:2: "):
        read_speaker_counts(write_table(f"a 2\n{row}\n"))


def test_read_speaker_counts_warns_about_rows_above_header(write_table, caplog):
    assert read_speaker_counts(write_table("a,2\nrecording,speakers\n")) == {}
    assert "table:1: above the header" in caplog.text
    assert "holds no speaker counts" in caplog.text


def test_ids_may_contain_other_separators(write_table):
    assert read_speaker_counts(write_table("a 2\nlee,_ann 3\n")) == {"a": 2, "lee,_ann": 3}
    assert read_speaker_counts(write_table("lee,_ann 3\n")) == {"lee,_ann": 3}


@pytest.mark.parametrize("header", ["", "id,name,role\n", "File,Speaker label,Roles\n"])
def test_read_roles_accepts_spaces_and_unknown_headings(tmp_path, header):
    (tmp_path / "roles").write_text(f"{header}a,Ann Lee,Project manager\n")
    assert read_roles(tmp_path / "roles") == {"a": {"Ann_Lee": "PROJECT_MANAGER"}}


def test_text_cells_keep_their_spaces(write_table):
    columns = {"name": "name", "replacement": "replacement"}
    rows = read_rows(write_table("Ann Lee,the nurse\n"), columns, is_text=True)
    assert list(rows) == [(1, ["Ann Lee", "the nurse"])]
    with pytest.raises(InputError, match=":1: no replacement"):
        list(read_rows(write_table("Ann Lee\n"), columns, is_text=True))


def test_cells_are_normalized(tmp_path):
    (tmp_path / "roles").write_text("a Ann doctor.\na Bo \uff24octor\n")
    assert read_roles(tmp_path / "roles") == {"a": {"Ann": "DOCTOR", "Bo": "DOCTOR"}}
    (tmp_path / "counts").write_text("a;1.2E+01\nb;3,00\n")
    assert read_speaker_counts(tmp_path / "counts") == {"a": 12, "b": 3}
