"""Runs the classic chain on the bed that is shown in detail, for its output bars and the QRS beep."""

from ecgwin.analysis.classic.chain import ClassicChain, ClassicNetwork
from ecgwin.core.array_types import FloatArray
from ecgwin.monitoring.live_analysis import STALE_S
from ecgwin.monitoring.signal_buffer import SignalBuffer

BEEP_DELAY_S = 0.6
"""Every beat is detected within this time of its peak. A fixed delay preserves the beeps' RR intervals."""
_STEP_S, _WARM_UP_S = 0.15, 10.0


class ClassicDisplay:
    def __init__(self, signal_buffer: SignalBuffer, network: ClassicNetwork) -> None:
        self.signal_buffer, self.network = signal_buffer, network
        self._rate_hz = signal_buffer.stream_info.rate_hz
        self._last_beat: tuple[float, FloatArray | None] = 0.0, None
        self._position, self._offset_s = 0, 0.0
        self._restart_chain()

    def get_outputs(self) -> FloatArray | None:
        time_s, outputs = self._last_beat
        return outputs if self.signal_buffer.end_s - time_s < STALE_S else None

    def process_pending(self) -> list[float]:
        """Classify new beats, and return the delay before each one's beep."""
        end_index = self.signal_buffer.sample_count
        if end_index - self._position < _STEP_S * self._rate_hz:
            return []
        if end_index - self._position > 2 * _WARM_UP_S * self._rate_hz:
            self._restart_chain()
        beats = self._chain.push(self.signal_buffer.get_samples(self._position, end_index))
        self._position = end_index
        if len(beats):
            self._last_beat = beats.time_s[-1] + self._offset_s, beats.outputs[-1]
        ages_s = end_index / self._rate_hz - self._offset_s - beats.time_s
        return [BEEP_DELAY_S - age_s for age_s in ages_s.tolist() if age_s < 1.5 * BEEP_DELAY_S]

    def _restart_chain(self) -> None:
        self._chain = ClassicChain(self._rate_hz, self.network)
        self._position = max(self.signal_buffer.sample_count - round(_WARM_UP_S * self._rate_hz), 0)
        self._offset_s = self._position / self._rate_hz
