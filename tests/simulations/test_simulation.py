"""A quick share of the seeded simulation. `make seeds` runs 10,000."""

from itertools import count

import pytest

from rooqi_queue.simulator import SWITCH_VALUES
from tests.simulations.recoveries import replay_world, restore_world
from tests.simulations.simulation import run_seed
from tests.simulations.world import World

ODD_SWITCHES = [(name, value) for name, values in SWITCH_VALUES.items() for value in values[1:]]


@pytest.mark.parametrize("first", range(0, 80, 10))
def test_every_write_lands_once_through_faults(first):
    tallies = [run_seed(seed)[0] for seed in range(first, first + 10)]
    assert sum(tally["writes"] for tally in tallies) > 50


@pytest.mark.parametrize(("name", "value"), ODD_SWITCHES)
def test_on_every_kind_of_bridge(name, value):
    seed = 1000 + ODD_SWITCHES.index((name, value))
    assert run_seed(seed, **{name: value})[0]["windows"]


@pytest.mark.parametrize("story", [replay_world, restore_world])
@pytest.mark.parametrize("seed", range(12))
def test_a_replay_or_a_restore_writes_only_what_is_missing(story, seed):
    run_seed(seed, story)


@pytest.mark.parametrize("seed", [3950, 6900])
def test_a_replay_of_many_deleted_notes_whose_ids_are_refused_is_no_stall(seed):
    run_seed(seed, replay_world, repeat="refused", deleted_ids="remembered")


def test_a_write_that_was_recognised_on_its_own_version_is_not_replayed_on_it():
    run_seed(8340, replay_world)


def test_a_replay_whose_unlisted_note_has_only_appends_left_is_forecast_and_sent():
    run_seed(7180, replay_world)


def test_a_seed_replays_exactly():
    assert run_seed(7) == run_seed(7) != run_seed(8)


@pytest.mark.parametrize(
    "switches",
    [{}, {"echo": "none", "repeat": "refused"}, {"versions": "counter0"}],
    ids=["plain", "nameless", "predicted"],
)
def test_a_worker_crash_before_and_after_every_commit(tmp_path, switches):
    plain = {name: values[0] for name, values in SWITCH_VALUES.items()}
    for fatal in count():
        (folder := tmp_path / str(fatal)).mkdir()
        world = World(3, folder, **plain | switches)
        world.poison = {}
        for _ in range(10):
            world.enqueue_something()
        moments = count()
        world.drain(dies=lambda moments=moments, fatal=fatal: next(moments) == fatal)
        world.judge(is_final=False)
        world.calm()
        world.judge(is_final=True)
        world.queue.close()
        if not world.tally["worker crashes"]:
            break
    assert fatal > 10
