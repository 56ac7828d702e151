import numpy as np
import pytest
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize

from birdfuse.models import Channel
from birdfuse.recipes import load_recipe
from birdfuse.spectrograms import create_plugin
from birdfuse.training import exemplars
from birdfuse.training.networks import Networks
from birdfuse.training.targets import ABSENT, PRESENT, UNKNOWN


def fitted_voter(features, logits, targets, count):
    voter = exemplars.build_voter("mel", features.shape[1], count, targets.shape[1])
    exemplars.fit_voter(voter, features, logits, targets)
    return voter


def votes(voter, features, logits):
    result = np.array(voter([features, logits]))
    return (result - exemplars.CLASSIFIER_SHARE * logits) / exemplars.VOTE_GAIN + exemplars.EVEN_VOTE


@pytest.mark.parametrize(("width", "count"), [(12, 200), (150, 200), (12, 512)])
def test_with_every_window_an_exemplar_the_votes_are_kernel_ridge_regression(width, count):
    rng = np.random.default_rng(width)
    features = (rng.normal(1, 1, (260, width)) * np.linspace(0.1, 3, width)).astype(np.float32)
    logits, targets = rng.normal(size=(260, 3)).astype(np.float32), (features[:200, -3:] > 3).astype(np.int8)
    voter = fitted_voter(features[:200], logits[:200], targets, count)

    pca = PCA(min(width, exemplars.AXES), svd_solver="full").fit(features[:200].astype(float))
    positions = normalize(pca.transform(features) / pca.explained_variance_**exemplars.WHITENING)
    reference = KernelRidge(exemplars.RIDGE, kernel="rbf", gamma=exemplars.SHARPNESS / 2).fit(positions[:200], targets)
    np.testing.assert_allclose(votes(voter, features, logits), reference.predict(positions), atol=3e-3)


def test_an_unlabelled_species_is_not_taught_as_absent():
    rng = np.random.default_rng(0)
    sung = np.arange(400) % 2 == 0
    features = rng.normal(3.0 * sung[:, None], 1, (400, 16)).astype(np.float32)
    logits = np.where(sung, 3, -6).astype(np.float32)[:, None]
    targets = np.where(sung, np.where(np.arange(400) < 20, PRESENT, UNKNOWN), ABSENT).astype(np.int8)[:, None]
    given = votes(fitted_voter(features, logits, targets, 64), features, logits)
    assert given[sung].mean() == pytest.approx(expit(3), abs=0.03)
    assert given[~sung].mean() == pytest.approx(0, abs=0.03)


def test_windows_that_are_all_alike_give_their_share_of_the_labels():
    features, logits = np.ones((100, 8), np.float32), np.zeros((100, 1), np.float32)
    targets = (np.arange(100) < 30).astype(np.int8)[:, None]
    assert votes(fitted_voter(features, logits, targets, 32), features, logits) == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(
    ("mode", "loss", "classes", "voters"),
    [
        ("re-fuse", "sigmoid", 102, 1),
        ("re-fuse", "sigmoid", 103, 0),
        ("fe-fuse", "sigmoid", 7, 0),
        ("re-fuse", "weighted-softmax", 7, 0),
    ],
)
def test_only_re_fuse_of_sigmoids_with_ten_exemplars_a_class_has_voters(mode, loss, classes, voters):
    fields = load_recipe().model_dump()
    fields["fusion"]["mode"], fields["fitting"]["loss"] = mode, loss
    channel = Channel.describe(create_plugin("mel", {}, 24_000, 7200))
    assert len(Networks.build(type(load_recipe())(**fields), [channel], classes).voters) == voters
