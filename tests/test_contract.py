"""What every method promises."""

import copy
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from conftest import tiny, write_toys
from diskcache import Cache
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score

from leakattrib import InputError, load, read_dataset, testing
from leakattrib.core.files import read_model
from leakattrib.data.images import pixel_digest, read_image
from leakattrib.encoders.extraction import Extractor
from leakattrib.metrics import auroc
from leakattrib.registry import METHODS

MAIN = ["tiles", "proto", "aim"]
ONE_OF_EACH_KIND = [*MAIN, "npr", "manifpt-sl", "occ-clip", "latenttracer"]
# Toy generators that are far apart in both tint and grain, so that even tiny networks learn them.
FAR_APART = {"a": "g3534", "b": "g2848", "c": "g2486", "z": "g3288"}


def toy_images(names, count, seed=0, side=128):
    generators = [FAR_APART.get(name, name) for name in names]
    images, _ = testing.toy_images(generators, count, seed, side, grain=True)
    return images, [name for name in names for _ in range(count)]


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return write_toys(tmp_path_factory.mktemp("known"), "abc", 36, make=toy_images)


@pytest.fixture(scope="module")
def suspects(tmp_path_factory):
    return write_toys(tmp_path_factory.mktemp("suspects"), "abc", 6, seed=1, make=toy_images)


@pytest.fixture(scope="module", params=METHODS)
def fitted(request, known):
    return tiny(request.param).fit(known)


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


def reopened(model, folder):
    model.save(folder / "model.safetensors")
    outside = {k: v for k, v in model.get_params().items() if k in ("encoder", "bank")}
    return load(folder / "model.safetensors", **outside, verbose=False)


def test_it_learns_and_its_answers_agree(model, suspects):
    table, verdicts = read_dataset(suspects), model.attribute(suspects)
    probabilities = model.predict_proba(suspects)
    assert model.score(suspects) >= 0.85
    assert list(model.classes_) == ["a", "b", "c"] and "label" not in verdicts
    assert verdicts.path.tolist() == table.path.tolist()
    assert verdicts.nearest.tolist() == model.predict(suspects).tolist()
    assert_allclose(probabilities.sum(1), 1)
    assert_allclose(verdicts.probability, probabilities.max(1))
    assert verdicts.p_value.iloc[model.score_samples(suspects).argsort()].is_monotonic_increasing
    assert (verdicts.known == (verdicts.p_value > 0.05)).all()
    assert len(model.transform(suspects)) == len(table)


def test_same_answer_alone_batched_reordered_and_reloaded(model, suspects, tmp_path):
    paths = read_dataset(suspects).path.tolist()
    together = model.set_params(cache=False).predict_proba(paths)
    assert_allclose(model.predict_proba(paths[::-1])[::-1], together, atol=1e-4)
    assert_allclose(model.predict_proba(paths[7]), together[[7]], atol=1e-4)
    assert_allclose(model.predict_proba(Image.open(paths[7])), together[[7]], atol=1e-4)
    assert_frame_equal(reopened(model, tmp_path).attribute(paths), model.attribute(paths))


def test_known_and_unknown_samples_of_one_distribution_look_alike(model):
    first, second = (model.score_samples(toy_images("abc", 30, seed)[0]) for seed in (5, 6))
    assert 0.37 < auroc(first, second) < 0.63


def test_the_summary_is_measured_and_saved(model, tmp_path):
    summary = reopened(model, tmp_path).summary()
    assert repr(summary) == repr(model.summary()) and summary.accuracy > 0.7
    assert summary.confusion.sum(axis=None) == len(model.calibrator_.reference.scores)
    if getattr(model, "trial", True):
        assert 0 <= summary.caught <= model.summary(reject_rate=0.5).caught <= 1


def test_an_explanation_adds_up_and_finds_its_training_images(model, known, suspects, tmp_path):
    model.enroll("new", toy_images("z", 3)[0])
    model.enroll("b", toy_images("b", 2, seed=7)[0])
    path = str(suspects / "b/000.png")
    why, verdict = model.explain(path), model.attribute(path).iloc[0]
    assert_allclose(
        why.parts.sum()[model.classes_], model.raw_scores(path)[0], rtol=1e-3, atol=1e-3
    )
    assert why.verdict.equals(verdict) and why.classes.index[0] == verdict.nearest == "b"
    assert why.margin > 0 and why.classes.index[1] == verdict.runner_up
    assert "data:image/jpeg" in why._repr_html_()
    assert "too small" in model.explain(toy_images("a", 1, side=64)[0])._repr_html_()

    loaded = reopened(model.forget("new").forget("b"), tmp_path)
    assert loaded.identity() == model.identity() and loaded.explain(path).neighbours.empty
    assert "as <i>training" in loaded.explain(path)._repr_html_()
    shown = loaded.explain(path, known).neighbours
    assert_frame_equal(shown, model.explain(path).neighbours)
    assert len(shown) == 9 and shown.source[:3].str.startswith(str(known / "b")).all()


