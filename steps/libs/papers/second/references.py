"""Tables that need only reference turns: perplexity and role accuracy."""

from dataclasses import replace

import numpy as np
import pandas as pd

from floorholder.roles.features import FEATURES
from floorholder.roles.mapping import map_roles
from floorholder.roles.model import RoleModel
from floorholder.roles.ngram import NGram, compute_perplexity, train_ngram
from libs.papers.second.systems import ORDERS, restrict_to_ngrams
from libs.training.roles import Reference, RoleTable, build_conversations

PAPER_ROLES = ("ID", "ME", "PM", "UI")
PAPER_PERPLEXITY = (4.0, 2.9, 2.7)


def build_perplexity_table(
    model: RoleModel, test: tuple[Reference, RoleTable], train: tuple[Reference, RoleTable] | None
) -> pd.DataFrame:
    """The paper's Table 1. Unmerged turns need a model of their own, and so `train`."""
    ngrams: dict[bool, NGram] = {True: model.ngram}
    if train:
        examples = build_conversations(*train, model.roles, merge=False).values()
        sequences = [example.role_sequence for example in examples]
        ngrams[False] = train_ngram(sequences, len(model.roles), len(model.ngram))
    rows = []
    for merge, ngram in ngrams.items():
        examples = build_conversations(*test, model.roles, merge=merge).values()
        sequences = [example.role_sequence for example in examples]
        values = {
            ORDERS[n]: compute_perplexity(ngram[: n + 1], sequences) for n in range(len(ngram))
        }
        support = str(sum(map(len, sequences)))
        rows.append({"turns": "merged" if merge else "not merged", **values, "count": support})
    if model.roles == PAPER_ROLES:
        published = dict(zip(ORDERS, PAPER_PERPLEXITY, strict=True))
        rows.append({"turns": "paper", **published, "count": ""})
    return pd.DataFrame(rows)


def build_mapping_table(model: RoleModel, test: tuple[Reference, RoleTable]) -> pd.DataFrame:
    """How many chairs and speakers get their true role, and how many the model expects to."""
    talk_weights = model.talk_weights * np.isin(FEATURES, ("constant", "talk_time", "turn_length"))
    variants = {
        "n-grams alone": restrict_to_ngrams(model, len(model.ngram)),
        "with talk time and turn length": replace(model, talk_weights=talk_weights),
        "and who opens": model,
    }
    examples = build_conversations(*test, model.roles).values()
    reference = np.concatenate([example.mapping for example in examples])
    rows = []
    for name, variant in variants.items():
        mapped = [map_roles(variant, turns, len(mapping)) for turns, mapping in examples]
        hypothesis, probabilities = (np.concatenate(part) for part in zip(*mapped, strict=True))
        row: dict[str, object] = {"evidence": name}
        subsets = (
            {} if model.chair is None else {model.roles[model.chair]: hypothesis == model.chair}
        )
        for title, mask in (subsets | {"all": hypothesis >= 0}).items():
            row[f"{title}_right"] = np.count_nonzero((hypothesis == reference)[mask])
            row[f"{title}_expected"] = probabilities[mask].sum()
            row[f"{title}_named"] = np.count_nonzero(mask)
        rows.append(row)
    return pd.DataFrame(rows)
