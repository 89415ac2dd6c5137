"""`pronounce`."""

from stationvoice.cli import fail
from stationvoice_tools.korean.names import pronounce
from stationvoice_tools.korean.phones import phones_of
from stationvoice_tools.korean.spelling import PronunciationError


def print_pronunciations(names: list[str], phones: bool) -> int:
    status = 0
    for name in names:
        try:
            forms = pronounce(name)
        except PronunciationError as error:
            status = fail(str(error))
            continue
        print(name, *(dict.fromkeys(" ".join(phones_of(form)) for form in forms) if phones else forms), sep="\t")
    return status
