"""At most one claim in twenty is wrong, on toy generators that nobody chose."""

import copy

import numpy as np
import pandas as pd
import pytest
from conftest import run, tiny, write_toys
from PIL import Image
from scipy.stats import betabinom, binom

from leakattrib import InputError, load
from leakattrib.data.operators import recompress
from leakattrib.registry import METHODS
from leakattrib.testing import tiny_clip, toy_images

KNOWN, UNSEEN = [f"known {n}" for n in range(9)], [f"unseen {n}" for n in range(30)]


def toys(names, count, seed=0, **options):
    return toy_images(names, count, seed, grain=True, **options)


def keeps_the_promise(verdicts, truth, rate=0.05):
    """No more wrong names than the rate gives 99 times in 100."""
    named = verdicts.verdict == verdicts.nearest
    return (named & (verdicts.verdict != truth)).sum() <= binom.ppf(0.99, named.sum(), rate)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_both_rates(method):
    model = tiny(method, **{"effort": "fast"} if method == "tiles" else {})
    model.set_params(**{"trial": True} if "trial" in model.get_params() else {})
    model.fit(*toys(KNOWN, 30))
    (ours, labels), (theirs, others) = toys(KNOWN, 10, seed=1), toys(UNSEEN, 1)
    images = model.embed(ours + theirs)  # a quarter are unseen
    verdicts = model.judge(images)[0]
    assert keeps_the_promise(verdicts, labels + others)
    assert keeps_the_promise(model.judge(images, unseen=0)[0][:90], labels)

    # A conformal threshold's false rejections are beta-binomial.
    held = len(model.calibrator_.reference.scores)
    rank = int(0.05 * (held + 1))
    assert (~verdicts.known[:90]).sum() <= betabinom.ppf(0.99, 90, rank, held + 1 - rank)

    forced = model.judge(images, error_rate=1)[0]
    assert forced.verdict.equals(forced.nearest.where(forced.known, "unknown"))
    assert set(verdicts.verdict[verdicts.verdict != forced.verdict]) <= {"inconclusive"}
    assert verdicts.confidence.between(0, 1).all() and verdicts.statement.str.endswith(".").all()
    if method == "tiles":
        answered = (verdicts.verdict[:90] == labels).mean()
        assert answered > 0.8 and abs(answered - model.summary().forecast.answered) < 0.1


@pytest.fixture(scope="module")
def model():
    return tiny("tiles", effort="fast").fit(*toys(KNOWN, 20))


def test_enrolled_classes_get_the_same_promise(model):
    grown, new = copy.copy(model), [f"new {n}" for n in range(6)]
    for name in new:
        grown.enroll(name, toys([name], 5)[0])
    images, labels = map(list.__add__, toys(new + KNOWN, 6, seed=1), toys(UNSEEN, 1))
    for rate in (0.05, 0.3):
        verdicts = grown.attribute(images, error_rate=rate)
        took = verdicts.nearest.isin(new)
        assert keeps_the_promise(verdicts, labels, rate)
        assert keeps_the_promise(verdicts[took], np.array(labels)[took], rate)
        assert (verdicts.confidence[verdicts.verdict.isin(new)] >= 1 - rate).all()
    assert verdicts.verdict[:36].isin(new).any()


def test_a_class_is_not_named_for_its_storage(model):
    def rough(images):
        return [recompress(Image.fromarray(image), "JPEG", 30) for image in images]

    assert "will not be named" in repr(model.enroll("new", rough(toys(["new"], 5)[0])))
    suspects = rough(toys(["new", *UNSEEN], 1, seed=1)[0])
    verdicts, forced = (model.attribute(suspects, error_rate=rate) for rate in (0.05, 1))
    model.forget("new")
    assert forced.verdict[0] == "new" and "new" not in set(verdicts.verdict)
    assert "only this class" in verdicts.statement[0] and np.isnan(verdicts.confidence[0])


def test_two_classes_are_named_only_if_the_source_is_one_of_them():
    model, (images, labels) = tiny("tiles", effort="fast").fit(*toys("ab", 20)), toys("ab", 5, 1)
    assert set(model.attribute(images).verdict) <= {"inconclusive", "unknown"}
    assert "unseen=0" in model.summary().caveat
    assert (model.attribute(images, unseen=0).verdict == labels).mean() >= 0.8


def test_relatives_get_their_family_and_not_a_guess(tmp_path):
    images, labels = toys([*KNOWN, KNOWN[0]], 20)
    images[-20:], labels[-20:] = toys(KNOWN[:1], 20, seed=2)[0], ["twin"] * 20
    table = pd.DataFrame({"image": images, "label": labels})
    table["family"] = table.label.map({KNOWN[0]: "pair", "twin": "pair"})
    tiny("tiles", effort="fast").fit(table).save(tmp_path / "model")
    model = load(tmp_path / "model", encoder=tiny_clip())

    verdicts = model.attribute(toys(KNOWN[:2], 10, seed=1)[0])
    related, other = verdicts[:10].query("known"), verdicts[10:]
    assert set(related.verdict) == {"inconclusive"} and (related.family == "pair").mean() >= 0.8
    assert "pair family" in related.statement[related.family == "pair"].iloc[0]
    assert (other.verdict == KNOWN[1]).mean() >= 0.8 and set(other.family) == {""}

    model.enroll("third", toys(KNOWN[:1], 5, seed=3)[0], family="pair")
    assert model.roster_.families["third"] == "pair"
    with pytest.raises(InputError, match="already in the family pair"):
        model.enroll("twin", toys(KNOWN[:1], 1, seed=4)[0], family="other")


def test_the_summary_foresees_other_publishers(tmp_path):
    """Here each publisher has a look of its own, and the class leaves no trace at all."""
    for label in "abcd":
        for site in range(3):
            write_toys(tmp_path / "data" / label, [f"{label} site {site}"], 8)
    model = tiny("tiles", effort="fast").fit(tmp_path / "data")
    assert model.summary().accuracy < 0.6 and "12 collections" in repr(model.summary())
    assert set(model.attribute(toys(UNSEEN, 1)[0], unseen=0).verdict) <= {"inconclusive", "unknown"}

    mixed = [str(path) for path in sorted((tmp_path / "data").rglob("*.png"))]
    naive = tiny("tiles", effort="fast").fit(mixed, np.repeat(list("abcd"), 24), range(96))
    assert naive.summary().accuracy > 0.8 and "hold only for images" in naive.summary().caveat

    options = ["--protocol", "cross-collection", "--effort", "fast", "--encoder", tiny_clip()]
    said = run("evaluate", tmp_path / "data", "--folds", 1, *options).stdout
    assert "of whole collections" in said and "forecast of answered" in said


def test_the_commands_take_the_rates_and_a_family(model, tmp_path):
    model.save(tmp_path / "model")
    own, new = [tmp_path / "model", "--encoder", tiny_clip()], write_toys(tmp_path / "z", "z", 5)
    assert run("enroll", *own, "z", new, "--family", "late").exit_code == 0
    rates = ["--error-rate", 1, "--unseen", 0.5, "--reject-rate", 0]
    assert (
        "if 50% of suspects" in run("attribute", *own, new, *rates, "-o", tmp_path / "v.csv").stderr
    )
    table = pd.read_csv(tmp_path / "v.csv")
    assert set(table.verdict) == {"z"} and set(table.family) == {"late"}
    assert "at most 2%" in run("summary", *own, "--error-rate", 0.02, "--unseen", 0).stdout
    assert "error_rate must be" in run("attribute", *own, new, "--error-rate", 0).stderr
