"""The hot loops as they are compiled for a core: are they NEON, and how many cycles do they take?

Run as a script with an empty cache, it compiles them, and prints the assembly of each as JSON.
"""

import json
import re
import subprocess
from collections.abc import Mapping
from typing import Any, NamedTuple

from stationvoice import Recognizer
from stationvoice.acoustic import dense, gmm, layers
from stationvoice.bundle.format import SHIPPED
from stationvoice.features import filterbank, mfcc

_LOOP = re.compile(r"^(\.LBB\w+):\n(?:\t.*\n)*?\t(?:b\.\w+|cbn?z)\t.*\1\n", re.M)
_ITERATIONS = 1000


class HotLoop(NamedTuple):
    """A kernel that must be vectorised."""

    kernel: Any
    instruction: str  # a pattern for the vector instruction that does its work
    work: float = 0  # done by one such instruction; 0 if the load estimate does not use this loop


def hot_loops(has_dot_product: bool) -> dict[str, HotLoop]:
    """The kernels to check. Work is multiply-adds for dense layers, and Gaussian dimensions for the GMM."""
    return {
        "dense": HotLoop(dense._multiply, "sdot" if has_dot_product else "smlal2?", 16),
        "mixtures": HotLoop(gmm._score, "fmla", 2),
        "rounding": HotLoop(dense._quantise, "fcvtzs"),
        "attention": HotLoop(layers._product, "fmla"),
        "softmax": HotLoop(layers._softmax, "fmla"),
        "gelu": HotLoop(layers.gelu, "fmla"),
        "layer norm": HotLoop(layers.layer_norm, "fmul"),
        "projection": HotLoop(mfcc._project, "fmla"),
        "window": HotLoop(filterbank._windowed, "fmul"),
    }


class Listing:
    """The assembly of each hot loop, as compiled for one core."""

    def __init__(self, assembly: Mapping[str, str], has_dot_product: bool) -> None:
        self._assembly, self._hot = assembly, hot_loops(has_dot_product)

    def faults(self) -> list[str]:
        """The loops that are not vectorised, and the heaviest ones that spill registers."""
        found = [f"{name}: no loop of {hot.instruction}" for name, hot in self._hot.items() if not self._loop(name)[0]]
        heaviest = (name for name, hot in self._hot.items() if hot.work)
        return found + [f"{name}: spills registers" for name in heaviest if "[sp" in self._loop(name)[1]]

    def work_per_cycle(self, name: str, mca: str, model: str) -> float:
        """A loop's throughput on the core `model`, as simulated by `mca`, the llvm-mca program."""
        count, loop = self._loop(name)
        command = [mca, "-mtriple=aarch64", f"-mcpu={model}", f"-iterations={_ITERATIONS}"]
        report = subprocess.run(command, input=loop, capture_output=True, text=True, check=True).stdout
        return _ITERATIONS * count * self._hot[name].work / int(re.findall(r"Total Cycles:\s*(\d+)", report)[0])

    def _loop(self, name: str) -> tuple[int, str]:
        """The innermost loop that has its instruction most often, and how often."""
        working = re.compile(rf"\t{self._hot[name].instruction}\tv\d+\.(?:8h|4s|2d)")
        loops = (match.group() for match in _LOOP.finditer(self._assembly[name]))
        return max(((len(working.findall(loop)), loop) for loop in loops), default=(0, ""))


if __name__ == "__main__":
    for bundle in SHIPPED:
        Recognizer.load(bundle)
    print(json.dumps({name: "".join(hot.kernel.inspect_asm().values()) for name, hot in hot_loops(False).items()}))
