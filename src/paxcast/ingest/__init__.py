"""Raw fare records to clean flows and OD.

The steps are pure functions: `Records.of` what the reader gives, then `duplicates`, `pair`, `judge` and `tally`.
`ingest_records` runs them a day at a time into a folder, which `open_ingested` reads.
"""

from paxcast.ingest.cleaning import REASONS, Judged, judge
from paxcast.ingest.duplicates import duplicates, told_apart
from paxcast.ingest.ingested import Ingested, open_ingested
from paxcast.ingest.key import card_key
from paxcast.ingest.pairing import pair
from paxcast.ingest.records import Records
from paxcast.ingest.rules import Rules
from paxcast.ingest.run import Ingestion, ingest_records
from paxcast.ingest.store import is_ingested
from paxcast.ingest.tally import tally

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
