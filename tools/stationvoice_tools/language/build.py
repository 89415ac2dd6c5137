"""A bundle's `Language`: a domain and its trigrams, joined with one model's trees and one station list."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from stationvoice.arrays import compact
from stationvoice.bundle import Model
from stationvoice.meaning.domain import LISTED, Domain
from stationvoice.meaning.language import Language
from stationvoice.meaning.recovery import Recoverer
from stationvoice.search.sentences import SentenceSettings
from stationvoice.search.units import TELLING, Grammar
from stationvoice_tools.language import ngrams
from stationvoice_tools.language.confusions import learn_confusions
from stationvoice_tools.language.domain_file import read_domain
from stationvoice_tools.language.examples import CLASS_TAGS, NUMBER_TAG, domain_grammar
from stationvoice_tools.language.network import Member, any_syllable, build_network, grammar_of, said_as, said_by_rule
from stationvoice_tools.language.segmenter import Piece
from stationvoice_tools.packing.stations import Station
from stationvoice_tools.tables import read_table

MIXTURE_SEARCH = SentenceSettings(
    beam=140.0,
    max_tokens=700,
    word_weight=9.0,
    state_penalty=-1.0,
    noise_penalty=6.0,
    doubtful_lead=66.0,
    doubt_steepness=2.7,
)


class Knowledge(NamedTuple):
    """All of a `Language` that depends on neither the model nor the station list."""

    domain: Domain
    grammar: Grammar
    telling: frozenset[str]

    @classmethod
    def of(cls, language: Language) -> "Knowledge":
        grammar, units = language.network.grammar, language.network.units
        words = grammar.words.split("\n")
        telling = {words[word] for word in units.words[units.flags & TELLING != 0].tolist()}
        return cls(language.domain, grammar, frozenset(telling | {f"<{name}>" for name in LISTED}))

    @classmethod
    def read(cls, path: Path, stations: Sequence[Station]) -> "Knowledge":
        """`stations` show which words of the domain's recorded errors are names."""
        source = read_domain(path)
        grammar, telling = domain_grammar(source)
        domain = source.domain
        if source.errors:
            rows = read_table(source.errors, {"said": (), "heard": ()}, ("said", "heard"))
            names = {kind: [(s.entry.name, s.entry.code) for s in stations if s.entry.kind == kind] for kind in LISTED}
            pairs = ((row.cells["said"][:500], row.cells["heard"][:500]) for row in rows)
            confusions = learn_confusions(pairs, Recoverer(domain, names), len(domain.categories))
            domain = replace(domain, confusions=confusions)
        return cls(domain, grammar, frozenset(telling))

    def with_arpa(self, path: Path) -> "Knowledge":
        """Its words that the domain did not have may bear on the slots, for all that is known."""
        tags = ngrams.read_arpa(tags_beside(path)) if tags_beside(path).exists() else None
        grammar = grammar_of(ngrams.read_arpa(path), tags)
        new = set(grammar.words.split("\n")) - {*self.grammar.words.split("\n"), ngrams.UNKNOWN}
        return Knowledge(self.domain, grammar, self.telling | new)


def tags_beside(path: Path) -> Path:
    return path.with_suffix(f".tags{path.suffix}")


def build_language(knowledge: Knowledge, model: Model, stations: Sequence[Station]) -> Language:
    classes: dict[str, list[Member]] = {ngrams.UNKNOWN: any_syllable()}
    for category in knowledge.domain.categories:
        if f"<{category.name}>" in knowledge.grammar.words and category.name not in LISTED:
            words = dict.fromkeys(word for word in category.words if "가" <= word[0] <= "힣")
            cost = math.log(len(set(category.values)) or 1)
            classes[f"<{category.name}>"] = [said_by_rule(Piece.tagged(word, NUMBER_TAG), cost) for word in words]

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
        piece = Piece.tagged(written.replace(" ", ""), CLASS_TAGS[kind])
        classes.setdefault(f"<{kind}>", []).append(said_as(piece, written, spoken_forms, costs[kind]))

    network = build_network(model.tying, knowledge.grammar, classes, knowledge.telling)
    search = SentenceSettings() if model.scorer.relative else MIXTURE_SEARCH
    texts, entries = zip(*names, strict=True)
    return Language(knowledge.domain, search, network, "\n".join(texts), compact(entries))
