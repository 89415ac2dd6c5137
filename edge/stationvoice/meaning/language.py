"""The part of a bundle that whole requests need."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from stationvoice.arrays import check_integers
from stationvoice.meaning.domain import Domain
from stationvoice.search.sentences import SentenceSettings
from stationvoice.search.units import MAX_UNITS, Network
from stationvoice.search.vocabulary import MAX_ENTRIES


class Language(Struct, frozen=True, forbid_unknown_fields=True):
    domain: Domain
    search: SentenceSettings
    network: Network
    names: Annotated[str, Meta(max_length=50 * MAX_UNITS)]  # each way to write an entry of the vocabulary, a line each
    name_entries: np.ndarray

    def __post_init__(self) -> None:
        check_integers("name_entries", self.name_entries, range(MAX_ENTRIES), self.names.count("\n") + 1)
