"""The dialog that asks how to read a file whose rate or channels are uncertain."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QListWidget, QListWidgetItem, QWidget

from ecgwin.analysis.classic.chain import ClassicBeats, ClassicChain, ClassicNetwork
from ecgwin.core.formatting import format_sentence
from ecgwin.core.recording import Lead
from ecgwin.formats import AmbiguousFileError, RateRequiredError, ReadOptions
from ecgwin.formats.channel_names import get_mv_per_unit
from ecgwin.formats.validation import MAX_RATE_HZ, MIN_RATE_HZ
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import create_column, create_label, create_row, set_accessible_name
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.workspaces.patients.preview_strip import PreviewStrip

COMMON_RATES_HZ = (100, 125, 128, 130, 200, 250, 256, 300, 360, 500, 512, 1000)
_UNITS = {"As in the file": None, "mV": "mV", "µV": "uV", "V": "V", "Unknown": ""}
_PREVIEW_DURATION_S = 30
_PLACEHOLDER_RATE_HZ = 360
_RATE_ADVICE = (
    "Take the rate from the device's settings or manual: a wrong rate gives a wrong heart rate and wrong intervals."
)


class ReadOptionsDialog(FormDialog):
    """Asks for the ECG's columns, unit and sampling rate, with a preview. An uncertain rate has no default."""

    def __init__(
        self, context: AppContext, parent: QWidget, file_name: str, error: AmbiguousFileError, has_more_files: bool
    ) -> None:
        needs_rate = isinstance(error, RateRequiredError)
        rate = set_accessible_name(QComboBox(editable=True), "Sampling rate in hertz")
        unit = set_accessible_name(QComboBox(), "Unit of the samples")
        columns = set_accessible_name(QListWidget(), "Columns that hold the ECG")
        heart_rate_label, strip = create_label(role="name"), PreviewStrip(context, 210)
        apply_to_all = QCheckBox("Use this rate for the &other files that give no rate")
        text = f"{file_name}: {format_sentence(error.cause)} {_RATE_ADVICE if needs_rate else ''}"
        entry = create_row(create_label("Sampling rate (Hz)"), rate, create_label("Unit"), unit, None, heart_rate_label)
        super().__init__(
            parent,
            "How should this file be read?",
            create_label(text, wrap=True),
            entry,
            create_row(create_column(create_label("ECG columns"), columns), strip),
            apply_to_all,
            action_text="Import",
        )
        self.rate, self.unit, self.columns, self.strip = rate, unit, columns, strip
        self.heart_rate_label, self.apply_to_all = heart_rate_label, apply_to_all
        self._channels = error.channels
        apply_to_all.setVisible(has_more_files and needs_rate and not error.rates_hz)
        rate.addItems([f"{rate_hz:g}" for rate_hz in error.rates_hz or COMMON_RATES_HZ])
        rate.setCurrentIndex(-1 if needs_rate or not error.rates_hz else 0)
        rate.setCompleter(None)  # type: ignore[arg-type]
        rate.setMinimumWidth(120)
        unit.addItems(list(_UNITS))
        for channel in error.channels:
            item = QListWidgetItem(channel.name, columns)
            item.setCheckState(Qt.CheckState.Checked if channel.is_selected else Qt.CheckState.Unchecked)
        columns.setCurrentRow(0)
        columns.setFixedWidth(190)
        for signal in (
            rate.currentTextChanged,
            unit.currentTextChanged,
            columns.currentRowChanged,
            columns.itemChanged,
        ):
            signal.connect(self._update_preview)
        rate.setFocus()
        self._update_preview()
        self.resize(980, self.sizeHint().height())

    @property
    def options(self) -> ReadOptions:
        items = map(self.columns.item, range(self.columns.count()))
        names = tuple(item.text() for item in items if item.checkState() == Qt.CheckState.Checked)
        return ReadOptions(self._parse_rate_hz(), channel_names=names, unit=_UNITS[self.unit.currentText()])

    def _parse_rate_hz(self) -> float | None:
        try:
            rate_hz = float(self.rate.currentText().replace(",", "."))
        except ValueError:
            return None
        return rate_hz if MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ else None

    def _update_preview(self) -> None:
        options, channel = self.options, self._channels[self.columns.currentRow()]
        self.ok.setEnabled(bool(options.rate_hz and options.channel_names))
        mv_per_unit = get_mv_per_unit(channel.unit if options.unit is None else options.unit)
        is_calibrated = bool(mv_per_unit and options.rate_hz)
        samples = channel.samples * np.float32(mv_per_unit or 1)
        lead = Lead(channel.name, options.rate_hz or _PLACEHOLDER_RATE_HZ, samples, is_calibrated)
        self.strip.has_time_scale = options.rate_hz is not None
        self.strip.show_lead(lead, "The start of the file")
        self.heart_rate_label.setText(_describe_implied_heart_rate(lead) if options.rate_hz else "")


def _describe_implied_heart_rate(lead: Lead) -> str:
    chain = ClassicChain(lead.rate_hz, ClassicNetwork.load_bundled())
    start = lead.between(0, min(_PREVIEW_DURATION_S, lead.duration_s))
    intervals_s = np.diff(ClassicBeats.concatenate_parts([chain.push(start), chain.finish()]).time_s)
    if len(intervals_s) < 2:
        return "At this rate, too few beats show to give a heart rate"
    return f"At this rate, the heart rate would be about {60 / np.median(intervals_s):.0f} /min"
