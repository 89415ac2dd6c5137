"""What a bundle says of the speech that went into it."""

import re
from collections.abc import Sequence

from stationvoice.bundle.format import Source
from stationvoice_tools.align.transcribed import TranscribedCorpus
from stationvoice_tools.corpus.manifest import Corpus, Utterance
from stationvoice_tools.corpus.recordings import Recordings

_RESTRICTED = re.compile(r"\bNC\b|non-?commercial|research|비영리|비상업|연구", re.I)


def source_of(corpus: Corpus, utterances: list[Utterance], speech: TranscribedCorpus | Recordings) -> Source:
    """A corpus's credit, with the hours and speakers of those `utterances` that were not skipped."""
    used = [utterance for utterance in utterances if utterance not in speech.skipped]
    hours = sum(speech.seconds[utterance] for utterance in used) / 3600
    return Source(corpus.name, corpus.licence, round(hours, 3), len({utterance.speaker for utterance in used}))


def licence_of(stated: str, sources: Sequence[Source]) -> str:
    """The `stated` licence, with a non-commercial restriction added if any source has one and it does not."""
    restricted = [source.name for source in sources if _RESTRICTED.search(source.licence)]
    if restricted and not _RESTRICTED.search(stated):
        return f"{stated}; but non-commercial use only, because of {restricted[0][:200]}"
    return stated
