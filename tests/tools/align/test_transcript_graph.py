import numpy as np
import pytest

from stationvoice.decoder.viterbi import viterbi_align
from stationvoice_tools.align.transcript_graph import context_shape, transcript_graph


@pytest.mark.parametrize("spoken", [[1, 2, 4], [0, 1, 3, 0, 4, 0], [1, 3, 4, 0]])
def test_alignment_picks_the_variant_and_the_pauses_with_their_contexts(spoken):
    graph = transcript_graph([[(1, 2), (1, 3)], [(4,)]], phones=5).graph
    scores = np.where(np.repeat(spoken, 3)[:, None] == np.arange(5), 0, -9).astype(np.float32)
    left, phone, right, _ = np.unravel_index(graph.states, context_shape(5))
    path = viterbi_align(scores, graph._replace(states=phone.astype(np.int32)))[::3]
    triphones = [t for t in zip([0, *spoken], spoken, [*spoken[1:], 0], strict=False) if t[1]]
    assert [t for t in zip(left[path], phone[path], right[path], strict=True) if t[1]] == triphones
    assert not len(viterbi_align(scores[:8], graph._replace(states=phone.astype(np.int32))))
