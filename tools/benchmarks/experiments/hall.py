"""Listens in a station hall: the scenes of `evaluate --live`, and the same scenes through the real service."""

import dataclasses
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import astuple
lazy import sounddevice  # PortAudio must start after the audio server's environment is set

from benchmarks.harness import rig, tasks
from stationvoice import Recognizer
from stationvoice.audio.sources import RATE
from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.endpoint.endpointer import EndpointSettings
from stationvoice.endpoint.warm_up import warm_up_listening
from stationvoice_bridge import Controller
from stationvoice_bridge.protocol.messages import Message
from stationvoice_bridge.transport.null_modem import NullModem
from stationvoice_tools.cli.evaluate_live import read_material
from stationvoice_tools.corpus.audio import read_rooms
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import AnswerKey
from stationvoice_tools.live.scenes import KINDS, Material, compose
from stationvoice_tools.live.trials import TIMEOUT_SECONDS, Trial, run_scene, summarise_trials

_SNR_DB = 15.0
_TASKS = ("short-words", "talk-words")
_WITH_PROMPT, _PROMPT_SCENES = ("over_prompt", "prompt_alone"), 250  # of each task: echo cancelling is slow
_PLAYED_KINDS = ("passenger", "announcement", "after_announcement", "correction")
_RATES = ("First", "As a file", "Accepted, right", "Accepted, wrong", "Offered", "Rejected", "Too early", "Timed out")
_HEADER = ("Scene", "Scenes", *_RATES, "`partial`, ms", "`result`, ms")


def _task(data: Path, name: str, bundle: str | None) -> tuple[Recognizer, Material]:
    task = data / "tasks" / name
    recognizer = tasks.recognizer(BUNDLE.read(locate(bundle)).model, tasks.stations(task, commands=True))
    material = read_material(
        task / "test.tsv",
        AnswerKey(recognizer.bundle.vocabulary.entries),
        Conditions(data / "noise/test", _SNR_DB, data / "rooms/halls-test"),
        data / "speech/child/manifest.tsv",
        data / "speech/yes-no/manifest.tsv",
        [],
    )
    return recognizer, dataclasses.replace(material, rooms=[*material.rooms, *read_rooms(data / "rooms/test", RATE)])


def _trials(recognizer: Recognizer, material: Material, kind: str, count: int | None) -> list[Trial]:
    numbers = np.linspace(0, len(material.names), count or len(material.names), endpoint=False, dtype=int).tolist()
    return [run_scene(recognizer, compose(kind, material, number), EndpointSettings()) for number in numbers]


def _row(label: str, trials: list[Trial]) -> list[object]:
    *rates, partial_ms, result_ms = astuple(summarise_trials(trials))
    return [label, len(trials), *map(tasks.percent, rates), partial_ms or "", result_ms or ""]


def _rows(data: Path, bundle: str | None, kinds: list[str], count: int | None) -> Iterator[list[object]]:
    both = [_task(data, name, bundle) for name in _TASKS]
    for kind in kinds:
        own = count or (_PROMPT_SCENES if kind in _WITH_PROMPT else None)
        yield _row(f"`{kind}`", [trial for task in both for trial in _trials(*task, kind, own)])
        if kind == "over_prompt":
            yield _row("the same, no prompt", [trial for task in both for trial in _trials(*task, "passenger", own)])
        if kind.startswith("slow"):  # as 대전 is in the list beside 서대전
            recognizer, material = both[1]
            listed = tasks.stations(data / "tasks" / _TASKS[1], commands=True)
            rests = {word.text[1:] for word in material.names} - {station.entry.name for station in listed}
            wider = tasks.recognizer(recognizer.bundle.model, [*listed, *tasks.named(sorted(rests))])
            yield _row(f"`{kind}`, its rest a name too", _trials(wider, material, kind, count))


def _outcome(result: Message | None) -> tuple[str, str]:
    """The status, and the first name that a controller would get."""
    status = result["status"] if result else "timeout"
    return status, result["candidates"][0]["name"] if result and status != "rejected" else ""


def _played(data: Path, bundle: str | None, count: int) -> Iterator[list[object]]:
    """Each scene is played in real time through PulseAudio into `serve`, and also run through the instrument."""
    recognizer, material = _task(data, _TASKS[1], bundle)
    with tasks.isolated() as folder:
        BUNDLE.write(folder / "task.svb", recognizer.bundle)
        with (
            rig.audio_server(folder) as (_, environment),
            NullModem(rig.throttled(115200)) as cable,
            rig.service_process("--port", cable.board, "--bundle", folder / "task.svb", env=environment),
            Controller(cable.controller) as controller,
        ):
            os.environ.update(environment)
            for kind in _PLAYED_KINDS:
                pairs = []
                for number in range(0, len(material.names), len(material.names) // count)[:count]:
                    scene = compose(kind, material, number)
                    sounddevice.play(scene.channels, RATE, latency=0.04)
                    time.sleep(scene.listen_at / RATE)
                    real = controller.listen(TIMEOUT_SECONDS / 2).result
                    sounddevice.stop()
                    simulated = run_scene(recognizer, scene, EndpointSettings()).result
                    pairs.append((_outcome(real), _outcome(simulated.as_dict() if simulated else None)))
                yield [
                    f"`{kind}`",
                    len(pairs),
                    sum(real[1] == simulated[1] for real, simulated in pairs),
                    sum(real == simulated for real, simulated in pairs),
                ]


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("--bundle")
    parser.add_argument("--scenes", default=",".join(KINDS), help="only these kinds")
    parser.add_argument("--count", type=int, help="scenes of each kind from each task (default: one for each name)")
    parser.add_argument("--play", action="store_true", help="compare with the real service on PulseAudio")
    options = parser.parse_args()
    warm_up_listening()
    if options.play:
        header = ["Scene", "Scenes", "Same first name, or none", "Same status too"]
        tasks.print_table(header, _played(options.data, options.bundle, options.count or 12))
    else:
        tasks.print_table(_HEADER, _rows(options.data, options.bundle, options.scenes.split(","), options.count))


if __name__ == "__main__":
    main()
