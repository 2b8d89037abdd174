"""Make .venv from requirements.lock, with the project installed in place. path.sh calls this.

usage: make_venv.py ROOT

.venv/installed, written last, holds the checkout's path and the lock, so that path.sh can tell
when either has changed.
"""

import compileall
import fcntl
import subprocess
import sys
import sysconfig
from pathlib import Path


def install_environment(root: Path) -> None:
    venv, lock = root / ".venv", root / "requirements.lock"
    stamp, incomplete_marker = venv / "installed", venv / "unfinished"
    expected_stamp = f"{root}\n{lock.read_text(encoding='utf-8')}"
    actual_stamp = stamp.read_text(encoding="utf-8") if stamp.exists() else None
    python = venv / "bin" / "python"
    if actual_stamp == expected_stamp and python.exists():
        return
    print(f"Installing the pinned packages in {venv}; this takes a minute or two.", flush=True)
    # Rebuild an environment that is incomplete, was moved, or has another Python version.
    has_same_python = (python.parent / f"python{sysconfig.get_python_version()}").exists()
    if incomplete_marker.exists() or (
        actual_stamp and not (has_same_python and actual_stamp.startswith(f"{root}\n"))
    ):
        subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", venv], check=True)
    venv.mkdir(exist_ok=True)
    incomplete_marker.touch()
    stamp.unlink(missing_ok=True)
    if not (venv / "bin" / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [str(python), "-m", "pip", "install", "-q", "--disable-pip-version-check", "--no-deps"]
    subprocess.run([*pip, "--requirement", str(lock), "--editable", str(root)], check=True)
    # pip leaves an editable package uncompiled, and every stage and job imports it.
    compileall.compile_dir(root / "steps", quiet=2)
    incomplete_marker.write_text(expected_stamp, encoding="utf-8")
    incomplete_marker.replace(stamp)


def main() -> None:
    root = Path(sys.argv[1])
    try:
        with (root / ".venv.lock").open("a") as lock_file:
            try:
                fcntl.flock(lock_file, fcntl.LOCK_EX)  # a second shell waits for the first
            except OSError as error:
                print(f"Cannot lock {lock_file.name} ({error.strerror}); start no other run yet.")
            install_environment(root)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Could not make .venv; the next run tries again. {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
