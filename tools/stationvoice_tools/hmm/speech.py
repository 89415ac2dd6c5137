"""The training corpus: recordings, and their transcripts as phones."""

import collections

import numpy as np

from stationvoice.acoustic.features import Analysis
from stationvoice.acoustic.tying import MAX_PHONES, SILENCE_NAME, STATES_PER_PHONE
from stationvoice.errors import StationVoiceError
from stationvoice_tools.corpus.lexicon import Lexicon, look_up
from stationvoice_tools.corpus.manifest import Utterance
from stationvoice_tools.corpus.recordings import Recordings, require_some
from stationvoice_tools.korean.phones import Phones, phones_of
from stationvoice_tools.korean.rules import spoken_forms
from stationvoice_tools.korean.spelling import readings
from stationvoice_tools.recipe import Recipe
from stationvoice_tools.workspace import Workspace, fingerprint

_MAX_CHARACTERS = 2000


class Speech:
    def __init__(self, recipe: Recipe, utterances: list[Utterance], lexicon: Lexicon | None, work: Workspace) -> None:
        self.analysis, self._work = recipe.features, work
        self.skipped: dict[Utterance, str] = {}
        transcripts = {}
        for utterance in utterances:
            try:
                transcripts[utterance] = _transcribe(utterance, lexicon)
            except StationVoiceError as error:
                self.skipped[utterance] = str(error)
        require_some(transcripts, self.skipped)
        used = {phone for words in transcripts.values() for word in words for variant in word for phone in variant}
        if not 2 <= len(used) < MAX_PHONES or SILENCE_NAME in used:
            raise StationVoiceError(
                f"the transcripts use {len(used)} phones: there must be 2 to {MAX_PHONES - 1}, none '{SILENCE_NAME}'"
            )
        self.phones = (SILENCE_NAME, *sorted(used))
        number = {phone: i for i, phone in enumerate(self.phones)}
        self.words = {
            utterance: [[tuple(number[phone] for phone in variant) for variant in word] for word in words]
            for utterance, words in transcripts.items()
        }
        recordings = Recordings(list(transcripts), self.analysis.bank, work)
        self.batches, self.batch, self.seconds = recordings.batches, recordings.batch, recordings.seconds
        self.skipped |= recordings.skipped
        self.key = fingerprint(recordings.key, self.phones, list(self.words.values()), [u.speaker for u in transcripts])

    def phone_counts(self) -> np.ndarray:
        """For each tree, how often its phone occurs in the list of distinct words."""
        distinct = {word[0] for words in self.words.values() for word in words}
        counts = np.bincount([phone for word in distinct for phone in word], minlength=len(self.phones))
        return np.repeat(counts[1:], STATES_PER_PHONE)

    def seconds_by_speaker(self) -> dict[str, float]:
        totals: dict[str, float] = collections.defaultdict(float)
        for utterance, seconds in self.seconds.items():
            totals[utterance.speaker] += seconds
        return totals

    def typical_cepstrum(self, analysis: Analysis) -> np.ndarray:
        """The mean of speech, over all utterances."""
        means = []
        for batch in self._work.map(self.batch, range(len(self.batches))):
            for i in batch.readable():
                cepstra, weights = analysis.levelled_cepstra(batch.energies[batch.frames(i)])
                means.append(np.average(cepstra, axis=0, weights=weights))
        return np.array(np.mean(means, axis=0, dtype=np.float64), np.float32)


def _transcribe(utterance: Utterance, lexicon: Lexicon | None) -> list[list[Phones]]:
    if len(utterance.text) > _MAX_CHARACTERS:
        raise StationVoiceError(f"the text is longer than {_MAX_CHARACTERS} characters")
    if lexicon is not None:
        return look_up(utterance.text, lexicon)
    return [list(dict.fromkeys(map(phones_of, spoken_forms(word)))) for word in readings(utterance.text)[0].split()]