def test_bad_files_get_rows_and_shift_nothing(model, suspects, tmp_path):
    good = read_dataset(suspects).path.tolist()[::6]
    (tmp_path / "cut.png").write_bytes((suspects / "a/000.png").read_bytes()[:999])
    small, blank = toy_images("a", 1, side=64)[0][0], np.zeros((200, 200), np.uint8)
    mixed = [tmp_path / "cut.png", good[0], "absent.jpg", good[1], small, blank, good[2]]
    verdicts = model.attribute(mixed)
    assert verdicts.verdict[[0, 2, 4, 5]].tolist() == ["error"] * 2 + ["undetermined"] * 2
    assert verdicts.nearest[[1, 3, 6]].tolist() == model.predict(good).tolist()
    assert model.attribute("absent.jpg").verdict.tolist() == ["error"]
    with pytest.raises(InputError, match=r"cut\.png"):
        model.predict(mixed)


def test_a_refit_encodes_nothing_and_ignores_file_order(fitted, known, suspects):
    shuffled = read_dataset(known).sample(frac=1, random_state=0)
    expected = fitted.predict_proba(suspects)
    with patch.object(Extractor, "_encode", autospec=True, side_effect=Extractor._encode) as spy:
        again = clone(fitted).fit(shuffled)
    assert_allclose(again.predict_proba(suspects), expected, atol=1e-4)
    assert {call.args[0].encoder.recipe for call in spy.call_args_list} <= {"pixels"}


def test_the_file_holds_no_path_or_image(model, known, tmp_path):
    model.save(path := tmp_path / "model.safetensors")
    assert tempfile.gettempdir().encode() not in path.read_bytes()
    assert not any(
        value.shape[-1:] == (3,) and value.ndim > 2 and value.shape[-2] > 7
        for value in read_model(path)[1].values()
    )


def test_other_weights_are_refused(model, suspects, tmp_path):
    if "encoder" not in model.get_params():
        pytest.skip("This method has no frozen weights.")
    model.save(path := tmp_path / "model.safetensors")
    kind = Path(np.atleast_1d(model.encoder)[0]).name.replace("-", "_")
    other = getattr(testing, kind)(1)
    with pytest.raises(InputError, match="not those that this model was fitted with"):
        load(path, encoder=other).attribute(suspects)
    with pytest.raises(InputError, match="other weights or settings"):
        model.predict(clone(model).set_params(encoder=other).extract(suspects / "a"))


def test_enrolment_works_after_load_counts_once_and_is_undone_exactly(model, suspects, tmp_path):
    model = reopened(model, tmp_path)
    before, saved = model.attribute(suspects), read_model(tmp_path / "model.safetensors")
    support, queries = toy_images("z", 5)[0], toy_images("z", 10, seed=1)[0]

    report = model.enroll("new", support + support[:2])
    assert (report.added, report.size, report.provisional) == (5, 5, True)
    assert report.nearest in "abc"
    enrolled = model.attribute(queries)
    assert (enrolled.nearest == "new").mean() >= 0.7
    assert enrolled.note[enrolled.nearest == "new"].str.contains("provisional").all()
    assert model.enroll("new", support[::-1]).added == 0

    extra = model.enroll("new", support[3:] + queries[:6])
    assert (extra.added, extra.size, extra.provisional) == (6, 11, False)
    model = reopened(model, tmp_path).forget("new", extra.id)
    assert_frame_equal(model.attribute(queries), enrolled, check_exact=True)

    model.enroll("a", toy_images("a", 1, seed=9)[0])
    assert model.score(suspects) >= 0.7
    model = reopened(model.forget("new").forget("a"), tmp_path)
    assert_frame_equal(model.attribute(suspects), before, check_exact=True)
    facts, tensors = read_model(tmp_path / "model.safetensors")
    assert facts == saved[0] and all(tensors[name].equal(saved[1][name]) for name in tensors)


