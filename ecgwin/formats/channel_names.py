"""Interprets channel names and unit strings."""

import re
import unicodedata
from collections.abc import Sequence

_MV_PER_UNIT = {"nv": 1e-6, "uv": 1e-3, "mv": 1.0, "v": 1e3}
_UNIT_PREFIXES = {"nano": "n", "micro": "u", "mikro": "u", "milli": "m", "μ": "u", "мк": "u", "в": "v"}
_LEAD_II = re.compile(r"(ml|d|lead|ecg|ekg)?ii")
_LEAD = re.compile(r"(ml|d|lead)?(i|ii|iii)|av[rlf]|m?v[1-9]?r?|v[xyz]|(mcl|c[cms]|lead)[1-6]?")
_ECG_WORDS = ("ecg", "ekg", "cardiogra", "kardiogra", "экг", "心电", "心電")
_DERIVED_FROM_ECG = re.compile(
    r"(hrv?|bpm|rate|rri?|ibi|intervals?|status|quality|sqi|r?peaks?|beats?|off|contact|time|timestamps?|resp"
    r"|respiration|edr|markers?|events?|labels?|index|count|counter|\w*(heartrate|tohr))\d*"
)
_OTHER_UNIT = re.compile(r"mmhg|cmh2o|kpa|bpm|.*/(s|min|s\^?[2²])|%|°c|degc|[mμu]?s|microsiemens|m?g|k?hz|k?ohms?")
_OTHER_SIGNAL = re.compile(
    r"(e[eom]g|eda|gsr|ppg|bvp|pleth|resp|respiration|pzt|abp|art|pap|cvp|icp|bp|s[ap]o|etco|co|acc|accel"
    r"|xyz|gyro?|lux|btn|temp|temperature|therm|flow|airflow|thor|thorax|abdo?|abdomen|snore|position|light"
    r"|hr|bpm|rr|ibi|status|marker|events?|trigger|label|class|battery|annotations?|off|leads?off|lo|nseq"
    r"|heartrate|pulse|puls|breath|breathing|respiratory|atmung|rsp|pressure|force|volume|accelerometer|acceleration"
    r"|mag|acc[xyz]|gyro?[xyz]|rri|hrv|rssi|sqi|steps|conductance|pcg)(bit|bitrev)?\d*"
)
_SCALP_ELECTRODE = re.compile(r"(fp|af|f[ct]?|cp?|tp?|po?|o|i|[am])(z|\d+)")


def split_words(name: str) -> list[str]:
    """Split a name into lowercase words, omitting text in brackets."""
    return re.findall(r"[^\W_]+", re.sub(r"[(\[].*?[)\]]", "", unicodedata.normalize("NFKC", name[:200]).casefold()))


def get_mv_per_unit(unit: str) -> float | None:
    """Return the mV per `unit`, or None if it is not a voltage."""
    normalized = re.sub("volts?$", "v", "".join(unicodedata.normalize("NFKC", unit).casefold().split()))
    for prefix, symbol in _UNIT_PREFIXES.items():
        normalized = normalized.replace(prefix, symbol)
    return _MV_PER_UNIT.get(normalized)


def is_ecg_name(name: str) -> bool:
    words = split_words(name)
    if any(part in name.casefold() for part in _ECG_WORDS):
        return not any(map(_DERIVED_FROM_ECG.fullmatch, words))
    return any(_LEAD.fullmatch(word) for word in words) and not is_other_signal_name(name)


def is_lead_ii_name(name: str) -> bool:
    words = split_words(name)
    return any(map(_LEAD_II.fullmatch, words)) or {"ll", "ra"}.issubset(words)


def is_other_signal_name(name: str) -> bool:
    words = split_words(name)
    if any(part in name.casefold() for part in _ECG_WORDS):
        return any(map(_DERIVED_FROM_ECG.fullmatch, words))
    return "rate" in words or any(map(_OTHER_SIGNAL.fullmatch, words))


def is_other_signal_unit(unit: str) -> bool:
    """Return whether `unit` measures something that an ECG is not, such as pressure or time."""
    return bool(_OTHER_UNIT.fullmatch(unit.casefold().replace(" ", "")))


def is_heart_rate_name(name: str) -> bool:
    return not {"hr", "bpm", "heart", "heartrate"}.isdisjoint(split_words(name))


def find_eeg_names(names: Sequence[str]) -> set[str]:
    """Return the names that belong to an EEG montage. Alone, a name such as C3 or A2 could be anything."""
    first_words = {name: (split_words(name) or [""])[0] for name in names}
    if {"fp1", "fz", "cz", "pz", "o1"}.isdisjoint(first_words.values()):
        return set()
    return {name for name, word in first_words.items() if _SCALP_ELECTRODE.fullmatch(word)}
