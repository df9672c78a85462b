"""Raw fare records to clean flows and OD.

The steps are pure functions on frames: `read.records.read_records`, `fingerprints`, `pair`, `judge`, `tally`.
`ingest_records` runs them a day at a time into a folder, which `open_ingested` reads.
"""

from paxcast.ingest.cleaning import REASONS, judge, ledger
from paxcast.ingest.duplicates import fingerprints, repeats
from paxcast.ingest.ingested import Ingested, open_ingested
from paxcast.ingest.key import card_key
from paxcast.ingest.pairing import pair
from paxcast.ingest.rules import Rules
from paxcast.ingest.run import Ingestion, ingest_records
from paxcast.ingest.store import is_ingested
from paxcast.ingest.tally import tally

__all__ = [
    "REASONS",
    "Ingested",
    "Ingestion",
    "Rules",
    "card_key",
    "fingerprints",
    "ingest_records",
    "is_ingested",
    "judge",
    "ledger",
    "open_ingested",
    "pair",
    "repeats",
    "tally",
]
