"""Raw fare records to clean flows and OD.

The steps are pure functions: `Records.of` what the reader gives, then `duplicates`, `pair`, `judge` and `tally`.
`ingest_records` runs them a day at a time into a folder, which `open_ingested` reads.
"""

from paxcast.records.cleaning import REASONS, Judged, judge
from paxcast.records.duplicates import duplicates, told_apart
from paxcast.records.ingested import Ingested, open_ingested
from paxcast.records.key import card_key
from paxcast.records.pairing import pair
from paxcast.records.records import Records
from paxcast.records.rules import Rules
from paxcast.records.run import Ingestion, ingest_records
from paxcast.records.store import is_ingested
from paxcast.records.tally import tally

__all__ = [
    "REASONS",
    "Ingested",
    "Ingestion",
    "Judged",
    "Records",
    "Rules",
    "card_key",
    "duplicates",
    "ingest_records",
    "is_ingested",
    "judge",
    "open_ingested",
    "pair",
    "tally",
    "told_apart",
]
