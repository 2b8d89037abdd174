import json
import shutil

import pytest

from floorholder import shipped
from floorholder.common.errors import InputError
from floorholder.config.settings import Settings
from floorholder.models.loading import load_role_model, load_thresholds
from floorholder.models.voice_model import select_voice_model
from stand_in_model import build_stand_in_model


def load_roles(**options):
    return load_role_model(settings := Settings(**options), select_voice_model(settings))


def load_name_thresholds(**options):
    return load_thresholds(settings := Settings(**options), select_voice_model(settings))


def write_tuned_roles(digest, directory):
    description = shutil.copytree(shipped.ROLES, directory / "roles") / "roles.json"
    tuned = json.loads(description.read_text()) | {"voice_model": digest, "scale": 3.0}
    description.write_text(json.dumps(tuned))
    return directory


@pytest.mark.parametrize("digest", ["d0e736a9ef6a", "c0c706584342"])
def test_roles_tuned_with_a_shipped_network_serve_wherever_that_runs(digest, tmp_path):
    directory = write_tuned_roles(digest, tmp_path)
    (tmp_path / "model.onnx").write_bytes(build_stand_in_model())
    for voice_model in "small", str(tmp_path / "model.onnx"):
        assert load_roles(models=directory, voice_model=voice_model).scale == 3
    with pytest.raises(InputError, match=f"tuned with the voice model {digest}"):
        load_roles(models=directory, system="paper")


def test_roles_tuned_with_another_voice_model_are_refused(tmp_path):
    with pytest.raises(InputError, match="tuned with the voice model 0123"):
        load_roles(models=write_tuned_roles("0123", tmp_path))


def test_name_thresholds_were_fitted_for_the_shipped_network():
    fitted = json.loads(shipped.NAME_THRESHOLDS.read_text())
    assert fitted["voice_model"] == select_voice_model(Settings()).version


def test_a_name_threshold_that_the_user_fitted_or_gave_is_used(tmp_path):
    content = json.loads(shipped.BACK_END.read_text())
    (tmp_path / "back_end.json").write_text(json.dumps(content))
    assert load_name_thresholds(models=tmp_path) == load_name_thresholds()
    (tmp_path / "back_end.json").write_text(json.dumps(content | {"same_voice": 0.9}))
    assert load_name_thresholds(models=tmp_path) == (0.9, 0.9)
    assert load_name_thresholds(models=tmp_path, name_threshold=0.0) == (0, 0)