def test_a_refused_enrolment_changes_nothing(model, known):
    fresh, roster = toy_images(["new"], 2)[0], model.roster_
    for bad, cause in [
        (known / "a/000.png", "already in the class a"),
        ("absent.png", "Cannot read absent.png"),
        (fresh[0][:50], "too small"),
    ]:
        with pytest.raises(InputError, match=cause):
            model.enroll("new", [*fresh, bad])
    assert model.roster_ is roster


def test_removing_a_fitted_class_takes_a_request(model, suspects, tmp_path):
    with pytest.raises(InputError, match="fitted=True"):
        model.forget("a")
    model = reopened(model.forget("a", fitted=True), tmp_path)
    assert list(model.classes_) == ["b", "c"] and model.predict_proba(suspects).shape == (18, 2)
    assert (model.predict(suspects / "c") == "c").mean() >= 0.8


@pytest.mark.parametrize("method", ONE_OF_EACH_KIND)
def test_two_classes_with_numbers_for_labels(method):
    images, labels = toy_images("ac", 20)
    model = tiny(method).fit(images, np.array(labels) == "c")
    assert model.predict(toy_images("ac", 2, seed=1)[0]).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("method", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("count", [1, 5])
def test_too_few_images_give_no_verdict(method, count, tmp_path):
    model = reopened(tiny(method).fit(*toy_images("ac", count)), tmp_path)
    model.enroll("new", toy_images(["new"], 2)[0])
    verdicts = model.attribute(toy_images("ac", 1, seed=1)[0])
    assert set(verdicts.verdict) == {"undetermined"} and verdicts.nearest.notna().all()
    assert verdicts.note.str.startswith("too few held-out images").all()


def test_a_rare_class_is_nearest_and_accepted():
    images, labels = map(list.__add__, toy_images("a", 300), toy_images("c", 3))
    verdicts = tiny("tiles", effort="fast").fit(images, labels).attribute(toy_images("c", 20, 1)[0])
    assert (verdicts.nearest == "c").all() and verdicts.known.mean() >= 0.7


def test_a_thousand_images_enrol_at_once(known, tmp_path):
    model = tiny("aim", cache=False).fit(known)
    assert model.enroll("new", toy_images(["new"], 1000)[0]).size == 1000
    assert reopened(model, tmp_path).predict(toy_images(["new"], 3, 1)[0]).tolist() == ["new"] * 3


@pytest.mark.parametrize("method", [*MAIN, "manifpt-sl"])
def test_scikit_learn_tools(method, known):
    table, model = read_dataset(known).groupby("label").head(24), tiny(method)
    with pytest.raises(NotFittedError):
        model.predict(table)
    assert cross_val_score(model, table, groups=table.group, cv=GroupKFold(2)).min() > 0.7
    search = GridSearchCV(model, {"seed": np.arange(1)}, scoring="roc_auc_ovr", cv=2, refit=False)
    assert search.fit(model.extract(table), table.label).best_score_ > 0.85


def test_bulk_attribution_does_not_fill_the_cache(known, tmp_path):
    model = tiny("univfd").fit(known).set_params(cache=tmp_path)
    with patch("leakattrib.core.reading._BULK", 3):
        model.attribute(toy_images("a", 4, seed=1)[0])
        assert not len(Cache(tmp_path))
        model.attribute(toy_images("a", 3, seed=1)[0])
        assert len(Cache(tmp_path))


@pytest.mark.parametrize("method", ["proto", "latte"])
def test_a_suspects_latents_are_never_cached(method, suspects, tmp_path):
    model = tiny(method, epochs=1).fit(*toy_images("ab", 2)).set_params(cache=tmp_path)
    (
        model.attribute(suspects / "a"),
        model.embed(suspects / "b"),
        model.explain(suspects / "c/000.png"),
    )
    list(model.stream([str(suspects / "c/001.png")], 1))
    digests = [pixel_digest(read_image(path)) for path in suspects.glob("*/*.png")]
    assert not [key for key in Cache(tmp_path) if any(digest in key for digest in digests)]


def test_fit_leaves_out_the_test_split_and_its_copies(tmp_path, capsys):
    write_toys(tmp_path / "train", "ab", 6)
    write_toys(tmp_path / "test", "ab", 2, seed=1)
    shutil.copy(tmp_path / "test/a/000.png", tmp_path / "train/a/leaked.png")
    with pytest.warns(UserWarning, match="leaked.png"):
        model = tiny("univfd", verbose=True).fit(tmp_path)
    assert [model.roster_.size(name) for name in "ab"] == [6, 6]
    assert "test 4 (held out)" in capsys.readouterr().err
