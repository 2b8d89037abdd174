import pytest

from floorholder.storage.manifest import MANIFEST_NAME, OutputManifest


@pytest.fixture
def manifest(tmp_path):
    manifest = OutputManifest(tmp_path / "work")
    manifest.write_result("a", {"a.rttm": "ours", "a.ark": "bulk"}, "audio 1")
    return manifest


def test_a_result_is_current_for_its_inputs_even_after_a_move(manifest, tmp_path):
    moved = OutputManifest(manifest.directory.rename(tmp_path / "moved"))
    assert moved.get_current_entry("a", "audio 1")
    assert not moved.get_current_entry("a", "audio 2")


@pytest.mark.parametrize(
    ("name", "text"), [("a.rttm", "OURS"), ("a.ark", "bul"), (MANIFEST_NAME, '{"key"')]
)
def test_a_damaged_result_is_not_current(manifest, name, text):
    (manifest.directory / name).write_text(text)
    assert OutputManifest(manifest.directory).get_current_entry("a") is None


def test_every_edit_by_hand_is_kept(manifest):
    for text in ("first", "second"):
        (manifest.directory / "a.rttm").write_text(text)
        manifest.write_result("a", {"a.rttm": "ours"})
    manifest.discard_result("a")
    backups = {path.parent.name: path.read_text() for path in manifest.directory.rglob("a.*")}
    assert backups == {"kept1": "first", "kept2": "second"}


def test_a_manifest_file_cannot_reach_outside_its_directory(manifest, tmp_path):
    (tmp_path / "mine.wav").write_text("bulk")
    manifest_file = manifest.directory / MANIFEST_NAME
    manifest_file.write_text(manifest_file.read_text().replace("a.ark", "../mine.wav"))
    OutputManifest(manifest.directory).discard_result("a")
    assert (tmp_path / "mine.wav").read_text() == "bulk"


def test_what_another_process_writes_and_compacts_is_seen(manifest):
    other = OutputManifest(manifest.directory)
    other.write_result("a", {"a.rttm": "newer"}, "audio 2")
    other.compact_entries()
    manifest.write_result("b", {"b.rttm": "more"})
    assert manifest.get_current_entry("a", "audio 2")
    assert sorted(path.name for path in manifest.directory.glob("[!.]*")) == ["a.rttm", "b.rttm"]
