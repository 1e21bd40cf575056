"""Manual ST-T limits: the J point and the T-wave end, in seconds from the QRS peak, by signal digest."""

from ecgwin.storage.database import Database


class SegmentLimitRepository:
    def __init__(self, db: Database) -> None:
        self._db = db

    def load_limits(self) -> dict[str, tuple[float, float]]:
        rows = self._db.execute_sql("SELECT signal_digest, j_s, t_end_s FROM segment_limits")
        return {signal_digest: (j_s, t_end_s) for signal_digest, j_s, t_end_s in rows}

    def save_limits(self, signal_digest: str, j_s: float, t_end_s: float) -> None:
        self._db.execute_sql("INSERT OR REPLACE INTO segment_limits VALUES (?, ?, ?)", (signal_digest, j_s, t_end_s))

    def delete_limits(self, signal_digest: str) -> None:
        self._db.execute_sql("DELETE FROM segment_limits WHERE signal_digest = ?", (signal_digest,))
