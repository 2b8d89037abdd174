"""The report, opened from disk in Chromium."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from conversation import make_diarization, write_words
from floorholder.datatypes.words import Segment, Word
from floorholder.formats.subtitles import read_subtitles
from floorholder.turns import Turn, is_corrected
from report_page import (
    click_lane,
    download_file,
    get_lane_point,
    press_keys,
    read_displayed_rows,
    replace_everywhere,
    save_snapshot,
    seek_to,
    type_after,
)

TURNS = [(1, 6, "A", 0.99), (7, 12, "B", 0.95), (13, 15, "A", 0.4), (20, 28, "B", 0.9)]


def write_noise(path, seconds=30, seed=0):
    soundfile.write(path, np.random.default_rng(seed).normal(0, 0.01, 8000 * seconds), 8000)
    return path


def test_click_starts_playback_and_space_presses_no_button(open_report, tmp_path):
    page = open_report(
        make_diarization(TURNS, audio=write_noise(tmp_path / "50% of #1's <talk>?.wav"))
    )
    click_lane(page, 1, 21)
    expect(page.locator("#clock")).to_have_text(re.compile(r"0:2[2-7]\.\d / 0:30"))
    expect(page.locator("#transcript .playing")).to_contain_text("0:20")
    expect(page.locator("#find-audio")).to_be_hidden()
    page.click("#confirm")
    page.click("#undo")
    page.click("#redo")
    page.focus("#undo")
    press_keys(page, "Space")
    expect(page.locator("#play")).to_contain_text("Play")
    expect(page.locator("#transcript .checked")).to_have_count(1)
    press_keys(page, "Control+z")
    expect(page.locator("#transcript .checked")).to_have_count(0)


def test_moved_audio_is_asked_for_and_another_recording_is_noticed(open_report, tmp_path):
    page = open_report(make_diarization(TURNS, audio=write_noise(tmp_path / "a.wav")))
    moved, prompt = (tmp_path / "a.wav").rename(tmp_path / "moved.wav"), page.locator("#find-audio")
    page.reload()
    expect(prompt).to_contain_text("a.wav, has moved")
    page.set_input_files("#find-audio input", write_noise(tmp_path / "b.wav", seconds=20))
    expect(prompt).to_contain_text("it lasts 0:20, not 0:30")
    page.set_input_files("#find-audio input", moved)
    expect(prompt).to_be_hidden()
    page.set_input_files("#find-audio input", write_noise(tmp_path / "c.wav", seed=1))
    expect(prompt).to_contain_text("not the file that was diarized")
    expect(prompt).to_be_visible()


def test_the_review_list_has_long_uncertain_turns_and_plays_them_in_context(open_report, tmp_path):
    turns = [*TURNS[:2], (13, 13.6, "A", 0.4), (17, 17.2, "A", 0.1), TURNS[3]]
    page = open_report(make_diarization(turns, audio=write_noise(tmp_path / "a.wav")))
    expect(page.locator("#review time")).to_have_text(["0:20", "0:13", "0:07", "0:01"])
    press_keys(page, "n", "n")
    expect(page.locator("#clock")).to_contain_text("0:12")
    expect(page.locator("#play")).to_contain_text("Play")
    expect(page.locator("#clock")).to_contain_text("0:14")


def test_uncertain_count_shows_the_most_similar_speakers(open_report):
    embeddings = np.float32([[1, 0], [0, 1], [0.1, 0.99]])
    diarization = make_diarization([*TURNS, (29, 30, "C", 0.9)], embeddings=embeddings)
    diarization = replace(diarization, speaker_count_probability=0.6, other_speaker_count=2)
    page = open_report(diarization)
    expect(page.locator("#count")).to_have_text("3 speakers found, 60% sure. There may be only 2.")
    expect(page.locator("#similar .name")).to_have_text(["B", "C"])
    page.locator("#similar button").nth(1).click()
    expect(page.locator("#clock")).to_contain_text("0:29")
    page.get_by_text("They are one").click()
    expect(page.locator("#measures tbody th")).to_have_text(["A", "B"])
    expect(page.locator("#measures tbody tr").last).to_contain_text("0:14")


def test_edges_are_dragged_and_a_double_click_adds_a_turn(open_report):
    page = open_report(make_diarization(TURNS))
    click_lane(page, 1, 8)
    page.mouse.move(*get_lane_point(page, 1, 12))
    page.mouse.down()
    page.mouse.move(*get_lane_point(page, 1, 10), steps=3)
    page.mouse.up()
    page.mouse.dblclick(*get_lane_point(page, 0, 17))
    edges = [edge for turn in read_displayed_rows(page) for edge in turn[:2]]
    assert edges == pytest.approx([1, 6, 7, 10, 13, 15, 17, 18, 20, 28], abs=0.05)


def test_edits_survive_a_reload_another_tab_and_a_new_report(open_report, tmp_path):
    page = open_report(make_diarization(TURNS))
    expect(page.locator("#save")).to_be_disabled()
    press_keys(page, "n", "2")
    save_snapshot(page, tmp_path)
    press_keys(page, "e")
    page.keyboard.type("half typed")
    page.reload()
    other = page.context.new_page()
    other.goto(page.url)
    press_keys(other, "ArrowDown")
    type_after(other, "r", "Zoë Park")
    expect(page.locator("#measures")).to_contain_text("Zoë Park")
    press_keys(page, "End", "ArrowUp", "c", "Control+z")
    saved = save_snapshot(page, tmp_path)
    assert saved.turns == [(1, 6, "Zoë Park", 0.99), TURNS[1], (13, 15, "B", 1), TURNS[3]]
    assert saved.segments[0].text == "half typed"

    press_keys(page, "Control+Shift+z")
    open_report(make_diarization(TURNS[:2]))
    assert len(read_displayed_rows(page)) == 2
    orphan = download_file(page, "#save-orphan", tmp_path)
    assert "SPEAKER talk 1 20.000 8.000" in orphan.read_text("utf-8")


def test_checked_turns_of_a_handwritten_file_can_be_unchecked(open_report, tmp_path):
    line = "SPEAKER talk 1 {} 2 <NA> <NA> {} <NA> <NA>\n"
    (earlier := tmp_path / "earlier.rttm").write_text(line.format(8, "B") + line.format(13, "A"))
    page = open_report(make_diarization(TURNS), corrections=earlier)
    expect(page.locator("#transcript .checked")).to_have_text(["0:08", "0:13"])
    click_lane(page, 0, 14)
    page.click("#take-back")
    assert [turn for turn in save_snapshot(page, tmp_path).turns if is_corrected(turn)] == [
        (8, 10, "B", 1)
    ]


def test_earlier_round_is_taken_back_from_the_browser_or_the_file(open_report, tmp_path):
    transcript = write_words(tmp_path / "t.json", (1, 6, "I am Kowalski."), (7, 12, "Hi."))
    page = open_report(make_diarization(TURNS), transcript=transcript)
    original = read_displayed_rows(page)
    replace_everywhere(page, "kowalski", "[NAME]")
    click_lane(page, 1, 8)
    press_keys(page, "j", "1")
    seek_to(page, 17)
    type_after(page, "m 0", "Di")
    corrections, edited = download_file(page, "#save", tmp_path), read_displayed_rows(page)
    assert [row[2:] for row in edited[::3]] == [("A", "I am [NAME]."), ("Di", "")]
    open_report(make_diarization(TURNS), transcript=transcript, corrections=corrections)
    assert "Kowalski" not in (tmp_path / "out/talk.html").read_text("utf-8")
    for is_other_browser in False, True:
        if is_other_browser:
            page.evaluate("localStorage.clear()")
            page.reload()
            expect(page.locator("#corrected")).to_be_hidden()
            page.set_input_files("#corrections-file", corrections)
        assert read_displayed_rows(page) == edited
        expect(page.locator("#status")).to_be_empty()
        for count in (3, 2, 1):
            expect(page.locator("#corrections .row")).to_have_count(count)
            page.locator("#corrections .row").first.click()
            press_keys(page, "u")
        assert read_displayed_rows(page) == original


def test_page_says_when_the_exports_lack_its_edits(open_report, tmp_path):
    page = open_report(make_diarization(TURNS))
    press_keys(page, "n", "2")
    first_round = download_file(page, "#save", tmp_path / "first")
    press_keys(page, "Delete")
    download_file(page, "#save", tmp_path / "second")
    open_report(make_diarization(TURNS), corrections=first_round)
    assert len(read_displayed_rows(page)) == 3
    expect(page.locator("#status")).to_contain_text("The exports lack edits")


def test_turns_that_sound_like_a_new_speaker_are_suggested(open_report):
    turns = [(3 * n, 3 * n + 2, "A", 0.9) for n in range(8)]
    voices = np.eye(2)[[0, 1, 0, 0, 1, 0, 1, 1]]
    span_embeddings = np.hstack([[turn[:2] for turn in turns], voices]).astype(np.float32)
    page = open_report(make_diarization(turns, span_embeddings=span_embeddings))
    click_lane(page, 0, 4)
    type_after(page, "a 0", "Di")
    expect(page.locator("#suggestions time")).to_have_text(["0:12", "0:18", "0:21"])
    assert [row[2] for row in read_displayed_rows(page)].count("Di") == 1
    page.locator("#suggestions .row").first.click()
    press_keys(page, "y")
    expect(page.locator("#suggestions time")).to_have_text(["0:18", "0:21"])
    page.click("#accept-all")
    assert [row[2] for row in read_displayed_rows(page)] == [
        ("A", "Di")[n] for n in voices.argmax(axis=1)
    ]
    expect(page.locator("#suggested")).to_be_hidden()


def test_text_and_subtitles_are_saved_as_corrected(open_report, tmp_path):
    transcript = write_words(tmp_path / "t.json", (1, 6, "Hello there."))
    page = open_report(make_diarization(TURNS), transcript=transcript)
    press_keys(page, "ArrowDown")
    type_after(page, "e", "Hello <you> & co.")
    type_after(page, "r", "Zoë Park")
    text = download_file(page, "#save-txt", tmp_path).read_text("utf-8")
    assert text == "[00:00:01.0] Zoë Park: Hello <you> & co.\n"
    [cue] = read_subtitles(download_file(page, "#save-vtt", tmp_path))
    assert cue[:4] == (1, 6, "Hello <you> & co.", "Zoë Park")
    [cue] = read_subtitles(download_file(page, "#save-srt", tmp_path))
    assert cue.text == "Zoë Park: Hello <you> & co."


def test_errors_are_drawn_in_their_colors(open_report):
    reference = [Turn(1, 6, "x"), Turn(7, 15, "y"), Turn(20, 26, "y")]
    page = open_report(make_diarization(TURNS), reference)
    expect(page.locator("#summary")).to_contain_text("DER 26.3%")
    pixel = """([seconds, y]) => { const canvas = document.querySelector("#lanes");
        return [...canvas.getContext("2d").getImageData(canvas.width * seconds / 30, y, 1, 1).data]
    }"""
    assert page.evaluate(pixel, [12.5, 126]) == [0xE9, 0xA1, 0x00, 255]
    assert page.evaluate(pixel, [27.5, 134]) == [0x17, 0x95, 0xD4, 255]
    assert page.evaluate(pixel, [14.5, 142]) == [0xD9, 0x2D, 0x3F, 255]


def test_names_and_words_stay_text(open_report, tmp_path):
    text = '</script><!--<b>"$title"</b>&amp;'
    (tmp_path / "t.json").write_text(json.dumps([{"start": 1, "end": 2, "text": text}]))
    diarization = make_diarization([(1, 3, text), (4, 5, "constructor")], recording="<b>&lt;")
    page = open_report(diarization, transcript=tmp_path / "t.json")
    expect(page.locator("h1")).to_have_text("<b>&lt;")
    expect(page.locator("#transcript .row").first).to_have_text(f"0:01{text}{text}")
    expect(page.locator("#follows td")).to_have_text(["", "0", "1", ""])
    assert page.locator("b").count() == 0


def test_words_without_speech_can_be_given_a_speaker(open_report, tmp_path):
    page = open_report(make_diarization([], 0.0))
    expect(page.locator("#summary")).to_contain_text("no speech")
    press_keys(page, *"npvcsul", "ArrowUp", "Delete")
    unattributed = [Segment([Word(" Hi", 2, 3)])]
    open_report(replace(make_diarization([]), segments=unattributed))
    press_keys(page, "ArrowDown", "c")
    expect(page.locator("#status")).to_contain_text("Give these words a speaker")
    type_after(page, "a 0", "Ann")
    assert read_displayed_rows(page) == [(2, 3, "Ann", "Hi")]
    assert [s.name for s in save_snapshot(page, tmp_path).speakers] == ["Ann"]


def test_names_are_whole_on_a_phone(open_report):
    page = open_report(make_diarization([(1, 6, "Dr. Alexandria Montgomery-Featherstone"), *TURNS]))
    page.set_viewport_size({"width": 400, "height": 800})
    overflowing = """[...document.querySelectorAll("html, #names input, .row, button")]
        .filter((node) => node.scrollWidth > node.clientWidth).map((node) => node.outerHTML)"""
    expect(page.locator("#transcript .row")).to_have_count(5)
    assert page.evaluate(overflowing) == []
    expect(page.locator("#names kbd").first).to_be_visible()
    page.locator("#transcript .row").last.click()
    page.locator("#tables").scroll_into_view_if_needed()
    press_keys(page, "Home", "s")
    expect(page.locator("#status")).to_contain_text("Move the playhead")
    expect(page.locator("#status")).to_be_in_viewport(ratio=1)


def test_four_hours_have_few_rows_and_few_stops_for_the_tab_key(open_report):
    turns = [(2 * i, 2 * i + 1.5, "ABCD"[i % 4], 0.1 if i == 7000 else 0.9) for i in range(7200)]
    page = open_report(make_diarization(turns, 4 * 3600))
    press_keys(page, "n")
    expect(page.locator("#transcript .selected")).to_be_in_viewport()
    expect(page.locator("#transcript .selected")).to_contain_text("3:53:20")
    assert page.locator(".row").count() < 300
    stops = """[...document.querySelectorAll("*")]
        .filter((node) => node.tabIndex >= 0 && node.checkVisibility()).length"""
    assert page.evaluate(stops) < 37
    seek_to(page, 11.2)
    press_keys(page, "Shift+ArrowDown")
    expect(page.locator("#clock")).to_contain_text("5:11.2")
