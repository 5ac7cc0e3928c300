"""One recorded stretch of mixed work, and a restart from what a power cut before each of its syncs would have left.

A seeded sample by default; TABLECAST_CUTS=all takes every one.
"""

import os
import random

import pytest

from support.mixed_load import MixedLoad
from support.power_cuts import cuts_in, preload_faulty_disk, rebuild
from support.product import Product
from support.storage import catalog_value

SAMPLE = os.environ.get("TABLECAST_CUTS", "8")
ROUNDS_TO_COMPACTION = 14


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    tc = Product(tmp_path_factory.mktemp("cuts"))
    journal = tc.put("journal", "")
    load = MixedLoad(tc, clock=lambda: journal.stat().st_size)
    plain = dict(tc.environment)
    preload_faulty_disk(tc, load.disk, journal=journal)
    try:
        load.define()
        load.round()
        repeats_from = load.clock()
        for _ in range(ROUNDS_TO_COMPACTION - 1):
            load.publish()
        repeats = range(repeats_from, load.clock())
        for _ in range(2):
            load.publish()
        load.round()
        assert load.settled_tally().is_clean
        assert len(tc.json("table", "versions", "src/log", "--files")[-1]["files"]) < 5, "nothing was compacted"
        assert catalog_value(tc, "select max(chain_links) from files") > 10, "nothing was packed"
    finally:
        tc("server", "stop", code=None)
    tc.environment = plain
    return load, list(load.acknowledged), journal, [cut for cut in cuts_in(journal) if cut.offset not in repeats]


def restart_from(recording, cut, keep_names):
    load, load.acknowledged, journal, _ = recording
    load.forget_after(cut.offset)
    rebuild(journal, cut, load.disk, keep_names=keep_names)
    return load


def check_recovery(load, cut):
    try:
        load.connect()
        load.tc("server", "verify")
        if not load.has_defined():
            load.define()
        assert (tally := load.settled_tally()).is_clean, tally
        steps = len(load.acknowledged)
        load.publish()
        load.write_object(load.datasets[cut.offset % 2])
        assert len(load.acknowledged) >= steps + 3, "it does not go on"
        assert (tally := load.settled_tally()).is_clean, tally
    finally:
        load.tc("server", "stop", code=None)


@pytest.mark.parametrize("keep_names", [False, True], ids=["synced_names", "all_names"])
def test_a_power_cut_at_any_sync_loses_and_doubles_nothing(recording, keep_names):
    cuts, failed = recording[-1], []
    chosen = cuts if SAMPLE == "all" else random.Random(keep_names).sample(cuts, int(SAMPLE))
    for cut in chosen:
        try:
            check_recovery(restart_from(recording, cut, keep_names), cut)
        except AssertionError as error:
            failed.append(cut)
            print(f"\nAfter {cut}: {error}", flush=True)
    assert failed == []
    print(f"\n{len(chosen)} of {len(cuts)} power cuts: 0 lost, 0 doubled", flush=True)


def test_a_power_cut_after_each_sync_of_a_packing_loses_nothing(recording):
    last_gc = recording[-1][-4:]
    for cut in last_gc:
        check_recovery(restart_from(recording, cut, True), cut)


def test_a_dataset_file_that_was_cut_off_at_birth_is_no_damage(recording):
    cut = next(cut for cut in recording[-1] if "/datasets/" in cut.syncing and cut.syncing.endswith(".db"))
    load = restart_from(recording, recording[-1][recording[-1].index(cut) + 1], False)
    assert list(load.tc.home.glob("datasets/*.db-journal"))
    check_recovery(load, cut)


def test_a_new_data_folder_outlives_a_power_cut_once_it_holds_anything(recording):
    cuts, (defined_at, _) = recording[-1], recording[1][0]
    load = restart_from(recording, next(cut for cut in cuts if cut.offset >= defined_at), False)
    assert (load.tc.home / "catalog.db").exists()


def test_the_model_notices_a_disk_that_forgets_what_it_synced(recording):
    cuts, acknowledged = recording[-1], recording[1]
    load = restart_from(recording, next(cut for cut in cuts if cut.offset >= acknowledged[1][0]), False)
    load.acknowledged = acknowledged
    try:
        assert {place for place, _ in load.tally().lost} >= {
            "src/log",
            "sqlite",
            "files",
            f"{load.plain.name}, in bulk",
        }
    finally:
        load.tc("server", "stop")
