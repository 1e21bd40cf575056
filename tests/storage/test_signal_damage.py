import zipfile
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgwin.cli.main import main
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import AlarmKind
from ecgwin.core.recording import Lead, Recording
from ecgwin.reporting.report_data import ReportData
from ecgwin.services.analysis import open_analyzed_session
from ecgwin.storage.backup import confirm_restore, create_backup, prepare_restore
from ecgwin.storage.block_codec import decode_block, encode_block
from ecgwin.storage.database import CorruptDataError
from ecgwin.storage.paths import DataPaths
from ecgwin.storage.signal_file import BLOCK_SAMPLES, PAGE_BYTES
from ecgwin.storage.store import Store

PASSPHRASE = "a long passphrase"
SECONDS_PER_DAY = 86_400
DAMAGE_WARNING = "damaged from 45.5 to 91.0 s"


def get_signal_path(store, recording_id):
    with closing(store.files.open(recording_id)) as file:
        return file.path


def zero_bytes(path, offset, byte_count=2048):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(byte_count))


def read_second_block(store, recording_id):
    with closing(store.files.open(recording_id)) as file:
        return file.query_value("SELECT samples FROM blocks WHERE first = ?", (BLOCK_SAMPLES,))


@pytest.fixture
def damaged_id(store, real_ecg):
    lead = Lead("II", 360.0, real_ecg.samples[: 120 * 360])
    recording_id = store.recordings.add_recording(Recording((lead,)), store.patients.get_or_create("P-17").id)
    path = get_signal_path(store, recording_id)
    zero_bytes(path, path.read_bytes().index(read_second_block(store, recording_id)[2000:2100]))
    return recording_id


@given(st.lists(st.integers(0, 2**32 - 1), min_size=1, max_size=300))
def test_codec_round_trips_every_bit_pattern(bit_patterns):
    samples = np.array(bit_patterns, np.uint32).view(np.float32)
    assert decode_block(encode_block(samples), len(samples)).tobytes() == samples.tobytes()


@pytest.mark.parametrize("passphrase", [None, PASSPHRASE])
def test_live_ten_bit_lead_grows_under_40_mb_per_day(home, real_ecg, passphrase):
    counts = np.round(np.interp(real_ecg.samples, (real_ecg.samples.min(), real_ecg.samples.max()), (0, 1023)))
    samples = ((counts - 512) * 0.00293).astype(np.float32)
    with Store(home, passphrase) as store:
        sizes = []
        for repeat_count in (1, 3):
            with store.recordings.start_recording(None, 360.0) as writer:
                for chunk in np.split(np.tile(samples, repeat_count), 100 * repeat_count):
                    writer.append_samples(chunk)
            sizes.append(get_signal_path(store, writer.recording_id).stat().st_size)
    assert (sizes[1] - sizes[0]) / (2 * real_ecg.duration_s) * SECONDS_PER_DAY < 40e6


@pytest.mark.parametrize("passphrase", [None, PASSPHRASE])
def test_damage_at_any_offset_never_gives_wrong_values(home, real_ecg, passphrase):
    with Store(home, passphrase) as store:
        recording_id = store.recordings.add_recording(Recording((real_ecg,)))
        path = get_signal_path(store, recording_id)
        content, gap_count = path.read_bytes(), 0
        for offset in range(0, len(content), 2048):
            path.write_bytes(content)
            zero_bytes(path, offset)
            try:
                recording = store.recordings.open_recording(recording_id)
            except CorruptDataError:
                assert offset < 2 * PAGE_BYTES, "only the schema and the table of leads are indispensable"
                continue
            samples = recording.lead().samples[:]
            present = np.isfinite(samples)
            np.testing.assert_array_equal(samples[present], real_ecg.samples[present])
            assert bool(recording.warnings) != present.all()
            gap_count += 0 < (~present).sum() <= 2 * BLOCK_SAMPLES
            del recording
    assert gap_count > 20


def test_damaged_block_is_a_gap_in_analysis_and_a_warning_in_the_report(store, damaged_id):
    content = ReportData.from_session(open_analyzed_session(store, damaged_id))
    assert np.ravel(content.analysis.gaps) == pytest.approx([45.5, 91.0], abs=0.5)
    assert AlarmKind.ASYSTOLE not in {alarm.kind for alarm in content.analysis.alarms}
    assert DAMAGE_WARNING in content.recording.warnings[0]
    assert content.to_anonymous().recording.warnings == content.recording.warnings
    assert DAMAGE_WARNING in store.recordings.get_info(damaged_id).warnings[0]


def test_export_warns_of_damaged_block(damaged_id, tmp_path, capsys):
    assert main(["export", str(damaged_id), "--format", "csv", "--out", str(tmp_path / "out.csv")]) == 0
    assert DAMAGE_WARNING in capsys.readouterr().err


def test_damaged_analysis_result_is_discarded(store, populated_patient, analysis_result):
    path = get_signal_path(store, populated_patient[1])
    zero_bytes(path, path.read_bytes().index(analysis_result.beats.time_s.tobytes()), 16)
    assert store.results.load_result(populated_patient[1]) is None
    store.results.save_result(populated_patient[1], analysis_result)
    assert len(store.results.load_result(populated_patient[1]).beats) == len(analysis_result.beats)


def test_backup_and_restore_name_the_damaged_recording(store, populated_patient, damaged_id, tmp_path):
    backup, layout = tmp_path / "all.ecgwin-backup", DataPaths(tmp_path / "other")
    for contents in (create_backup(store, backup), prepare_restore(layout, backup)):
        assert contents.unreadable_ids == (damaged_id,)
        assert f"recording {damaged_id} (P-17" in contents.unreadable_labels[0]
    confirm_restore(layout)
    with Store(tmp_path / "other") as restored:
        assert np.isnan(restored.recordings.open_recording(damaged_id).lead().samples[:]).sum() == BLOCK_SAMPLES


def test_restore_names_the_recording_that_was_damaged_inside_the_backup(store, populated_patient, tmp_path):
    backup = tmp_path / "all.ecgwin-backup"
    create_backup(store, backup)
    with zipfile.ZipFile(backup) as archive:
        zero_bytes(backup, archive.infolist()[-1].header_offset + 100)
    with pytest.raises(EcgError, match=f"damaged in the samples of recording {populated_patient[1]} "):
        prepare_restore(store.paths, backup)
