"""The commands of the base install."""

import contextlib

from stationvoice.audio.capture import Capture
from stationvoice.audio.microphone import Microphone
from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.cli.loading import announcing_compiles, load_recognizer, tell
from stationvoice.cli.registry import fail
from stationvoice.endpoint.endpointer import Endpointer, EndpointSettings
from stationvoice.errors import AudioError
from stationvoice.recognizer import request_recognizer
from stationvoice.result import Reason, Result, Status
from stationvoice_bridge.cli.display import show


def _print_result(result: Result, as_json: bool) -> None:
    show(result.as_dict(), as_json, str(result))


def recognize(files: list[str], sentence: bool, bundle: str | None, as_json: bool) -> int:
    recognizer, status = load_recognizer(bundle, sentence), 0
    for file in files:
        try:
            result, trouble = recognizer.recognize_file(file, sentence=sentence), {}
        except AudioError as error:
            result = Result(Status.REJECTED, Reason.BAD_AUDIO).as_request(sentence)
            trouble, status = {"error": str(error)}, fail(str(error))
        show({"file": file, **result.as_dict(), **trouble}, as_json, f"{file}\t{result}")
    return status


def understand(words: list[str], bundle: str | None, as_json: bool) -> None:
    content = BUNDLE.read(locate(bundle))
    with announcing_compiles():
        _print_result(request_recognizer(content).read(" ".join(words), content.model.decision), as_json)


def listen(device: str | None, once: bool, sentence: bool, bundle: str | None, as_json: bool) -> None:
    recognizer = load_recognizer(bundle, sentence)
    with contextlib.closing(Microphone(device)) as microphone:
        capture = Capture(microphone)
        if not microphone.trouble:
            tell(f"listening on '{microphone.name}'; Ctrl-C stops")
        while True:
            heard = capture.listen(lambda noise: Endpointer(recognizer, noise, EndpointSettings(), sentence=sentence))
            assert heard.result  # it has no time-out
            _print_result(heard.result, as_json)
            if once:
                return
