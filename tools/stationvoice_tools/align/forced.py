"""Viterbi forced alignment with any scorer, and rejection of utterances that do not fit their transcripts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from stationvoice.acoustic.tying import SILENCE
from stationvoice.decoder.viterbi import viterbi_align
from stationvoice.errors import StationVoiceError
from stationvoice.features.activity import decibels, speech_level
from stationvoice_tools.align.transcribed import TranscribedCorpus
from stationvoice_tools.align.transcript_graph import TranscriptGraph
from stationvoice_tools.compute.workspace import Workspace
from stationvoice_tools.corpus.recordings import Batch

UNALIGNED = -1
_LOUD_RANGE_DB = 28.0  # under the level of speech
NONE_ALIGNED = "no utterance could be aligned: each is too short for its text"
_OUTLIER_DEVIATIONS = 6.0
_OUTLIER_MISFIT = 2.0  # nor is an utterance dropped unless it fits this much worse than the median, for each frame


class Alignment(NamedTuple):
    """The context, phone occurrence (unit) and word of each frame of a batch, or `UNALIGNED` where alignment failed."""

    contexts: np.ndarray
    units: np.ndarray
    words: np.ndarray
    misfits: np.ndarray  # for each utterance: how far its frames of speech score under the best state, on average

    def within(self, frames: slice) -> Alignment:
        """The alignment of a range of frames, such as one utterance."""
        return self._replace(contexts=self.contexts[frames], units=self.units[frames], words=self.words[frames])


class Alignments(Protocol):
    """A source of alignments for a corpus. `key` fingerprints them; `korean` says that the phones are Korean."""

    key: str
    korean: bool

    def alignment(self, index: int) -> Alignment: ...


def align_batch(
    batch: Batch,
    transcripts: Sequence[TranscriptGraph],
    table: np.ndarray,
    score: Callable[[int], np.ndarray],
    bonus: tuple[float, float],
) -> Alignment:
    """Align each utterance of a batch with its transcript.

    `table` maps contexts to tied states, and `score(i)` gives the [frames, states] log likelihoods of utterance i.
    `bonus` is added to the score of silence: its first value in loud frames, and its second in quiet ones.
    """
    contexts, units, words = np.full((3, len(batch.energies)), UNALIGNED, np.int32)
    misfits = np.full(len(transcripts), np.inf)
    for i in batch.readable():
        frames, transcript = batch.frames(i), transcripts[i]
        scores, states = score(i), table[transcript.graph.states]
        bonuses = np.where(loud_frames(batch.energies[frames]), *bonus)
        scores[:, SILENCE] += bonuses
        path = viterbi_align(scores, transcript.graph._replace(states=states))
        if len(path):
            contexts[frames], units[frames] = transcript.graph.states[path], transcript.units[path]
            words[frames] = transcript.words[path]
            scores[:, SILENCE] -= bonuses
            shortfall = scores.max(axis=1) - scores[np.arange(len(path)), states[path]]
            misfits[i] = shortfall[states[path] != SILENCE].mean()
    return Alignment(contexts, units, words, misfits)


def skip_misfits(speech: TranscribedCorpus, alignments: Alignments, work: Workspace) -> None:
    """Add to `speech.skipped` each utterance that does not align, or whose misfit is an outlier by the MAD."""
    batches = range(len(speech.batches))
    found = work.map(lambda index: alignments.alignment(index).misfits, batches)
    misfits = np.concatenate(list(work.track(found, len(batches), "aligning the corpus")))
    if not len(fitted := misfits[np.isfinite(misfits)]):
        raise StationVoiceError(NONE_ALIGNED)
    median = np.median(fitted)
    limit = median + max(_OUTLIER_DEVIATIONS * 1.48 * np.median(np.abs(fitted - median)), _OUTLIER_MISFIT)
    for utterance, misfit in zip((u for batch in speech.batches for u in batch), misfits, strict=True):
        if misfit > limit:
            cause = "the audio is too short for the text" if np.isinf(misfit) else "the text does not fit the audio"
            speech.skipped.setdefault(utterance, f"would not align: {cause}")


def loud_frames(energies: np.ndarray) -> np.ndarray:
    """bool [frames]: which are near the level of speech, overall or in the low bands, where nasals are strong."""
    low = energies[:, : energies.shape[1] // 3]
    return np.logical_or(*(decibels(e) > 10 * np.log10(speech_level(e)[0]) - _LOUD_RANGE_DB for e in (low, energies)))
