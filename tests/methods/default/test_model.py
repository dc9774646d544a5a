import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from idiograph.methods.default.fitting import fit_wccn, measure_usual, train_verifier
from idiograph.methods.default.local_features import SIZE, Codebook
from idiograph.methods.default.model import WCCN, Embeddings, PairScorer
from idiograph.nn.training import Schedule
from idiograph.recognition.features import Embedding
from idiograph.recognition.identifier import Identifier
from idiograph.recognition.likelihood_ratios import Calibration
from idiograph.recognition.model import Model
from idiograph.recognition.pairs import page_pairs
from idiograph.recognition.verifier import untrained_verifier
from toy_training import Watcher

LENGTH, LEADING = 4000, 32


def written(hands, letters=250, source=0):
    """A page by each hand. Its accidents weigh as much as the hand at 250 letters, and fade with more."""
    steady = hands + source
    values = steady + torch.randn_like(hands) * (250 / letters) ** 0.5
    amounts = torch.full([len(hands)], float(letters))
    return Embeddings(values / 100, steady.square().sum(1) / values.square().sum(1), amounts).vectors


@pytest.fixture
def hands():
    torch.manual_seed(0)
    return torch.randn(60, LENGTH)


@pytest.fixture
def judge():
    verifier = PairScorer(LEADING, 1, prominence=LENGTH / 100**2)
    return Model(None, None, verifier, Calibration(0, 1, -2, 2))


def nearest_is_right(similarity, writers):
    return (writers[(np.asarray(similarity) - 99 * np.eye(len(writers))).argmax(1)] == writers).mean()


@given(st.floats(0.1, 9), st.floats(0.05, 0.95), st.floats(10, 9000))
def test_notes_survive_half_precision_and_move_no_cosine(length, reliability, letters):
    values = length * functional.normalize(torch.arange(50.0)[None])
    vectors = Embeddings(values, torch.tensor([reliability]), torch.tensor([letters])).vectors
    again = Embeddings.of(vectors.half())
    assert (again.values.norm(), again.reliability, again.amounts) == pytest.approx(
        (length, reliability, letters), 0.01
    )
    assert vectors[0, :50] @ values[0] / length > 0.9999


def test_joined_pages_are_as_steady_as_one_of_their_length(hands):
    joined = Embeddings.of(written(hands[[0, 0, 0]])).joined()
    assert (joined.reliability, joined.amounts) == pytest.approx((0.75, 750), 0.03)


def test_more_writing_is_stronger_evidence_either_way(hands, judge):
    short, long = (judge.verifier.compare(written(hands, n), written(hands, n)) for n in (60, 600))
    others = ~np.eye(len(hands), dtype=bool)
    assert long[others].mean() < short[others].mean() < 0 < np.diag(short).mean() < np.diag(long).mean()


def test_an_unfamiliar_source_does_not_make_two_writers_one(hands, judge):
    source = 1.3 * torch.randn(LENGTH)
    a, b = written(hands, 800, source), written(hands, 800, source)
    assert (a @ b.T).min() > 0.5
    assert ((judge.verifier.compare(a, b) > 0) == np.eye(len(hands))).all()


def test_short_or_alien_pages_are_inconclusive(hands, judge):
    def weighed(letters, source):
        a, b = (Embedding(vector, letters) for vector in written(hands[[0, 0]], letters, source))
        return judge.weigh([a], [b])

    assert weighed(250, 0).same and weighed(250, 0).log10_lr > 1
    for finding, cause in ((weighed(20, 0), "too little"), (weighed(250, 3), "unlike")):
        assert cause in finding.inconclusive and (finding.same, finding.log10_lr) == (False, 0)


@pytest.mark.parametrize("size", [1, 5, 50])
def test_only_enrolled_writers_are_named(hands, judge, size):
    gallery = Identifier.enrolled(written(hands[:size]), range(size), 0.15)
    named = [judge.is_named(gallery, Embedding(page, 250), gallery(page)) for page in written(hands)]
    assert named == [writer < size for writer in range(len(hands))]


