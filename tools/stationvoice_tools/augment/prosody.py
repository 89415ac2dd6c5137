"""The prosody of a segment: as a word cut out of running speech, or as a word said in isolation.

In isolation a word is slower, its last syllable is lengthened, and it fades out, unless it ends in a stop. A segment
that was merely cut off would teach that an abrupt end means nothing, when it is the only cue to an unreleased stop.
"""

from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import SILENCE, STATES_PER_PHONE
from stationvoice_tools.align.transcript_graph import context_shape
from stationvoice_tools.augment.environment import Augmentation, log_uniform
from stationvoice_tools.augment.splicing import AlignedSentence, Splice

UNLABELLED = -1  # a frame of the neighbouring word, or of speech with no transcript
_MAX_PAUSE = 20  # frames of a real pause kept on either side
_MAX_OVERLAP = 4  # frames of the neighbouring word kept on either side
_ECHO = 30  # frames before a segment whose reverberation reaches into it
_AS_SPOKEN_SHARE = 0.35  # of segments of running speech keep their timing and pitch
_RHYME_FRAMES = (14, 45)  # the last vowel and what follows it, once drawn out
_CHECKED_FRAMES = (7, 22)  # the same before a final stop
_CODA_LENGTHENING = 2.0
_FIRST_LENGTHENING = 2.2
_FINAL_PITCH = (-0.12, 0.2)  # the mean and spread of the last syllable's change in log pitch
_FADE_DB = (22.0, 45.0)


class Prosody(NamedTuple):
    """The timing, pitch, gain and label of each frame of a segment that is to be resynthesised."""

    sources: np.ndarray  # where in the sentence it starts, in frames
    paces: np.ndarray  # frames of the sentence for each new frame
    log_pitches: np.ndarray  # the change in log pitch
    decibels: np.ndarray  # the gain
    contexts: np.ndarray
    echo: int = 0  # frames at the start that are there only to reverberate


def running(sentence: AlignedSentence, splice: Splice, settings: Augmentation, random: np.random.Generator) -> Prosody:
    """Prosody for running speech: a few frames of its neighbours, and mostly a new rhythm and pitch contour."""
    before, after = _surrounding(sentence, splice)
    lead, trail = (
        min(len(side), int(random.integers(max(_pause(side), _MAX_OVERLAP) + 1))) for side in (before, after)
    )
    echo = min(_ECHO, len(before) - lead)
    as_spoken = random.random() < _AS_SPOKEN_SHARE
    stretch = np.ones(len(splice.frames)) if as_spoken else _rhythm(sentence, splice, settings, random)
    prosody = _timed(sentence, splice, stretch, echo + lead, trail)[0]._replace(echo=echo)
    return prosody if as_spoken else prosody._replace(log_pitches=_melody(len(prosody.sources), settings, random))


