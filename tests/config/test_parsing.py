import argparse
from pathlib import Path

import pytest

from floorholder.common.errors import InputError
from floorholder.config.parsing import (
    add_options,
    format_conf,
    make_settings,
    settings_from_arguments,
)
from floorholder.config.settings import Settings


def parse_arguments(*arguments):
    parser = argparse.ArgumentParser()
    add_options(parser)
    return settings_from_arguments(parser.parse_args(arguments))


@pytest.fixture
def conf(tmp_path):
    def write_conf(text):
        (tmp_path / "my.conf").write_bytes(text.encode())
        return str(tmp_path / "my.conf")

    return write_conf


def test_the_three_ways_of_giving_options_agree(conf):
    expected = Settings(num_speakers=3, link=True, format=("rttm", "srt"), voices=Path("my voices"))
    arguments = [
        "--num_speakers",
        "3",
        "--link",
        "true",
        "--format=rttm,SRT",
        "--voices",
        "my voices",
    ]
    assert parse_arguments(*arguments) == expected
    assert expected == make_settings(
        num_speakers=3, link=True, format=["rttm", "srt"], voices="my voices", roles=None
    )
    for text in (
        "--num-speakers=3\n--link=true\n--format=rttm,srt\n--voices=my voices\n",
        "\ufeff# mine\r\n\r\n--NUM_SPEAKERS = 3 # ours\r\n--link # on\r\nformat=rttm, srt\r\n"
        '--voices "my voices"',
    ):
        assert make_settings(conf(text)) == expected
    assert parse_arguments() == make_settings() == Settings()


def test_the_command_line_wins_over_the_conf_file(conf):
    config = conf("--num-speakers=3\n--link=true\n--min-pause=0.5\n")
    assert parse_arguments("--link", "false", "--num-speakers=", "--config", config) == Settings(
        min_pause=0.5
    )


def test_a_list_keeps_repeated_numbers_but_not_repeated_choices():
    settings = parse_arguments("--count-shares", "4,4,1,1,1", "--format", "srt,rttm,srt")
    assert (settings.count_shares, settings.format) == ((4, 4, 1, 1, 1), ("srt", "rttm"))


def test_paper_names_the_shipped_conf():
    assert parse_arguments("--config", "paper").system == "paper"


@pytest.mark.parametrize(
    "name", ["a b", "a #b", "#a", "it's", '"a"', "a\\b", " é ", "a=b", "\"' #"]
)
def test_a_written_conf_gives_the_same_settings(conf, name):
    settings = make_settings("paper", speech=name, min_pause=0.1 + 0.2, format="srt,vtt")
    assert make_settings(conf(format_conf(settings))) == settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_speakers": 0}, "whole number from 1 to 64"),
        ({"max_speakers": 65}, "whole number from 1 to 64"),
        ({"num_speakers": 2.5}, "whole number"),
        ({"num_speakers": True}, "needs a value"),
        ({"min_pause": -1}, "a number from 0"),
        ({"min_pause": "nan"}, "a number from 0"),
        ({"min_pause": "0,5"}, "a number from 0"),
        ({"link": "yes"}, "one of true, false"),
        ({"channels": None}, "needs a value"),
        ({"format": "rttm,doc"}, "'doc', but must be one of rttm"),
        ({"format": ","}, "must be one of"),
        ({"voices": "a\0"}, "null character"),
        ({"num_speaker": 2}, "unknown option --num-speaker; did you mean --num-speakers"),
        ({"min_speakers": 3, "max_speakers": 2}, "--min-speakers 3 conflicts with --max-speakers"),
        ({"num_speakers": 3, "max_speakers": 2}, "--num-speakers 3 conflicts with --max-speakers"),
        ({"num_speakers": 1, "min_speakers": 2}, "--min-speakers 2 conflicts with --num-speakers"),
    ],
)
def test_bad_values_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make_settings(**options)


@pytest.mark.parametrize("line", ["--lnk=true", "--link=1", "--voices", "[settings]", "-link=true"])
def test_a_bad_conf_line_is_named(conf, line):
    with pytest.raises(InputError, match=r"my\.conf:2: "):
        make_settings(conf(f"--link=true\n{line}\n"))


@pytest.mark.parametrize("text", ["-1.5", "-.5", "-2e-3", "3", "-1e9"])
def test_merge_bias_accepts_any_finite_number(text, conf):
    expected = Settings(merge_bias=float(text))
    assert (
        parse_arguments("--merge-bias", text) == make_settings(merge_bias=float(text)) == expected
    )
    for content in f"--merge-bias {text}\n", format_conf(expected):
        assert make_settings(conf(content)) == expected


@pytest.mark.parametrize("text", ["nan", "inf", "-inf", "more"])
def test_merge_bias_rejects_other_values(text):
    with pytest.raises(InputError, match="must be a finite number"):
        make_settings(merge_bias=text)
