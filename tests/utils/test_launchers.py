"""run.py and slurm.py share an interface. slurm.py runs on the cluster of .ci/slurm.sh."""

import importlib
import os
import re
import select
import signal
import subprocess
import sys
import threading
import time

import pytest

from recipe_support import ROOT, get_slurm_environment, wait_until


@pytest.fixture(params=["run.py", "slurm.py"])
def launcher(request, monkeypatch, tmp_path):
    if request.param == "slurm.py":
        monkeypatch.setenv("SLURM_CONF", get_slurm_environment()["SLURM_CONF"])
    monkeypatch.chdir(tmp_path)
    return request.param


slurm_only = pytest.mark.parametrize("launcher", ["slurm.py"], indirect=True)
local_only = pytest.mark.parametrize("launcher", ["run.py"], indirect=True)


def start_launcher(launcher, *arguments):
    command = [sys.executable, ROOT / "utils" / launcher, *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def run_launcher(launcher, *arguments):
    process = start_launcher(launcher, *arguments)
    stderr = process.communicate(timeout=120)[1]
    return process.returncode, stderr


def list_queued_jobs(name):
    command = ["squeue", "--noheader", "--format=%i", f"--name={name}"]
    return subprocess.check_output(command, text=True).split()


def test_array_job_writes_kaldi_style_logs(launcher, tmp_path):
    text = "job JOB; $(touch harm) 'x'"
    arguments = ["--mem", "100M", "JOB=1:2", "100% a/b.JOB.log", "echo", text, "|", "tr", "j", "J"]
    assert run_launcher(launcher, *arguments) == (0, "")
    lines = (tmp_path / "100% a/b.2.log").read_text().splitlines()
    assert lines[0].startswith("# echo ")
    assert lines[-5].startswith("# Started at ")
    assert lines[-4:-2] == ["#", "Job 2; $(touch harm) 'x'"]
    assert re.fullmatch(r"# Accounting: time=\d+ threads=\d+", lines[-2])
    trailers = {
        "run.py": r"# Ended \(code 0\) at .*, elapsed time \d+ seconds",
        "slurm.py": r"# Finished at .* with status 0",
    }
    assert re.fullmatch(trailers[launcher], lines[-1])
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["100% a", "b.1.log", "b.2.log"]


def test_failure_message_has_count_and_log_path(launcher):
    status, stderr = run_launcher(launcher, "N=1:3", "x.N.log", "test", "N", "!=", "2")
    assert (status, stderr) == (1, f"{launcher}: 1 / 3 failed, log is in x.2.log\n")


def test_num_threads_sets_job_threads(launcher, tmp_path):
    run_launcher(launcher, "--num-threads", "2", "x.log", "printenv", "JOB_THREADS")
    assert "\n2\n" in (tmp_path / "x.log").read_text()


def test_max_jobs_run_limits_concurrency(launcher):
    exclusive_job = ["mkdir", "busy", "&&", "sleep", "0.3", "&&", "rmdir", "busy"]
    assert run_launcher(launcher, "--max-jobs-run", "1", "JOB=1:2", "JOB.log", *exclusive_job) == (
        0,
        "",
    )


def test_sigint_terminates_jobs(launcher, tmp_path):
    sleep_job = ["bash", "-c", "echo $$ > pid.JOB; exec sleep 100"]
    process = start_launcher(
        launcher, "--max-jobs-run", "1", "JOB=1:2", "interrupted.JOB.log", *sleep_job
    )
    pid_file = tmp_path / "pid.1"
    wait_until(lambda: pid_file.exists() and pid_file.read_text())
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 130
    state = ["ps", "-o", "stat=", "-p", pid_file.read_text().strip()]
    wait_until(lambda: subprocess.run(state, capture_output=True).stdout.strip()[:1] in b"Z")
    if launcher == "slurm.py":
        wait_until(lambda: not list_queued_jobs("interrupted"))
    assert not (tmp_path / "pid.2").exists()


@slurm_only
def test_cancelled_job_fails_despite_stale_log(launcher, tmp_path):
    (tmp_path / "cancelled.2.log").write_text("# Finished at noon with status 0\n")
    process = start_launcher(
        launcher, "--max-jobs-run", "1", "J=1:2", "cancelled.J.log", "sleep", "100"
    )
    wait_until(lambda: list_queued_jobs("cancelled"))
    subprocess.run(["scancel", "--name=cancelled"], check=True)
    assert "2 / 2 failed, log is in cancelled.1.log" in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "cancelled, or out of time" in (tmp_path / "cancelled.2.log").read_text()


@slurm_only
def test_config_maps_options_to_sbatch(launcher, tmp_path):
    conf = "\ufeffcommand sbatch # x\r\n\r\noption mem=* --mem=$0\r\ndefault mem=123M\r\n"
    (tmp_path / "my.conf").write_text(conf)
    run_launcher(launcher, "--config", "my.conf", "x.log", "printenv", "SLURM_MEM_PER_NODE")
    assert "\n123\n" in (tmp_path / "x.log").read_text()
    assert "no rule for --gpu 1" in run_launcher(launcher, "--gpu", "1", "x.log", "true")[1]
    assert "invalid partition" in run_launcher(launcher, "--partition", "none", "x.log", "true")[1]


@local_only
def test_cores_are_divided_among_jobs(launcher, tmp_path):
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    for jobs, threads in [(1, cores), (cores + 1, 1)]:
        run_launcher(launcher, f"I=1:{jobs}", "I.log", "printenv", "JOB_THREADS")
        assert f"\n{threads}\n" in (tmp_path / "1.log").read_text()


@local_only
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["JOB=0:2", "JOB.log", "true"], "starts at 1"),
        (["JOB=3:2", "JOB.log", "true"], "starts at 1"),
        (["JOB=1:2", "one.log", "true"], "share the log"),
        (["--num-threads", "0", "x.log", "true"], "positive whole number"),
        (["JOB=1:2", "JOB.log"], "usage"),
    ],
)
def test_invalid_arguments_are_rejected(launcher, arguments, message):
    status, stderr = run_launcher(launcher, *arguments)
    assert status == 1
    assert message in stderr


