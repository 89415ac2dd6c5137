"""The `recognize`, `understand` and `listen` subcommands."""

import contextlib
from pathlib import Path

import numpy as np

from stationvoice.audio.channels import missing_channel
from stationvoice.audio.files import read_audio
from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.cli.loading import announcing_compiles, load_recognizer, tell
from stationvoice.cli.registry import fail
from stationvoice.errors import AudioError
from stationvoice.recognizer import request_recognizer
from stationvoice.result import Reason, Result, Status
from stationvoice_bridge.cli.display import show
from stationvoice_bridge.protocol.messages import MAX_SPEECH_SECONDS
lazy from stationvoice.audio.capture import Capture, channels_needed
lazy from stationvoice.audio.microphone import Microphone
lazy from stationvoice.endpoint.endpointer import EndpointSettings
lazy from stationvoice.endpoint.listen import Listen
lazy from stationvoice.endpoint.warm_up import warm_up_listening


def recognize(files: list[str], sentence: bool, channel: int | None, bundle: str | None, as_json: bool) -> int:
    """Print a result for each file. The exit status is 1 if any cannot be read."""
    recognizer, status = load_recognizer(bundle, sentence), 0
    for file in files:
        try:
            result, trouble = recognizer.recognize(*_read(Path(file), channel), sentence=sentence), {}
        except AudioError as error:
            result = Result(Status.REJECTED, Reason.BAD_AUDIO).as_request(sentence)
            trouble, status = {"error": str(error)}, fail(str(error))
        show({"file": file, **result.as_dict(), **trouble}, as_json, f"{file}\t{result}")
    return status


def understand(words: list[str], bundle: str | None, as_json: bool) -> None:
    """Print the slots of a typed request."""
    content = BUNDLE.read(locate(bundle))
    with announcing_compiles():
        _print_result(request_recognizer(content).read(" ".join(words), content.model.decision), as_json)


def listen(
    device: str | None, channel: int | None, once: bool, sentence: bool, bundle: str | None, as_json: bool
) -> None:
    """Print a result for each utterance that the microphone hears from close by."""
    recognizer = load_recognizer(bundle, sentence)
    with announcing_compiles():
        warm_up_listening()
    with contextlib.closing(Microphone(device, channels_needed(channel, None))) as microphone:
        capture = Capture(microphone, channel)
        if not microphone.trouble:
            tell(f"listening on '{microphone.name}'; Ctrl-C stops")
        while True:
            heard = capture.listen(lambda noise: Listen(recognizer, noise, EndpointSettings(), sentence=sentence))
            assert heard.result  # it has no time-out
            _print_result(heard.result, as_json)
            if once:
                return


def _read(path: Path, channel: int | None) -> tuple[np.ndarray, int]:
    samples, rate = read_audio(path, MAX_SPEECH_SECONDS)
    if channel is not None and channel >= samples.shape[1]:
        raise AudioError(f"{path}: {missing_channel(samples.shape[1], channel + 1)}")
    return samples if channel is None else samples[:, channel], rate


def _print_result(result: Result, as_json: bool) -> None:
    show(result.as_dict(), as_json, str(result))
