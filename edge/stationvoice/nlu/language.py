"""The part of a bundle that whole requests need."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from stationvoice.decoder.continuous import SentenceSettings
from stationvoice.decoder.network import MAX_UNITS, DecodingNetwork
from stationvoice.decoder.vocabulary import MAX_ENTRIES
from stationvoice.kernels.arrays import check_integers
from stationvoice.nlu.domain import Domain


class Language(Struct, frozen=True, forbid_unknown_fields=True):
    """A domain, the network that decodes its sentences, and the written forms of the vocabulary."""

    domain: Domain
    search: SentenceSettings
    network: DecodingNetwork
    names: Annotated[str, Meta(max_length=50 * MAX_UNITS)]  # every spelling of every entry, one on each line
    name_entries: np.ndarray  # each spelling's index in the vocabulary

    def __post_init__(self) -> None:
        check_integers("name_entries", self.name_entries, range(MAX_ENTRIES), self.names.count("\n") + 1)
