"""The Bluetooth LE interface that sources use, and its implementation with bleak."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import Any, NamedTuple, Protocol

from ecgwin.core.errors import EcgError

SCAN_TIMEOUT_S = 5.0


class BluetoothDevice(NamedTuple):
    address: str
    name: str


class GattClient(Protocol):
    """The part of `bleak.BleakClient` that sources use."""

    @property
    def is_connected(self) -> bool: ...

    async def start_notify(self, uuid: str, callback: Callable[[Any, bytearray], None], /) -> None: ...

    async def write_gatt_char(self, uuid: str, data: bytes, /, response: bool) -> None: ...


class BluetoothAdapter(Protocol):
    """Both methods, and the client inside `connect_device`, report failure as `EcgError`."""

    async def scan_devices(self) -> list[BluetoothDevice]: ...

    def connect_device(self, address: str) -> AbstractAsyncContextManager[GattClient]: ...


class BleakAdapter:
    """The computer's adapter. bleak is imported on first use, since most runs never need it."""

    async def scan_devices(self) -> list[BluetoothDevice]:
        from bleak import BleakScanner

        with _convert_bleak_errors():
            return [
                BluetoothDevice(item.address, item.name or "") for item in await BleakScanner.discover(SCAN_TIMEOUT_S)
            ]

    @asynccontextmanager
    async def connect_device(self, address: str) -> AsyncIterator[GattClient]:
        from bleak import BleakClient

        with _convert_bleak_errors():
            async with BleakClient(address) as client:
                yield client


@contextmanager
def _convert_bleak_errors() -> Iterator[None]:
    from bleak.exc import BleakError

    try:
        yield
    except (BleakError, OSError, EOFError) as error:
        cause = error.args[0] if isinstance(error, BleakError) and len(error.args) > 1 else error
        raise EcgError(f"Bluetooth error: {str(cause) or type(error).__name__}") from error
