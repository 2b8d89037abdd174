import json

import pytest

from floorholder.cli import main
from floorholder.formats.rttm import format_rttm
from floorholder.turns import Turn


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ref").write_text(
        format_rttm("a", [Turn(0, 6, "x"), Turn(4, 8, "y")]) + format_rttm("b", [Turn(0, 10, "x")])
    )
    (tmp_path / "hyp").mkdir()
    (tmp_path / "hyp/a.rttm").write_text(format_rttm("a", [Turn(0, 9, "1")]))
    (tmp_path / "hyp/c.rttm").write_text(format_rttm("c", [Turn(0, 9, "1")]))
    (tmp_path / "uem").write_text("a 1 20 30\nb 1 20 30\n")


def test_json_pools_the_recordings_of_the_reference(capsys, caplog):
    assert main(["score", "ref", "--json", "hyp"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["overall"] == pytest.approx(
        {"scored": 20, "missed": 12, "false_alarm": 1, "confusion": 2, "der": 75, "jer": 700 / 9}
    )
    assert {name: row["der"] for name, row in report["recordings"].items()} == {"a": 50, "b": 100}
    assert caplog.messages == [
        "not in the hypothesis, so all missed: b",
        "not in the reference, so not scored: c",
    ]


def test_table_header_states_scoring_rules(capsys):
    main(["score", "ref", "hyp", "--collar", "0.5", "--skip-overlap"])
    rules, _, first, _, overall = capsys.readouterr().out.splitlines()
    assert rules == (
        "Region: the span of reference and hypothesis together. "
        "Collar: 0.5 s on each side. Overlap: not scored."
    )
    assert first.split() == ["a", "4.00", "0.00", "12.50", "25.00", "37.50", "66.67"]
    assert overall.split()[:2] == ["OVERALL", "13.00"]


def test_empty_region_gives_undefined_der(capsys):
    main(["score", "ref", "hyp", "--uem", "uem"])
    assert capsys.readouterr().out.split()[-7:] == ["OVERALL", "0.00", *["undefined"] * 5]
    main(["score", "ref", "hyp", "--uem", "uem", "--json"])
    assert json.loads(capsys.readouterr().out)["overall"]["der"] is None


def test_negative_collar_is_rejected(caplog):
    assert main(["score", "ref", "hyp", "--collar", "-1"]) == 1
    assert caplog.messages == ["--collar -1 is negative"]


def test_uem_directory_allows_duplicates_but_not_conflicts(tmp_path, capsys, caplog):
    (tmp_path / "uems").mkdir()
    for name, text in [("a", "a 1 0 4\n"), ("all", "a 1 0 4\nb 1 0 1\n")]:
        (tmp_path / f"uems/{name}.uem").write_text(text)
    main(["score", "ref", "hyp", "--uem", "uems", "--json"])
    assert json.loads(capsys.readouterr().out)["overall"]["der"] == 20
    (tmp_path / "uems/b.uem").write_text("b 1 0 2\n")
    assert main(["score", "ref", "hyp", "--uem", "uems"]) == 1
    assert "recording b has other regions in" in caplog.text


@pytest.fixture
def systems(tmp_path):
    """Errors that vary widely by recording, and are always one point lower in the second."""
    ends = {"reference": lambda n: 100, "old": lambda n: 90 - 8 * n, "new": lambda n: 91 - 8 * n}
    for name, end in ends.items():
        turns = (format_rttm(f"r{n}", [Turn(0, end(n), "x")]) for n in range(10))
        (tmp_path / name).write_text("".join(turns))
    return list(ends)


def test_comparison_uses_paired_bootstrap(systems, capsys):
    assert main(["score", *systems, "--json"]) == 0
    old, new = json.loads(capsys.readouterr().out)["systems"]
    assert (old["overall"]["der"], new["der"]["value"], new["hypothesis"]) == (46, 45, "new")
    assert new["difference"] == {"value": -1, "low": -1, "high": -1}
    assert (new["der"]["low"], new["der"]["high"]) == pytest.approx((30.8, 59.2), abs=1)
    main(["score", *systems])
    assert capsys.readouterr().out.splitlines()[3].split()[-3:] == ["-1.00", "[-1.00,", "-1.00]"]


def test_single_source_gives_no_interval(systems, tmp_path, capsys):
    (tmp_path / "sources.tsv").write_text("".join(f"r{n}\tmeeting\n" for n in range(10)))
    main(["score", *systems, "--sources", "sources.tsv", "--json"])
    new = json.loads(capsys.readouterr().out)["systems"][1]
    assert new["difference"] == {"value": -1, "low": None, "high": None}


def test_warning_names_hypothesis_file(caplog):
    main(["score", "ref", "ref", "hyp"])
    assert caplog.messages[0] == "not in hyp, so all missed: b"
