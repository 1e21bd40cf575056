"""`ecgwin record`: record one or more serial ECGs, without a window."""

import argparse
import math
import signal
import threading
from itertools import zip_longest
from typing import TYPE_CHECKING

from ecgwin.cli.main import print_error
from ecgwin.cli.store_access import open_store
from ecgwin.core.errors import EcgError

if TYPE_CHECKING:
    from ecgwin.monitoring.bed import Bed
    from ecgwin.monitoring.central_station import CentralStation

_DEVICE_HELP = (
    "text (the default), olimex, chords, protocentral, bitalino, spikerbox, cyton, polar, or auto to detect it"
)
_PATIENT_HELP = "record number, paired with the ports in order; else an unidentified patient"
_POLL_INTERVAL_S = 0.2
_MAX_NEW_ALARMS = 20
"""Only the newest alarms are checked at each poll, so that its cost does not grow with the log."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", required=True, action="append", help="such as /dev/ttyUSB0 or COM3, or a Polar H10's ID; one per bed"
    )
    parser.add_argument("--device", metavar="KIND", default="text", type=str.lower, help=_DEVICE_HELP)
    parser.add_argument("--baud", type=int, help="baud rate; detected if omitted")
    parser.add_argument("--rate", metavar="HZ", type=float, help="sampling rate; measured if omitted")
    parser.add_argument("--seconds", metavar="N", type=float, help="duration to record; else until Ctrl+C")
    parser.add_argument("--patient", metavar="ID", action="append", default=[], help=_PATIENT_HELP)


def run(arguments: argparse.Namespace) -> int:
    from ecgwin.devices.factory import create_device_source
    from ecgwin.monitoring.central_station import CentralStation
    from ecgwin.monitoring.status import FaultKind

    _validate_arguments(arguments)
    kind = None if arguments.device == "auto" else arguments.device
    sources = [create_device_source(port, kind, arguments.baud, arguments.rate) for port in arguments.port]
    with open_store() as store:
        station = CentralStation(store)
        try:
            beds = [station.add_bed() for _ in sources]
            prefixes = {bed: f"{port}: " * (len(beds) > 1) for bed, port in zip(beds, arguments.port, strict=True)}
            for bed, record_number in zip_longest(beds, arguments.patient):
                bed.admit_patient(None if record_number is None else store.patients.get_or_create(record_number).id)
            for bed, source in zip(beds, sources, strict=True):
                bed.connect_source(source, max_duration_s=arguments.seconds)
            has_failed = _report_until_finished(station, prefixes)
        finally:
            station.close()
        faults = station.get_faults()
        for bed, prefix in prefixes.items():
            status = bed.get_status()
            faults += status.faults
            if status.recording_id is not None:
                info = store.recordings.get_info(status.recording_id)
                for warning in info.warnings:
                    print_error(f"{prefix}stored with the recording: {warning}")
                print(f"{prefix}Recording {info.id}: {info.duration_s:.1f} s at {info.rate_hz:.5g} Hz")
    if storage_faults := [fault.text for fault in faults if fault.kind == FaultKind.STORAGE]:
        raise EcgError(storage_faults[0])
    return int(has_failed)


def _validate_arguments(arguments: argparse.Namespace) -> None:
    if arguments.seconds is not None and not 0 < arguments.seconds < math.inf:
        raise EcgError(f"--seconds must be above zero, got {arguments.seconds:g}")
    if len(arguments.patient) > len(arguments.port):
        raise EcgError(f"--patient was given {len(arguments.patient)} times, but --port only {len(arguments.port)}")
    for option, values in ("--port", arguments.port), ("--patient", arguments.patient):
        if repeated := [value for value in values if values.count(value) > 1]:
            raise EcgError(f"{option} {repeated[0]} was given more than once")


def _report_until_finished(station: CentralStation, prefixes: dict[Bed, str]) -> bool:
    """Print connection changes, alarms and faults until every bed ends or a signal arrives. Return if one failed."""
    from ecgwin.monitoring.status import ConnectionState

    interrupted = threading.Event()
    previous_handlers = {
        stop_signal: signal.signal(stop_signal, lambda *_: interrupted.set())
        for stop_signal in (signal.SIGINT, signal.SIGTERM)
    }
    reported: dict[object, str] = {}
    try:
        while True:
            is_interrupted = interrupted.wait(_POLL_INTERVAL_S)
            states = {bed.acquisition.connection_state for bed in station.beds if bed.acquisition}
            messages: dict[object, str] = {fault.kind: fault.text for fault in station.get_faults()}
            for bed, prefix in prefixes.items():
                for key, text in _collect_messages(bed).items():
                    messages[bed, key] = prefix + text.removeprefix(prefix)
            for key in [key for key in messages if key not in reported]:
                print_error(messages[key])
            reported = messages
            if is_interrupted or not any(state.is_running for state in states):
                return ConnectionState.FAILED in states
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


def _collect_messages(bed: Bed) -> dict[object, str]:
    from ecgwin.core.formatting import ALARM_NAMES
    from ecgwin.monitoring.status import ConnectionState, FaultKind

    status = bed.get_status()
    messages: dict[object, str] = {fault: fault.text for fault in status.faults if fault.kind != FaultKind.SOURCE}
    if status.stream_info:
        messages["signal"] = f"recording {status.stream_info.name}, at {status.stream_info.rate_hz:.5g} Hz"
    if status.connection_state in (ConnectionState.RECONNECTING, ConnectionState.FAILED):
        messages[status.connection_state] = status.message
    messages |= {notice.kind: notice.text for notice in status.notices}
    for entry in reversed(bed.stay.alarm_log.get_entries()[:_MAX_NEW_ALARMS]):
        alarm = entry.alarm
        messages[entry] = f"{alarm.priority} alarm at {alarm.start_s:.0f} s: {ALARM_NAMES[alarm.kind]}"
    return messages
