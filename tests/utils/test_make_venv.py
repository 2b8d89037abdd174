"""When .venv is created, updated or reused. venv and pip are faked."""

import errno
import fcntl
import importlib
import shutil
import subprocess
import sysconfig

import pytest

from recipe_support import ROOT

VERSIONED_PYTHON = f"python{sysconfig.get_python_version()}"


class Checkout:
    def __init__(self, root):
        self.root, self.calls, self.interrupts_pip = root, [], False

    def run(self, command, check):
        venv = self.root / ".venv"
        action = "clear" if "--clear" in command else command[2]
        self.calls.append(action)
        if action == "clear":
            shutil.rmtree(venv)
        elif action == "venv":
            (venv / "bin").mkdir()
            for name in ("python", VERSIONED_PYTHON, "pip"):
                (venv / "bin" / name).touch(0o755)
        elif self.interrupts_pip:
            raise KeyboardInterrupt

    def run_install(self):
        self.calls = []
        importlib.import_module("make_venv").install_environment(self.root)
        return self.calls


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    checkout = Checkout(tmp_path / "a b")
    checkout.root.mkdir()
    (checkout.root / "requirements.lock").write_text("numpy==2\n")
    monkeypatch.syspath_prepend(ROOT / "utils")
    monkeypatch.setattr(subprocess, "run", checkout.run)
    assert checkout.run_install() == ["venv", "pip"]
    return checkout


def test_path_sh_accepts_the_stamp(checkout):
    assert checkout.run_install() == []
    path_sh = shutil.copy(ROOT / "path.sh", checkout.root)  # without utils/, it cannot install
    assert subprocess.call(["bash", "-c", '. "$0"', path_sh]) == 0
    (checkout.root / "requirements.lock").write_text("numpy==3\n")
    assert subprocess.call(["bash", "-c", '. "$0"', path_sh]) == 1


def test_new_lock_reuses_venv_and_interruption_forces_rebuild(checkout):
    (checkout.root / "requirements.lock").write_text("numpy==3\n")
    checkout.interrupts_pip = True
    with pytest.raises(KeyboardInterrupt):
        checkout.run_install()
    assert checkout.calls == ["pip"]
    checkout.interrupts_pip = False
    assert checkout.run_install() == ["clear", "venv", "pip"]


def test_moved_checkout_forces_rebuild(checkout, tmp_path):
    checkout.root = checkout.root.rename(tmp_path / "moved")
    assert checkout.run_install() == ["clear", "venv", "pip"]


def test_other_python_version_forces_rebuild(checkout):
    bin_directory = checkout.root / ".venv" / "bin"
    (bin_directory / VERSIONED_PYTHON).rename(bin_directory / "python3.11")
    (checkout.root / "requirements.lock").write_text("numpy==3\n")
    assert checkout.run_install() == ["clear", "venv", "pip"]


@pytest.mark.parametrize("error_number", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_installs_on_a_file_system_without_locks(checkout, monkeypatch, capsys, error_number):
    def refuse_lock(*_):
        raise OSError(error_number, "no locks")

    (checkout.root / "requirements.lock").write_text("numpy==3\n")
    monkeypatch.setattr(fcntl, "flock", refuse_lock)
    monkeypatch.setattr("sys.argv", ["make_venv.py", str(checkout.root)])
    importlib.import_module("make_venv").main()
    assert (checkout.root / ".venv/installed").read_text().endswith("numpy==3\n")
    assert "Cannot lock" in capsys.readouterr().out


def test_unwritable_lock_file_exits_with_a_message(checkout, monkeypatch):
    (checkout.root / ".venv.lock").mkdir()
    monkeypatch.setattr("sys.argv", ["make_venv.py", str(checkout.root)])
    with pytest.raises(SystemExit, match=r"Could not make \.venv.*\.venv\.lock"):
        importlib.import_module("make_venv").main()
