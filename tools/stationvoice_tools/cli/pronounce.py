"""The `pronounce` subcommand."""

from stationvoice.cli.registry import fail
from stationvoice_tools.g2p.normalisation import PronunciationError
from stationvoice_tools.g2p.phones import phones_of
from stationvoice_tools.stations.names import pronounce


def print_pronunciations(names: list[str], phones: bool) -> int:
    """Print each name's pronunciations. The exit status is 1 if any name cannot be pronounced."""
    status = 0
    for name in names:
        try:
            forms = pronounce(name)
        except PronunciationError as error:
            status = fail(str(error))
            continue
        print(name, *(dict.fromkeys(" ".join(phones_of(form)) for form in forms) if phones else forms), sep="\t")
    return status
