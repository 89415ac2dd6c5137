"""The training corpus: recordings, and their transcripts as phones, which are kept on disk batch by batch."""

import collections
import functools
import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import MAX_PHONES, SILENCE_NAME, STATES_PER_PHONE
from stationvoice.decoder.viterbi import StateGraph
from stationvoice.errors import StationVoiceError
from stationvoice.features.mfcc import FeatureConfig
from stationvoice_tools.align.transcript_graph import TranscriptGraph, Words, transcript_graph
from stationvoice_tools.compute.workspace import Workspace, fingerprint
from stationvoice_tools.corpus.manifest import Utterance
from stationvoice_tools.corpus.recordings import Recordings, require_some
from stationvoice_tools.g2p.dictionary import Lexicon, look_up
from stationvoice_tools.g2p.normalisation import read_out
from stationvoice_tools.g2p.phones import Phones, phones_of
from stationvoice_tools.g2p.rules import spoken_forms
from stationvoice_tools.io.tables import write_table

_MAX_CHARACTERS = 2000
_SKIPS_SHOWN = 5
_CMN_PRIOR_BATCHES = 32  # enough to estimate the mean cepstrum


class _Graphs(NamedTuple):
    values: np.ndarray  # every array of every utterance's graph, end to end
    sizes: np.ndarray  # [utterances, arrays]


class TranscribedCorpus:
    """Recordings with their transcripts. `skipped` has the reason for each utterance that cannot be used.

    The phone set is that of the transcripts. If `phones` is given instead, an utterance that needs another is skipped.
    """

    def __init__(
        self,
        config: FeatureConfig,
        utterances: list[Utterance],
        lexicon: Lexicon | None,
        work: Workspace,
        phones: tuple[str, ...] | None = None,
    ) -> None:
        self.config, self._lexicon, self._work = config, lexicon, work
        self.skipped: dict[Utterance, str] = {}
        usable, used, distinct = dict[Utterance, None](), set[str](), set[Phones]()
        for utterance in utterances:
            try:
                words = transcribe(utterance, lexicon)
                needed = set(itertools.chain.from_iterable(itertools.chain(*words)))
                if phones and not needed <= set(phones):
                    raise StationVoiceError(f"the model has no phone '{min(needed - set(phones))}'")
            except StationVoiceError as error:
                self.skipped[utterance] = str(error)
            else:
                usable[utterance] = None
                used |= needed
                distinct.update(word[0] for word in words)
        require_some(usable, self.skipped)
        if not 2 <= len(used) < MAX_PHONES or SILENCE_NAME in used:
            raise StationVoiceError(
                f"the transcripts use {len(used)} phones: there must be 2 to {MAX_PHONES - 1}, none '{SILENCE_NAME}'"
            )
        self.phones = phones or (SILENCE_NAME, *sorted(used))
        counts = collections.Counter(itertools.chain(*distinct))
        # For each tree, how often its phone occurs in the list of distinct words.
        self.phone_counts = np.repeat([counts[phone] for phone in self.phones[1:]], STATES_PER_PHONE)
        recordings = Recordings(list(usable), config.bank, work)
        self.batches, self.batch, self.seconds = recordings.batches, recordings.batch, recordings.seconds
        self.skipped |= recordings.skipped
        self.key = fingerprint(recordings.key, self.phones, lexicon, [(u.text, u.speaker) for u in usable])

    def words(self, utterance: Utterance) -> Words:
        """The pronunciations of each word of an utterance, as phone numbers."""
        number = {phone: i for i, phone in enumerate(self.phones)}
        return [
            [[number[phone] for phone in variant] for variant in word] for word in transcribe(utterance, self._lexicon)
        ]

    def graphs(self, index: int) -> list[TranscriptGraph]:
        """The alignment graph of each utterance of a batch, checkpointed."""

        def compile_all() -> _Graphs:
            graphs = (transcript_graph(self.words(u), len(self.phones)) for u in self.batches[index])
            arrays = [[*graph.graph, graph.units, graph.words] for graph in graphs]
            return _Graphs(
                np.concatenate(list(itertools.chain(*arrays))), np.array([list(map(len, a)) for a in arrays])
            )

        values, sizes = self._work.step(f"graphs-{self.key}-{index}", _Graphs, compile_all)
        parts, count = np.split(values, np.cumsum(sizes)[:-1]), sizes.shape[1]
        rows = (parts[first : first + count] for first in range(0, len(parts), count))
        return [TranscriptGraph(StateGraph(*graph), units, words) for *graph, units, words in rows]

    def report_skipped(self, path: Path | None = None) -> None:
        """Print the first few skipped utterances, and list them all in `path`."""
        rows = [(utterance.source, utterance.path, why) for utterance, why in self.skipped.items()]
        if path:
            write_table(path, ("row", "path", "why"), rows)
        used = sum(utterance not in self.skipped for utterance in self.seconds)
        listed = f", listed in {path}" if rows and path else ""
        self._work.say(f"using {used} utterances; skipped {len(rows)}{listed}")
        for source, _, why in rows[:_SKIPS_SHOWN]:
            self._work.say(f"  {source}: {why}")

    def seconds_by_speaker(self) -> dict[str, float]:
        """The seconds of speech of each named speaker."""
        totals: dict[str, float] = collections.defaultdict(float)
        for utterance, seconds in self.seconds.items():
            if utterance.speaker:
                totals[utterance.speaker] += seconds
        return totals

    def cmn_prior(self, config: FeatureConfig) -> np.ndarray:
        """float32 [cepstra]: the corpus's mean cepstrum, which is the prior of cepstral mean normalisation."""

        def means(index: int) -> list[np.ndarray]:
            batch = self.batch(index)
            levelled = (config.gain_normalised_cepstra(batch.energies[batch.frames(i)]) for i in batch.readable())
            return [np.average(cepstra, axis=0, weights=weights) for cepstra, weights in levelled]

        found = itertools.chain(*self._work.map(means, range(min(len(self.batches), _CMN_PRIOR_BATCHES))))
        return np.array(np.mean(list(found), axis=0, dtype=np.float64), np.float32)


def transcribe(utterance: Utterance, lexicon: Lexicon | None) -> list[list[Phones]]:
    """The pronunciations of each word, from `lexicon`, or without one by the Korean rules."""
    if utterance.fault or len(utterance.text) > _MAX_CHARACTERS:
        raise StationVoiceError(utterance.fault or f"the text is longer than {_MAX_CHARACTERS} characters")
    return list(map(_korean, read_out(utterance.text).split())) if lexicon is None else look_up(utterance.text, lexicon)


@functools.lru_cache(20_000)
def _korean(word: str) -> list[Phones]:
    return list(dict.fromkeys(map(phones_of, spoken_forms(word))))
