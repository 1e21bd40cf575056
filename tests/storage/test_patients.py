from dataclasses import replace
from datetime import date, timedelta

import pytest

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS, AlarmLimits
from ecgwin.core.errors import EcgError
from ecgwin.storage.patients import Patient, PatientKind


def test_patient_round_trips_every_field(store):
    query = Patient("A-1", "Example <b>One</b>", date(1950, 2, 3), "male", True, "'; DROP--", "two\nlines")
    added = store.patients.add_patient(query)
    assert store.patients.get_patient(added.id) == replace(query, id=added.id)


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("Örnek Işık Çağlayan", "isik caglayan"),
        ("örnek ismail", "İSMAİL"),
        ("Eksempel Sørensen", "sorensen"),
        ("Beispiel Groß", "GROSS"),
        ("Przykład Łukasz", "lukasz przyklad"),
        ("Example O’Brien", "o'brien"),
        ("Exemple Jose\u0301", "josé"),
        ("Παράδειγμα", "ΠΑΡΑΔΕΙΓΜΑ"),
        ("Example Born", "1960-01"),
        ("Example Numbered", "ab12"),
    ],
)
def test_search_ignores_case_accents_and_word_order(store, name, query):
    expected = store.patients.add_patient(Patient("AB-12", name, date(1960, 1, 2)))
    store.patients.add_patient(Patient("7", "Someone Else"))
    assert store.patients.search_patients(query) == [expected]


def test_search_lists_exact_record_number_first(store):
    for number in range(10, 20):
        store.patients.add_patient(Patient(str(number), f"Example A{number}"))
    expected = store.patients.add_patient(Patient("1", "Example Z"))
    assert store.patients.search_patients("1", limit=3)[0] == expected


@pytest.mark.parametrize(
    ("patient", "expected_message"),
    [
        (Patient(name="  "), "needs a name"),
        (Patient("a-1"), "already belongs"),
        (Patient(name="x" * 301), "over 300"),
        (Patient("2", sex="?"), "sex"),
        (Patient("2", birth_date=date.today() + timedelta(2)), "future"),
    ],
)
def test_invalid_details_are_rejected_with_field_name(store, patient, expected_message):
    store.patients.add_patient(Patient("A-1"))
    with pytest.raises(EcgError, match=expected_message):
        store.patients.add_patient(patient)


def test_update_is_audited_with_operator_and_changes(store):
    patient = store.patients.add_patient(Patient("1", "Example Before"))
    store.operator = "Example Nurse"
    store.patients.update_patient(replace(patient, name="Example After"))
    entry = store.audit.list_entries(patient.id)[0]
    assert (entry.operator, entry.detail) == ("Example Nurse", "name: Example Before → Example After")
    assert not store.patients.search_patients("before")


def test_unidentified_patients_are_distinct_and_can_be_identified(store):
    one, other = store.patients.add_unidentified(), store.patients.add_unidentified()
    assert one.id != other.id
    store.patients.update_patient(replace(one, name="Example Found"))
    assert store.patients.get_patient(one.id).kind == PatientKind.PERSON


def test_alarm_limits_are_per_patient(store):
    one, other = store.patients.get_or_create("1"), store.patients.get_or_create("2")
    store.patients.set_limits(one.id, AlarmLimits(brady_bpm=45))
    assert store.patients.get_limits(store.patients.get_or_create("1").id).brady_bpm == 45
    assert store.patients.get_limits(other.id) == DEFAULT_LIMITS


def test_merge_preserves_all_data(store, populated_patient):
    other, recording_id = populated_patient
    target = store.patients.add_patient(Patient("K-1", "Example Kept", medication="Aspirin"))
    merged = store.patients.merge_patients(target.id, other.id)
    assert (merged.name, merged.birth_date, merged.pacemaker) == ("Example Kept", other.birth_date, True)
    assert merged.medication.splitlines() == ["Aspirin", other.medication]
    assert other.record_number in merged.notes
    assert [info.id for info in store.recordings.list_recordings(target.id)] == [recording_id]
    assert store.alarms.list_alarms(target.id)
    assert store.reports.list_signed(recording_id)
    assert store.patients.search_patients() == store.patients.list_recent() == [merged]
    assert store.patients.get_patient(other.id) == merged


def test_simulated_patient_cannot_become_real(store):
    simulated, real = store.patients.get_simulated_patient(), store.patients.get_or_create("1")
    assert store.patients.get_simulated_patient() == simulated
    with pytest.raises(EcgError, match="simulated"):
        store.patients.merge_patients(real.id, simulated.id)
    with pytest.raises(EcgError, match="simulated"):
        store.patients.update_patient(replace(simulated, name="Example"))