def isolated(sentence: AlignedSentence, splice: Splice, settings: Augmentation, random: np.random.Generator) -> Prosody:
    """Prosody for an isolated word: final lengthening, a final pitch movement, and a fade unless it ends in a stop."""
    lead, trail = map(_pause, _surrounding(sentence, splice))
    kinds, phones, units = sentence.kinds, sentence.phones[splice.frames], splice.units
    stretch, stopped = _rhythm(sentence, splice, settings, random), kinds.final_stop[phones[-1]]
    if not kinds.burst[phones[0]] and not kinds.vowel[phones[0]]:
        stretch[units == 0] *= random.uniform(1, _FIRST_LENGTHENING)

    rhyme = (units >= units[kinds.vowel[phones]].max(initial=0)) & ~kinds.final_stop[phones]
    lengthening = (1 + random.random() * (settings.final_lengthening - 1)) ** (0.6 if stopped else 1)
    length = np.clip(stretch[rhyme].sum() * lengthening, *(_CHECKED_FRAMES if stopped else _RHYME_FRAMES))
    stretch[rhyme & kinds.coda[phones]] *= random.uniform(1, _CODA_LENGTHENING)
    fades = not trail and not stopped
    if fades:  # the end of the last phone already leans towards the next
        stretch[(units == units[-1]) & (sentence.positions[splice.frames] == STATES_PER_PHONE - 1)] = 1e-6
    stretch[rhyme] *= length / (stretch[rhyme].sum() + 1e-6)

    prosody, steps = _timed(sentence, splice, stretch, lead, trail)
    progress = (np.cumsum(np.append(rhyme, False)[steps]) / length).clip(0, 1)
    log_pitches = _melody(len(steps), settings, random) + random.normal(*_FINAL_PITCH) * progress
    if fades:
        prosody.decibels[:] -= random.uniform(*_FADE_DB) * progress ** random.uniform(1.8, 4)
        last = np.flatnonzero(prosody.contexts == prosody.contexts[-1])
        last = last[last > np.flatnonzero(prosody.contexts != prosody.contexts[-1]).max(initial=-1)]
        prosody.contexts[last[(len(last) + 1) // 2 :]] += STATES_PER_PHONE - 1 - prosody.contexts[-1] % STATES_PER_PHONE
    if not lead and not kinds.burst[phones[0]]:
        prosody.decibels[:] -= random.uniform(0, 20) * np.exp(-np.arange(len(steps)) / random.uniform(0.5, 3))
    return prosody._replace(log_pitches=log_pitches)


def untranscribed(frames: range, settings: Augmentation, random: np.random.Generator) -> Prosody:
    """A random tempo and pitch contour for `frames` of a recording that has no labels."""
    pace = 1.0 if random.random() < _AS_SPOKEN_SHARE else log_uniform(settings.tempo, random)
    sources = np.arange(frames.start, frames.stop, pace)
    melody = _melody(len(sources), settings, random) * (pace != 1)
    return Prosody(
        sources, np.full(len(sources), pace), melody, np.zeros(len(sources)), np.full(len(sources), UNLABELLED)
    )


def _timed(
    sentence: AlignedSentence, splice: Splice, stretch: np.ndarray, lead: int, trail: int
) -> tuple[Prosody, np.ndarray]:
    """Lengthen each frame by `stretch`, and add `lead` and `trail` frames of the sentence on either side.

    Also returns each new frame's index in the splice, or -1 for those outside it.
    """
    first, end = splice.frames[0], splice.frames[-1] + 1
    frames = np.concatenate([np.arange(first - lead, first), splice.frames, np.arange(end, end + trail)])
    steps = np.concatenate([np.full(lead, -1), np.arange(len(splice.frames)), np.full(trail, -1)])
    stretch = np.append(stretch, 1)[steps]
    contexts = np.where(sentence.phones[frames] == SILENCE, 0, UNLABELLED)
    contexts[steps >= 0] = _contexts(sentence, splice)
    elapsed = np.append(0, np.cumsum(stretch))
    places = np.interp(np.arange(0.5, max(1, elapsed[-1] - 1e-3)), elapsed, np.arange(len(elapsed)))
    at = np.minimum(places.astype(int), len(frames) - 1)
    paces = 1 / np.maximum(stretch[at], 0.25)
    sources = frames[at] + places - at - paces / 2
    return Prosody(sources, paces, np.zeros(len(at)), np.zeros(len(at)), contexts[at]), steps[at]


def _contexts(sentence: AlignedSentence, splice: Splice) -> np.ndarray:
    """The context of each frame of a splice. Its first and last phones get silence as their outer neighbour."""
    phones = np.full(splice.units[-1] + 3, SILENCE)
    phones[splice.units + 1] = sentence.phones[splice.frames]
    parts = phones[splice.units], phones[splice.units + 1], phones[splice.units + 2], sentence.positions[splice.frames]
    return np.where(parts[1] == SILENCE, 0, np.ravel_multi_index(parts, context_shape(len(sentence.kinds.vowel))))


def _rhythm(
    sentence: AlignedSentence, splice: Splice, settings: Augmentation, random: np.random.Generator
) -> np.ndarray:
    """The factor by which each frame is lengthened. Bursts change less than other phones."""
    stretch = random.lognormal(0, settings.rhythm, splice.units[-1] + 1) / log_uniform(settings.tempo, random)
    return stretch[splice.units] ** np.where(sentence.kinds.burst[sentence.phones[splice.frames]], 0.5, 1)


def _melody(frames: int, settings: Augmentation, random: np.random.Generator) -> np.ndarray:
    """A random, piecewise linear change in log pitch for each frame."""
    knots = random.normal(0, settings.pitch) + random.normal(0, settings.pitch / 2, 2 + frames // 30)
    return np.interp(np.arange(frames), np.arange(len(knots)) * 30, knots)


def _surrounding(sentence: AlignedSentence, splice: Splice) -> tuple[np.ndarray, np.ndarray]:
    """The phones of the frames before a splice and of those after it, each nearest first."""
    return sentence.phones[: splice.frames[0]][::-1], sentence.phones[splice.frames[-1] + 1 :]


def _pause(outwards: np.ndarray) -> int:
    """How many frames of silence `outwards` starts with, up to `_MAX_PAUSE`."""
    return int(np.argmax(np.append(outwards[:_MAX_PAUSE] != SILENCE, True)))
