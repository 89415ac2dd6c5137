"""Building the phone loop, the background model against which confidence is measured."""

from collections.abc import Callable

import numpy as np

from stationvoice.acoustic.tying import SILENCE, Tying
from stationvoice.decoder.phone_loop import PhoneLoop


def phone_loop(tying: Tying, may_follow: Callable[[str, str], bool]) -> PhoneLoop:
    """The transitions between tied states that occur in any phone string whose pairs all satisfy `may_follow`."""
    table, follows = tying.table(), np.zeros((tying.states, tying.states), bool)
    legal = np.array([[may_follow(first, second) for second in tying.phones] for first in tying.phones])
    triphones = table[legal[:, :, None] & legal[None]]
    follows[triphones[:, :-1], triphones[:, 1:]] = True
    for first, second in zip(*np.nonzero(legal), strict=True):
        endings, beginnings = table[legal[:, first], first, second, -1], table[first, second, legal[second], 0]
        follows[np.ix_(endings, beginnings)] = True
    follows[SILENCE, SILENCE] = False
    return PhoneLoop(follows.sum(axis=1).astype(np.uint16), np.nonzero(follows)[1].astype(np.uint16))