def test_progress_is_shown_on_a_tty(launcher, tmp_path):
    master_fd, slave_fd = os.openpty()
    job = ["bash", "-c", "echo '# Progress: 40%'; until [ -e seen ]; do sleep 0.1; done"]
    command = [sys.executable, ROOT / "utils" / launcher, "step.1.log", *job]
    process, output = subprocess.Popen(command, stderr=slave_fd), b""
    os.close(slave_fd)
    while b"step: 40%" not in output and select.select([master_fd], [], [], 60)[0]:
        output += os.read(master_fd, 1000)
    (tmp_path / "seen").touch()
    assert (process.wait(), b"step: 40%" in output) == (0, True)
    os.close(master_fd)


@slurm_only
def test_squeue_filter_variables_are_ignored(launcher, tmp_path, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    monkeypatch.setenv("SQUEUE_USERS", "nobody")
    monkeypatch.syspath_prepend(ROOT / "utils")
    monkeypatch.setattr("slurm.NFS_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr("launching.install_interrupt_handlers", threading.Event)
    monkeypatch.setattr(sys, "argv", [launcher, "x.log", "sleep", "1"])
    importlib.import_module("slurm").main()
    assert (tmp_path / "x.log").read_text().endswith("with status 0\n")


@slurm_only
def test_jobs_beyond_max_array_size_keep_indices_logs_and_limit(launcher, tmp_path):
    exclusive_job = [
        "mkdir",
        "busy",
        "&&",
        "echo",
        "JOB",
        "&&",
        "sleep",
        "0.3",
        "&&",
        "rmdir",
        "busy",
    ]
    assert run_launcher(
        launcher, "--max-jobs-run", "1", "JOB=99:101", "JOB.log", *exclusive_job
    ) == (0, "")
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["100", "101", "99"]
    assert all(f"\n{log.stem}\n" in log.read_text() for log in tmp_path.iterdir())


@slurm_only
def test_requeued_job_reports_its_last_attempt(launcher, tmp_path):
    """Job 1 fails, and succeeds once requeued. Job 2 keeps the launcher waiting meanwhile."""
    script = "if [ J = 1 ]; then [ -e retry ]; else until [ -e retry ]; do sleep 0.1; done; fi"
    process = start_launcher(launcher, "J=1:2", "requeued.J.log", "bash", "-c", script)
    query = ["squeue", "--noheader", "--array", "--states=FAILED", "--name=requeued", "--format=%i"]
    wait_until(lambda: subprocess.check_output(query))
    job_id = subprocess.check_output(query, text=True).strip()
    time.sleep(2)  # Slurm may refuse a launch in the second in which it revoked the credential
    subprocess.run(["scontrol", "requeue", job_id], check=True)
    (tmp_path / "retry").touch()
    subprocess.run(["scontrol", "update", f"JobId={job_id}", "StartTime=now"], check=True)
    assert (process.communicate(timeout=120)[1], process.returncode) == ("", 0)
    assert re.findall(r"with status (\d)", (tmp_path / "requeued.1.log").read_text()) == ["1", "0"]


def run_on_fake_slurm(directory, monkeypatch, state, log_text, delayed_log_text):
    """Run job 77 on fake Slurm commands. `delayed_log_text` arrives 1 s after the job's end."""
    (directory / "early").write_text(log_text)
    (directory / "late").write_text(delayed_log_text)
    scripts = {
        "scontrol": "echo 'MaxArraySize = 1001'",
        "sbatch": "cat >/dev/null; cat early >>x.log; echo '77;far'",
        "squeue": f"echo \"$@\" >squeue_arguments; printf 'CLUSTER: far\\n1 {state}\\n'\n"
        "(sleep 1; cat late >>x.log) >/dev/null 2>&1 &",
    }
    for name, script in scripts.items():
        (directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (directory / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(directory), prepend=os.pathsep)
    monkeypatch.chdir(directory)
    return run_launcher("slurm.py", "x.log", "true")


STARTED = "# Started at noon\n"
SUCCEEDED = f"{STARTED}# Finished at noon with status 0\n"
FAILED = f"{STARTED}error: disk full\n# Finished at noon with status 1\n"


def test_remote_cluster_is_queried_by_name_and_delayed_log_is_awaited(tmp_path, monkeypatch):
    assert run_on_fake_slurm(tmp_path, monkeypatch, "COMPLETED", "", SUCCEEDED) == (0, "")
    arguments = (tmp_path / "squeue_arguments").read_text().split()
    assert {"--clusters=far", "--jobs=77"} <= set(arguments)


@pytest.mark.parametrize(
    ("state", "log_text", "delayed_log_text", "expected_stderr"),
    [
        ("COMPLETED", FAILED + SUCCEEDED, "", ""),
        ("COMPLETED", FAILED, SUCCEEDED, ""),
        ("FAILED", SUCCEEDED, FAILED, "slurm.py: 1 / 1 failed, log is in x.log: disk full\n"),
        ("TIMEOUT", FAILED + SUCCEEDED + STARTED, "", "slurm.py: 1 / 1 failed, log is in x.log\n"),
    ],
    ids=["retry succeeds", "delayed success", "delayed failure", "retry is killed"],
)
def test_earlier_attempts_in_a_log_are_ignored(
    tmp_path, monkeypatch, state, log_text, delayed_log_text, expected_stderr
):
    actual = run_on_fake_slurm(tmp_path, monkeypatch, state, log_text, delayed_log_text)
    assert actual == (1 if expected_stderr else 0, expected_stderr)
