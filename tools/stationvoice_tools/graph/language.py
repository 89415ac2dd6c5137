"""Building a bundle's `Language` from a domain, its trigrams, a model's state tying and a station list."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from stationvoice.acoustic.tying import Tying
from stationvoice.decoder.continuous import SentenceSettings
from stationvoice.decoder.network import SEMANTIC, Grammar
from stationvoice.kernels.arrays import compact
from stationvoice.nlu.correction import SemanticCorrector
from stationvoice.nlu.domain import LISTED, Domain
from stationvoice.nlu.language import Language
from stationvoice_tools.graph.network import Member, any_syllable, build_network, said_as, said_by_rule
from stationvoice_tools.io.tables import read_table
from stationvoice_tools.lm import ngrams
from stationvoice_tools.lm.confusions import learn_confusions
from stationvoice_tools.lm.domain_file import read_domain
from stationvoice_tools.lm.examples import CLASS_TAGS, NUMBER_TAG, domain_grammar
from stationvoice_tools.lm.grammar import grammar_of
from stationvoice_tools.lm.segmenter import Pseudomorpheme
from stationvoice_tools.stations.station_list import Station


class CompiledDomain(NamedTuple):
    """The parts of a `Language` that depend on neither the acoustic model nor the station list."""

    domain: Domain
    grammar: Grammar
    semantic: frozenset[str]  # the words of the grammar that bear on the slots

    @classmethod
    def of(cls, language: Language) -> CompiledDomain:
        """Recover the domain from a bundle's `Language`."""
        grammar, units = language.network.grammar, language.network.units
        words = grammar.words.split("\n")
        semantic = {words[word] for word in units.words[units.flags & SEMANTIC != 0].tolist()}
        return cls(language.domain, grammar, frozenset(semantic | {f"<{name}>" for name in LISTED}))

    @classmethod
    def read(cls, path: Path, stations: Sequence[Station]) -> CompiledDomain:
        """Compile a domain file. `stations` show which words of its recorded errors are names."""
        source = read_domain(path)
        grammar, semantic = domain_grammar(source)
        domain = source.domain
        if source.errors:
            rows = read_table(source.errors, {"said": (), "heard": ()}, ("said", "heard"))
            names = {kind: [(s.entry.name, s.entry.code) for s in stations if s.entry.kind == kind] for kind in LISTED}
            pairs = ((row.cells["said"][:500], row.cells["heard"][:500]) for row in rows)
            confusions = learn_confusions(pairs, SemanticCorrector(domain, names), len(domain.categories))
            domain = replace(domain, confusions=confusions)
        return cls(domain, grammar, frozenset(semantic))

    def with_arpa(self, path: Path) -> CompiledDomain:
        """Replace the trigrams with an ARPA model, and with its tag model if one lies beside it.

        Words that are new to the domain are assumed to bear on the slots.
        """
        tags = ngrams.read_arpa(tags_beside(path)) if tags_beside(path).exists() else None
        grammar = grammar_of(ngrams.read_arpa(path), tags)
        new = set(grammar.words.split("\n")) - {*self.grammar.words.split("\n"), ngrams.UNKNOWN}
        return CompiledDomain(self.domain, grammar, self.semantic | new)


def tags_beside(path: Path) -> Path:
    """The path of the tag model that goes with an ARPA file: `a.tags.arpa` for `a.arpa`."""
    return path.with_suffix(f".tags{path.suffix}")


def build_language(
    compiled: CompiledDomain, tying: Tying, search: SentenceSettings, stations: Sequence[Station]
) -> Language:
    """Fill the grammar's classes with stations, commands, numbers and syllables, and build the decoding network."""
    classes: dict[str, list[Member]] = {ngrams.UNKNOWN: any_syllable()}
    for category in compiled.domain.categories:
        if f"<{category.name}>" in compiled.grammar.words and category.name not in LISTED:
            words = dict.fromkeys(word for word in category.words if "가" <= word[0] <= "힣")
            cost = math.log(len(set(category.values)) or 1)
            classes[f"<{category.name}>"] = [
                said_by_rule(Pseudomorpheme.tagged(word, NUMBER_TAG), cost) for word in words
            ]

    names: list[tuple[str, int]] = []
    costs = {kind: math.log(sum(s.entry.kind == kind for s in stations) or 1) for kind in LISTED}
    units: dict[tuple[str, str], list[str]] = {}
    for number, station in enumerate(stations):
        forms = [form for group in station.korean_forms for form in group]
        for written, spoken in forms:
            units.setdefault((station.entry.kind, written), []).append(spoken)
        typed = (station.entry.name, *station.names, *station.aliases, *(written for written, _ in forms))
        names += [(text, number) for text in dict.fromkeys(typed)]
    for (kind, written), spoken_forms in units.items():
        morpheme = Pseudomorpheme.tagged(written.replace(" ", ""), CLASS_TAGS[kind])
        classes.setdefault(f"<{kind}>", []).append(said_as(morpheme, written, spoken_forms, costs[kind]))

    network = build_network(tying, compiled.grammar, classes, compiled.semantic)
    texts, entries = zip(*names, strict=True)
    return Language(compiled.domain, search, network, "\n".join(texts), compact(entries))
