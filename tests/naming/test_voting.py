import gc
import threading
import weakref
from dataclasses import replace

import numpy as np
import pytest
from scenes import scene_with

import depthsight as ds
from depthsight.naming import voting
from depthsight.naming.matching import Match
from depthsight.naming.views import view_quality
from depthsight.naming.voting import VIEWS, NameVotes
from depthsight.scene import Change

UNKNOWN, MILK, TEA = 0, 1, 2
WAIT = 30  # seconds, after which a test gives up


class ScriptedGallery(ds.Gallery):
    """Names a thing by its label, and answers only while `is_free` is set."""

    def __init__(self):
        self.enrolled = {MILK: "milk", TEA: "tea"}
        self.looks, self.is_free = [], threading.Event()
        self.is_free.set()

    def names(self):
        return dict.fromkeys(self.enrolled.values(), 1)

    def recognise_object(self, frame, thing):
        assert self.is_free.wait(WAIT)
        if thing.label < 0:
            raise ds.ModelError("broken")
        self.looks.append(thing.id)
        return Match(self.enrolled.get(thing.label), None, 0)

    def __repr__(self):
        return "ScriptedGallery()"


def thing(key, label=MILK, side=20, x=10):
    box = (x, 10, x + side, 10 + side)
    return ds.SceneObject(label, 1.0, box, np.ones((side, side), bool), (120, 160), id=key)


def scene(*things, changes=(), rgb=None):
    frame = ds.Frame(np.zeros((120, 160, 3), np.uint8) if rgb is None else rgb)
    empty = scene_with(frame, np.ones((2, 2), np.uint8), ("void", "thing"), ds.Floor())
    return replace(empty.with_objects(things), changes=changes)


def names(votes, *things):
    return [named.name for named in votes.name_objects(scene(*things))]


def test_a_still_thing_is_looked_at_a_few_times_and_always_has_its_name():
    votes = NameVotes(gallery := ScriptedGallery())
    for index in range(200):
        assert names(votes, thing(1, side=20 + index % 2), thing(2, UNKNOWN)) == ["milk", None]
    assert sorted(gallery.looks) == [1] * VIEWS + [2] * VIEWS


def test_one_stray_view_is_outvoted_and_a_much_better_one_wins_at_once():
    votes = NameVotes(ScriptedGallery())
    assert names(votes, thing(1, TEA)) == ["tea"]
    assert [names(votes, thing(1)) for _ in range(30)][-1] == ["milk"]
    assert names(votes, thing(1, TEA, side=8)) == ["milk"]
    assert names(votes, thing(1, UNKNOWN, side=50)) == [None]


def test_a_view_that_the_edge_cuts_is_worth_less():
    assert view_quality(scene(), thing(1, x=0)) < view_quality(scene(), thing(1)) == 20


def test_objects_without_ids_are_named_each_time():
    votes = NameVotes(ScriptedGallery(), None)
    assert names(votes, thing(None), thing(None, TEA)) == ["milk", "tea"]
    assert names(votes, thing(None, UNKNOWN)) == [None]


def test_what_is_enrolled_during_a_run_gets_its_name():
    votes = NameVotes(gallery := ScriptedGallery())
    assert [names(votes, thing(1, 3)) for _ in range(40)][-1] == [None]
    gallery.enrolled[3] = "rice"
    assert [names(votes, thing(1, 3)) for _ in range(10)][-1] == ["rice"]


def test_what_was_put_or_taken_carries_its_name():
    votes = NameVotes(ScriptedGallery())
    votes.name_scene(scene(thing(1)))
    changes = Change("taken", thing(1)), Change("put", thing(2, TEA))
    named = votes.name_scene(scene(thing(2, TEA), changes=changes))
    assert [(c.kind, c.thing.name) for c in named.changes] == [("taken", "milk"), ("put", "tea")]
    assert votes.name_scene(scene(thing(2, TEA))).changes == votes.close() == ()


def test_in_the_background_no_frame_waits_and_no_change_is_lost():
    votes = NameVotes(gallery := ScriptedGallery(), background=True)
    gallery.is_free.clear()
    milk, tea = thing(1), thing(2, TEA)
    for given in (
        scene(milk, tea, changes=(Change("put", tea),)),
        scene(tea, changes=(Change("taken", milk),)),
    ):
        named = votes.name_scene(given)
        assert (named.objects[-1].name, named.changes) == (None, ())
    gallery.is_free.set()
    assert [(c.kind, c.thing.name) for c in votes.close()] == [("put", "tea"), ("taken", "milk")]
    assert names(votes, milk, tea) == ["milk", "tea"]
    assert sorted(gallery.looks) == [1, 2]


def test_an_error_in_the_background_reaches_the_caller():
    votes = NameVotes(ScriptedGallery(), background=True)
    broken = thing(1, -1)
    with pytest.raises(ds.ModelError, match="broken"):
        votes.name_scene(scene(broken, changes=(Change("put", broken),)))
        votes.close()


def test_a_slow_namer_and_endless_new_things_hold_little_memory(monkeypatch):
    monkeypatch.setattr(voting, "REMEMBERED", 30)
    votes = NameVotes(gallery := ScriptedGallery(), background=True)
    gallery.is_free.clear()
    frames = []
    for key in range(1, 200):
        votes.name_scene(given := scene(thing(0), thing(key)))
        frames.append(weakref.ref(given.frame))
    gc.collect()
    assert sum(frame() is not None for frame in frames) <= 10
    assert len(votes._ballots) == 30
    assert 0 in votes._ballots
    gallery.is_free.set()
    votes.close()


def test_words_name_what_the_gallery_does_not_know():
    from skimage import data as photos

    rgb, words = photos.chelsea()[::2, ::2][:120, :160], ds.Vocabulary(["cat", "cup"])
    votes = NameVotes(words, ScriptedGallery())
    given = scene(thing(1, side=100, x=40), thing(2, UNKNOWN, side=100, x=40), rgb=rgb)
    assert [named.name for named in votes.name_objects(given)] == ["milk", "cat"]


@pytest.mark.parametrize(
    "namers", [(), (None,), ("shelf",), (ScriptedGallery(), ScriptedGallery())]
)
def test_other_namers_are_refused(namers):
    with pytest.raises(ds.InputError, match="one of each"):
        NameVotes(*namers)
