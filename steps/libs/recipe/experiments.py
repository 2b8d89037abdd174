"""A new experiment that starts from another run's results."""

import logging
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from floorholder.common.errors import InputError
from libs.recipe.datasets import claim_directories
from libs.recipe.results import LAST_STAGE, invalidate_results
from libs.recipe.run_config import RunConfig, write_run_config

logger = logging.getLogger(__name__)

_NOT_COPIED = shutil.ignore_patterns(".generated.*", "run.json", "log", "kept[0-9]*", "exports")


def fork_run(work_dir: Path, baseline: RunConfig, name: str, stage: int) -> RunConfig:
    """Copy the results before `stage` to the set `name`. Train and dev sets are copied too."""
    names = {split: name if split == "test" else f"{name}_{split}" for split in baseline.sets}
    for path in (work_dir / "exp" / target_name for target_name in names.values()):
        if path.exists():
            raise InputError(f"{path} exists; give the experiment another --name")
    logger.info("%s: a new experiment, from the results of %s", name, baseline.name)
    datasets = {
        split: claim_directories(work_dir, names[split], Path(dataset.source))
        for split, dataset in baseline.sets.items()
    }
    write_run_config(work_dir, run := replace(baseline, sets=datasets))
    for source, target in zip(baseline.sets.values(), datasets.values(), strict=True):
        for parent, old, new in (
            ("data", source.data_name, target.data_name),
            ("exp", source.name, target.name),
        ):
            shutil.copytree(
                work_dir / parent / old,
                work_dir / parent / new,
                ignore=_NOT_COPIED,
                copy_function=_link_or_copy,
                dirs_exist_ok=True,
            )
        invalidate_results(work_dir / "exp" / target.name, range(stage, LAST_STAGE + 1))
    return run


def _link_or_copy(source: str, target: str) -> None:
    """Archives are hard-linked: a stage replaces them, and never writes into one."""
    with suppress(OSError):
        if source.endswith((".ark", ".wav")):
            return os.link(source, target)
    shutil.copy(source, target)
