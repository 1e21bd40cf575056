"""A Bluetooth adapter with one Polar H10, which sends a given ECG."""

import asyncio
from contextlib import asynccontextmanager

import numpy as np

from ecgwin.core.errors import EcgError
from ecgwin.devices.bluetooth import BluetoothDevice

CONTROL_UUID, DATA_UUID = (f"fb005c8{digit}-02e7-f387-1cad-8acd2d8df0c8" for digit in "12")
START, STOP = bytes.fromhex("0200000182000101 0E00"), bytes.fromhex("0300")
SENSOR = BluetoothDevice("A0:9E:1A:00:00:01", "Polar H10 C1D2E3F4")
FRAME_SAMPLES = 73
CLOCK_RESET_NS = 599_616_000_000_000_000


def encode_frames(samples_mv, rate_hz, start_ns=CLOCK_RESET_NS):
    microvolts = np.rint(samples_mv * 1000).astype(int).tolist()
    return [
        b"\0"
        + (start_ns + round(end / rate_hz * 1e9)).to_bytes(8, "little")
        + b"\0"
        + b"".join(value.to_bytes(3, "little", signed=True) for value in microvolts[end - FRAME_SAMPLES : end])
        for end in range(FRAME_SAMPLES, len(microvolts) + 1, FRAME_SAMPLES)
    ]


class FakePolar:
    """Each stream is a list of data frames and callables, sent without delay after one start command."""

    def __init__(self, *streams, start_response="F0 02 00 00 00"):
        self.streams, self.start_response = list(streams), bytes.fromhex(start_response)
        self.devices = [BluetoothDevice("11:22", "Headphones"), SENSOR, BluetoothDevice("33:44", "Polar H10 99999999")]
        self.commands, self.connected_addresses, self.callbacks = [], [], {}
        self.scan_count, self.is_connected, self.is_in_range = 0, False, True

    async def scan_devices(self):
        self.scan_count += 1
        return self.devices

    @asynccontextmanager
    async def connect_device(self, address):
        if not self.is_in_range:
            raise EcgError("out of range")
        self.connected_addresses.append(address)
        self.is_connected = True
        try:
            yield self
        finally:
            self.is_connected = False

    async def start_notify(self, uuid, callback):
        self.callbacks[uuid] = callback

    async def write_gatt_char(self, uuid, data, response):
        assert (uuid, response) == (CONTROL_UUID, True)
        self.commands.append(data)
        self.send_message({START: self.start_response, STOP: bytes.fromhex("F0 03 00 00 00")}[data])
        if data == START and self.streams:
            asyncio.get_running_loop().call_soon(self.send_stream, self.streams.pop(0))

    def send_message(self, message):
        self.callbacks[CONTROL_UUID](None, bytearray(message))

    def send_stream(self, stream):
        for item in stream:
            if callable(item):
                item(self)
            else:
                self.callbacks[DATA_UUID](None, bytearray(item))

    def drop_connection(self):
        self.is_connected = False

    def stop_stream(self):
        self.send_message(b"\x01\x00")
