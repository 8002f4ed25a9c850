"""The default method's answers on features of real images, which no restructuring may change.

The images are six generators of the `modern` set, from github.com/vladmandic/sd-samples.
"""

from pathlib import Path

import pandas as pd
import torch
from conftest import tiny
from pandas.testing import assert_frame_equal
from safetensors.torch import load_file

from leakattrib.core.inputs import Features
from leakattrib.data.traits import Traits
from leakattrib.encoders.extraction import Encoded, Record

FOLDER = Path(__file__).parent / "features"


def with_features(model):
    table, tensors = pd.read_csv(FOLDER / "images.csv"), load_file(FOLDER / "features.safetensors")
    recipe, records = model._own_encoder().recipe, []
    for row, digest in enumerate(table.sha256):
        views = {
            view: Encoded(tensors[f"{row}/{n}"], torch.empty(0), tensors.get(f"{row}/{n}/lattice"))
            for n, view in enumerate(model._views(1))
        }
        traits = Traits("", "", digest, digest, 1024, 1024)
        records.append(Record(digest=digest, side=1024, recipe=recipe, views=views, traits=traits))
    return table.assign(path=table.sha256, image=records)


def answers():
    """Four generators are fitted, one of them rare; a fifth is enrolled; then one is removed."""
    model = tiny("tiles", cache=False)
    table = with_features(model)
    train, test = table[table.fold > 0], Features(table[table.fold == 0])
    own = [rows for _, rows in train.groupby("label", sort=False)]
    model.fit(Features(pd.concat([*own[:3], own[3][:3]])))
    parts = [model.attribute(test, error_rate=1)]
    model.enroll("new", Features(own[4][:5]))
    model.enroll(own[3].label.iloc[0], Features(own[3][3:5]))
    parts.append(model.attribute(test, error_rate=1))
    parts.append(model.forget(own[0].label.iloc[0], fitted=True).attribute(test, error_rate=1))
    columns = ["verdict", "nearest", "runner_up", "probability", "p_value", "note"]
    return pd.DataFrame(pd.concat(parts, ignore_index=True)[columns])


def test_the_answers_on_real_features_stay_the_same():
    expected = pd.read_csv(FOLDER / "answers.csv", keep_default_na=False)
    assert_frame_equal(answers(), expected, check_dtype=False, atol=2e-3)
