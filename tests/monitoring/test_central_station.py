"""Tests of several beds, and of whose record a signal joins."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest
from numpy.testing import assert_array_equal

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS, AlarmLimits
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Priority
from ecgwin.devices.simulator import simulate_lead
from ecgwin.monitoring import bed as bed_module
from ecgwin.monitoring import central_station
from ecgwin.monitoring.central_station import MAX_BEDS, CentralStation
from ecgwin.monitoring.status import ConnectionState, FaultKind, Occupancy
from ecgwin.storage.patients import PatientKind
from tests.devices.fakes import wait_until
from tests.monitoring.harness import BedHarness, FakeSource, add_example_patient, load_stored_samples

OWN_LIMITS = AlarmLimits(tachy_bpm=130)


@pytest.fixture
def patient_id(bed, store):
    """A patient with their own limits, who has been monitored in `bed` for 25 s."""
    bed.admit_patient(patient_id := add_example_patient(store, "1"))
    bed.set_limits(OWN_LIMITS)
    bed.push_samples(("sinus", 25))
    return patient_id


def list_durations(store, patient_id):
    return sorted(info.duration_s for info in store.recordings.list_recordings(patient_id))


def test_highest_priority_sounds_and_acknowledgment_affects_one_bed(station, bed):
    other = BedHarness.add_to(station)
    other.admit_patient(None)
    bed.push_samples(("sinus", 5), lead_off=True)
    other.push_flat_line(10)
    assert station.get_audible_priority() == Priority.HIGH
    other.acknowledge_alarms()
    assert station.get_audible_priority() == Priority.TECHNICAL
    station.audio_pause.start()
    assert station.get_audible_priority() is None


def test_failing_analysis_and_source_affect_only_their_bed(station, bed, monkeypatch):
    other = BedHarness.add_to(station)
    for each_bed in bed, other:
        each_bed.push_samples(("sinus", 12))
    with monkeypatch.context() as patch:
        patch.setattr("ecgwin.analysis.streaming.Analyzer.push", lambda *_, **__: 1 / 0)
        bed.push_samples(("sinus", 2))
    bed.source.queue.append(None)
    wait_until(lambda: len(bed.get_status().faults) == 2)
    other.push_samples(("sinus", 8))
    assert (other.get_status().faults, other.get_status().vitals.heart_rate_bpm) == ((), pytest.approx(72, abs=5))


def test_bed_count_and_names_are_validated(station):
    first, *_ = [station.add_bed() for _ in range(MAX_BEDS)]
    with pytest.raises(EcgError, match="at most 16 beds, got 17"):
        station.add_bed()
    for name, message in ("BED 2", "already in use"), (" ", "1 to 24 characters, got 0"):
        with pytest.raises(EcgError, match=message):
            station.rename_bed(first, name)


def test_new_patient_inherits_nothing(station, bed, store, patient_id):
    bed.push_samples(("vt", 10))
    bed.add_marker("first")
    bed.admit_patient(second_id := add_example_patient(store, "2"))
    status = bed.get_status()
    assert (status.limits, status.alarms, bed.get_logged_kinds(), bed.stay.markers) == (DEFAULT_LIMITS, (), [], [])
    bed.push_samples(("sinus", 10))
    station.close()
    (info,) = store.recordings.list_recordings(second_id)
    assert_array_equal(load_stored_samples(store, info.id), simulate_lead("sinus", 10).samples)
    assert (list_durations(store, patient_id), store.patients.get_limits(patient_id)) == ([35], OWN_LIMITS)
    assert (bool(store.alarms.list_alarms(patient_id)), store.alarms.list_alarms(second_id)) == (True, [])


def test_identification_moves_recording_and_alarms(station, bed, store):
    bed.push_samples(("sinus", 5), lead_off=True)
    bed.admit_patient(patient_id := add_example_patient(store, "1"), same_person=True)
    bed.push_samples(("sinus", 5))
    with pytest.raises(EcgError, match="already belongs to Example 1"):
        bed.admit_patient(add_example_patient(store, "2"), same_person=True)
    with pytest.raises(EcgError, match="Example 1 is already in Bed 1"):
        station.add_bed().admit_patient(patient_id)
    station.close()
    assert list_durations(store, patient_id) == [10]
    assert [entry.alarm.kind for entry in store.alarms.list_alarms(patient_id)] == ["lead_off"]


@pytest.mark.parametrize(("is_confirmed", "expected_durations"), [(True, [12, 25]), (False, [25])])
def test_other_device_joins_record_only_if_confirmed(station, bed, store, patient_id, is_confirmed, expected_durations):
    bed.connect_source(FakeSource())
    bed.push_samples(("vt", 12))
    assert (bed.get_status().unconfirmed_patient_id, bed.get_status().limits) == (patient_id, OWN_LIMITS)
    assert "vt" in bed.get_alarm_kinds()
    (bed.confirm_patient if is_confirmed else bed.reject_patient)()
    assert bed.get_status().limits == (OWN_LIMITS if is_confirmed else DEFAULT_LIMITS)
    station.close()
    assert list_durations(store, patient_id) == expected_durations
    assert bool(store.alarms.list_alarms(patient_id)) == is_confirmed


def test_restart_alarms_with_saved_limits_and_restores_history_after_confirmation(
    station, bed, store, patient_id, monkeypatch
):
    station.create_source, bed.device = (lambda _: FakeSource()), "example"
    station.rename_bed(bed, "Room 7")
    bed.add_marker("before the restart")
    bed.push_flat_line(10)
    station.close()
    monkeypatch.setattr(central_station, "Bed", BedHarness)
    with closing(CentralStation(store, create_source=station.create_source)) as restarted:
        restarted.restore_beds()
        (bed,) = restarted.beds
        bed.push_flat_line(8)
        status = bed.get_status()
        assert (bed.name, status.limits, status.unconfirmed_patient_id) == ("Room 7", OWN_LIMITS, patient_id)
        assert (bed.get_alarm_kinds()[0], list_durations(store, patient_id)) == ("asystole", [35])
        bed.confirm_patient()
        wait_until(lambda: bed.get_logged_kinds().count("asystole") == 2)
        assert (len(bed.stay.trend.get_trend()), bed.stay.markers[0].text) == (3, "before the restart")
    assert list_durations(store, patient_id) == [8, 35]


def test_device_that_fails_to_open_alarms_and_is_retried(station, bed, monkeypatch):
    def fail_to_open(_):
        raise EcgError("no such port")

    monkeypatch.setattr(bed_module, "RETRY_INTERVAL_S", 0.01)
    missing = FakeSource()
    missing.open, station.create_source = fail_to_open, lambda _: missing
    bed.connect_source(missing, "example")
    wait_until(lambda: station.get_audible_priority() == Priority.MEDIUM)
    station.create_source = lambda _: FakeSource()
    wait_until(lambda: bed.get_status().connection_state == ConnectionState.LIVE)
    assert station.get_audible_priority() is None


def test_empty_bed_is_silent_and_next_patient_gets_none_of_the_previous_signal(station, bed, store, patient_id):
    bed.discharge_patient()
    bed.push_samples(("sinus", 10))
    bed.push_flat_line(20)
    assert (bed.occupancy, bed.get_alarm_kinds(), station.get_audible_priority()) == (Occupancy.EMPTY, [], None)
    bed.push_samples(("rbbb", 20))
    assert bed.occupancy == Occupancy.MONITORED
    station.close()
    (info,) = store.recordings.list_recordings(bed.stay.patient_id)
    assert store.patients.get_patient(info.patient_id).kind == PatientKind.UNIDENTIFIED
    assert info.duration_s == pytest.approx(20, abs=1.5)
    assert (list_durations(store, patient_id), store.alarms.list_alarms()) == ([25], [])
    assert max(list_durations(store, None)) > 35


def test_transfer_with_device_is_uninterrupted(station, bed, store, patient_id):
    station.transfer_patient(bed, station.add_bed(), with_device=True)
    bed.push_samples(("sinus", 5))
    assert [(each.name, each.get_status().patient_id) for each in station.beds] == [
        ("Bed 1", None),
        ("Bed 2", patient_id),
    ]
    station.close()
    assert list_durations(store, patient_id) == [30]


def test_transfer_to_other_device_waits_on_standby_and_keeps_history(station, bed, store, patient_id):
    destination = BedHarness.add_to(station)
    destination.push_flat_line(5)
    station.transfer_patient(bed, destination, with_device=False)
    destination.push_flat_line(10)
    assert (bed.occupancy, destination.occupancy) == (Occupancy.EMPTY, Occupancy.STANDBY)
    destination.push_samples(("sinus", 15))
    status = destination.get_status()
    assert (status.occupancy, status.patient_id, status.limits) == (Occupancy.MONITORED, patient_id, OWN_LIMITS)
    assert len(destination.stay.trend.get_trend()) == 4
    station.close()
    assert (list_durations(store, patient_id), store.alarms.list_alarms()) == ([25, 25], [])


def test_transfer_to_occupied_bed_needs_same_person(station, bed, store, patient_id):
    destination = BedHarness.add_to(station)
    destination.push_samples(("sinus", 12))
    with pytest.raises(EcgError, match="Bed 2 is occupied"):
        station.transfer_patient(bed, destination, with_device=False)
    station.transfer_patient(bed, destination, with_device=False, same_person=True)
    station.close()
    assert (list_durations(store, patient_id), destination.get_status().limits) == ([12, 25], OWN_LIMITS)


def test_unit_profile_applies_to_new_patients_and_saved_limits_stay(station, bed, store, patient_id):
    profile = replace(DEFAULT_LIMITS, brady_bpm=45)
    store.unit.activate_profile(store.unit.save_profile(" Step-down ", profile))
    assert store.unit.get_active_profile() == ("Step-down", profile)
    station.set_default_limits(profile)
    bed.admit_patient(add_example_patient(store, "2"))
    assert bed.get_status().limits == profile
    wait_until(lambda: store.patients.get_limits(patient_id) == OWN_LIMITS)
    bed.admit_patient(patient_id)
    assert bed.get_status().limits == OWN_LIMITS


def test_low_disk_space_is_reported_days_ahead(station, bed, monkeypatch):
    usage = shutil.disk_usage(station.store.directory)._replace(free=3 * 86400 * 360 * 4)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    bed.push_samples(("sinus", 1))
    (fault,) = wait_until(station.get_faults)
    assert (fault.kind, "about 3 d" in fault.text) == (FaultKind.DISK_SPACE, True)
