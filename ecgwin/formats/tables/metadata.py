"""What the text or the variables beside a table say about it: sampling rate, unit, lead, start time and patient."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from ecgwin.core.recording import Subject
from ecgwin.formats.channel_names import get_mv_per_unit, is_other_signal_name, split_words
from ecgwin.formats.text.cells import parse_number, split_cells
from ecgwin.formats.text.clocks import parse_date, parse_datetime
from ecgwin.formats.validation import MIN_RATE_HZ

_MAX_LINE_LENGTH = 500
_QUANTITY = re.compile(
    r"(?<![\w.])(\d{1,3}(?:[ ,'\u00a0\u202f]\d{3})+(?:\.\d+)?(?![\d,])|\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(?![\d:])"
    r"[\s\",;(\[]*(k?hz|k?hertz|k?sps|k?s(?:amples?)?(?:/| per )s\w*|bpm|beats|/ ?min|[mμu]?s(?:ec\w*)?\b)?"
)
_RATE_KEY = re.compile(
    r"sampl\w* ?(rate|freq)|sampled|samples (per )?s|messrate|abtast|chantillonnage|muestreo|amostragem|campionamento"
    r"|rnekleme|(^| )(fs|sr|srate|sfreq|sps|fsample|sampling)( hz| ecg)?$"
)
_WEAK_RATE_KEY = re.compile(r"((e[ck]g|data|acquisition|recording) ?)?(rate|freq|frequency|fe)( ?hz)?|e[ck]g")
"""These name a sampling rate only if the value cannot be a heart rate or the mains frequency."""
_INTERVAL_KEY = re.compile(r"sampl\w* ?(interval|period)|^(interval|dt|delta [tx]|time step)( m?s)?$")
_SECONDS = {"s": 1.0, "m": 1e-3, "μ": 1e-6, "u": 1e-6}


@dataclass(frozen=True)
class Metadata:
    rates_hz: tuple[float, ...] = ()
    """The sampling rates that are stated for the ECG. More than one is a conflict."""
    unit: str = ""
    lead: str = ""
    started_at: datetime | None = None
    subject: Subject | None = None


def parse_metadata(lines: Sequence[str], is_structured: bool = False) -> Metadata:
    """Parse lines such as "Sample rate: 360 Hz". `is_structured` says that each is a variable and its value."""
    facts = [parse_key_value(line) for line in lines]
    values_by_key = {
        "".join(split_words(key.rpartition(".")[2] if is_structured else key)): text for key, text in facts
    }

    def get_value(*keys: str) -> str:
        return next((values_by_key[key] for key in keys if key in values_by_key), "")

    units = [text for key, text in facts if get_mv_per_unit(text) and not is_other_signal_name(key)]
    # A variable called "name" is more often the record's than the patient's.
    name = get_value("patientname") if is_structured else get_value("name", "patient", "patientname")
    birth_date = get_value("dateofbirth", "birthdate", "dob")
    moments = (parse_datetime(text) for _, text in facts if text != birth_date)
    return Metadata(
        _find_rates_hz(lines, is_structured),
        units[0] if len(set(map(get_mv_per_unit, units))) == 1 else "",
        get_value("lead", "ableitung"),
        next(filter(None, moments), None),
        Subject(get_value("patientid", "recordnumber", "mrn"), name, parse_date(birth_date), get_value("sex")),
    )


def parse_key_value(line: str) -> tuple[str, str]:
    line = line[:_MAX_LINE_LENGTH].lstrip("#% ")
    separator = re.search(r"[,;:=\t]|$", line)
    if separator and separator[0] in (",", ";", "\t"):
        key, value, *_ = *split_cells(line, separator[0]), ""
    else:
        key, value, *_ = *re.split("[:=]", line, maxsplit=1), ""
    return key.strip(), value.strip(' \t,;"')


def _find_rates_hz(lines: Sequence[str], is_structured: bool) -> tuple[float, ...]:
    """Return the best-supported sampling rates. Those of other sensors, and heart rates, are never among them."""
    rates_by_rank: dict[tuple[bool, bool], list[float]] = {}
    section = ""
    for line in lines:
        statements = list(_iter_rate_statements(line[:_MAX_LINE_LENGTH], is_structured))
        if not statements and re.fullmatch(r"\W*\[.*\]\W*|\W*(sensor|signal|channel|type)\W+\w+\W*", line, re.I):
            section = line.replace("[", "").casefold()
        for key, rate_hz, is_explicit in statements:
            is_for_ecg = bool(re.search("e[ck]g", key) or re.search("e[ck]g", section))
            sensor = re.sub(r"e[ck]g|\brate\b", "", key)
            if re.search("e[ck]g", key) or not (is_other_signal_name(sensor) or re.search("audio|imu|video", key)):
                rates_by_rank.setdefault((is_for_ecg, is_explicit), []).append(rate_hz)
    return tuple(dict.fromkeys(rates_by_rank[max(rates_by_rank)])) if rates_by_rank else ()


def _iter_rate_statements(line: str, is_structured: bool) -> Iterator[tuple[str, float, bool]]:
    """Yield the key and value of each rate in `line`, and whether the key can mean nothing else."""
    line = re.sub(r"(?<=[a-z])(?=[A-Z][a-y])", " ", line).casefold()
    key_start = 0
    for match in _QUANTITY.finditer(line):
        key_text, unit, key_start = line[key_start : match.start()], match[2] or "", match.end()
        key_text = re.split(r"[,;|](?=\s*[^\W\d_])", key_text)[-1]
        key = " ".join(re.findall(r"[^\W_]+", key_text))
        leaf = " ".join(re.findall(r"[^\W_]+", key_text.rpartition(".")[2])) if is_structured else key
        is_frequency = bool(re.match(r"k?(h|sps|s.*(/| per ))", unit))
        if _INTERVAL_KEY.search(leaf):
            unit = unit or next(iter(re.findall(r"\b[mμu]?s(?:ec\w*)?$", key)), "")
            with suppress(KeyError, ZeroDivisionError):
                rate_hz = round(1 / ((parse_number(match[1]) or 0) * _SECONDS[unit[:1]]), 6)
                if rate_hz >= MIN_RATE_HZ:
                    yield key, rate_hz, True
        elif is_frequency or not unit:
            is_explicit = bool(_RATE_KEY.search(leaf)) or (is_frequency and "s" in unit)
            min_weak_hz = 100 if is_frequency or is_structured or "hz" in key else 250
            for rate_hz in _parse_rate_hz(match[1], is_kilo=unit.startswith("k") or key.endswith("khz")):
                if is_explicit or (_WEAK_RATE_KEY.fullmatch(leaf) and rate_hz >= min_weak_hz):
                    yield key, rate_hz, is_explicit


def _parse_rate_hz(text: str, is_kilo: bool) -> list[float]:
    """Return the possible values of a number: "1,000" is a thousand, "513,625" a fraction, and "44,100" either."""
    value = parse_number(text) or 0.0
    if is_kilo:
        return [value * 1000]
    if re.fullmatch(r"[1-9]\d?[.,]\d{3}", text) and (value < MIN_RATE_HZ or "," in text):
        return [float(round(value * 1000)), *([value] if value >= MIN_RATE_HZ else [])]
    return [value] if value else []