def test_less_agreement_is_expected_across_conditions(hands):
    """In a second script, a hand keeps 40% of its traits."""
    script = 12 * torch.eye(LENGTH)[0]
    other = 0.4 * hands + 0.84**0.5 * torch.randn_like(hands)
    vectors = torch.cat([written(hand, 250, side) for hand, side in [(hands, script), (other, -script)] * 2])
    pages = pd.DataFrame({"writer": np.tile(range(60), 4), "condition": np.repeat(list("abab"), 60)})
    pages = pages.assign(collection="")
    leading, trains = Embeddings.of(vectors).values[:, :LEADING], np.array(pages["writer"] < 30)
    verifier = train_verifier(leading[trains], pages[trains], 0.2, Schedule(1, 8, 1e-9, 0), Watcher())
    pairs = page_pairs(pages)
    before = PairScorer(LEADING, 1).compare(vectors, vectors)[pairs.a, pairs.b]
    measure_usual(verifier, vectors, pairs)
    after = verifier.compare(vectors, vectors)[pairs.a, pairs.b]
    assert (before[pairs.same] > 0).mean() < 0.6 and ((after > 0) == pairs.same).mean() > 0.999


def habits(writers, size, seed):
    """Four pages a writer, in which the first four values change wildly from page to page."""
    torch.manual_seed(seed)
    pages = torch.randn(writers, size).repeat_interleave(4, 0)
    pages[:, :4] = size**0.5 * torch.randn(len(pages), 4)
    return pages, np.repeat(range(writers), 4)


def test_triplets_teach_the_verifier_to_ignore_what_varies():
    (pages, writers), (unseen, others) = habits(100, 32, 0), habits(30, 32, 1)
    views = pd.DataFrame({"writer": writers, "condition": ""})
    verifier = train_verifier(pages, views, 0.2, Schedule(200, 64, 1e-2, 0), Watcher())
    plain, corrected = functional.normalize(unseen), functional.normalize(verifier(unseen).detach())
    assert nearest_is_right(plain @ plain.T, others) < 0.5
    assert nearest_is_right(corrected @ corrected.T, others) > 0.9


def test_the_projection_shrinks_what_varies_and_keeps_what_it_never_saw():
    (pages, writers), (unseen, others) = habits(40, SIZE, 0), habits(20, SIZE, 1)
    wccn = WCCN(16, 0, "mean")
    fit_wccn(wccn, pages, writers, torch.ones(len(pages)), 0.2)
    plain = functional.normalize(unseen)
    projected = wccn(unseen[:, None].expand(-1, 3, -1), torch.ones(len(unseen))).vectors
    assert nearest_is_right(plain @ plain.T, others) < 0.5
    assert nearest_is_right(projected @ projected.T, others) == 1


def test_answering_in_other_directions_changes_no_cosine():
    (pages, writers), (unseen, _) = habits(10, SIZE, 0), habits(3, SIZE, 1)
    first, second = WCCN(64, 0, "mean"), WCCN(64, 0, "mean")
    for wccn, rows in ((first, slice(20)), (second, slice(40))):
        fit_wccn(wccn, pages[rows], writers[rows], torch.ones(40)[rows], 0.2)
    given_pages = unseen[:, None].expand(-1, 3, -1), torch.ones(len(unseen))
    own, turned = first(*given_pages).vectors, first(*given_pages, second).vectors
    torch.testing.assert_close(own @ own.T, turned @ turned.T, atol=1e-3, rtol=0)


def test_fragments_like_the_codebooks_own_depart_little():
    torch.manual_seed(0)
    usual, codebook = functional.normalize(torch.randn(20_000, 16)), Codebook()
    codebook.fit(usual, 0)
    slanted = functional.normalize(usual + torch.eye(16)[0] / 2)
    alike, unlike = codebook.departures(
        torch.stack([codebook.tally(s, torch.ones(len(s))) for s in (usual, slanted)])
    )
    assert 2 * alike.norm() < unlike.norm()


def test_a_likeness_that_the_cohort_shares_counts_for_little():
    torch.manual_seed(0)
    common = 8 * torch.eye(64)[0]
    verifier = untrained_verifier(functional.normalize(torch.randn(40, 64) + common), np.arange(40))
    rare, noise = -common, torch.randn(2, 64)
    of_the_crowd, of_few = (functional.normalize(noise + style) for style in (common, rare))
    assert verifier.compare(of_the_crowd, of_the_crowd)[0, 1] < 2 < verifier.compare(of_few, of_few)[0, 1]
