"""Raw fare records to clean flows and OD.

The steps are pure functions: `Records.of` what the reader gives, then `duplicates`, `pair`, `judge` and `tally`.
`ingest_records` runs them a day at a time into a folder, which `open_ingested` reads.
"""

from paxcast.records.cleaning import REASONS
from paxcast.records.corrections import Corrections
from paxcast.records.ingested import Ingested, open_ingested
from paxcast.records.rules import Rules
from paxcast.records.run import Ingestion, ingest_records
from paxcast.records.store import is_ingested

__all__ = ["REASONS", "Corrections", "Ingested", "Ingestion", "Rules", "ingest_records", "is_ingested", "open_ingested"]
