# TEMPORARY: all of this file.
# mypy: ignore-errors
from dataclasses import replace

from workbench.text.corpus.splits import GroupDraw
from workbench.text.corpus.text_corpus import from_sources


class Contents:
    def __init__(self, corpus):
        self.corpus = corpus

    def __getattr__(self, name):
        return getattr(self.corpus, name)

    def __reduce__(self):
        return Contents, (self.corpus,)

    sources = property(lambda self: tuple((source.number, source) for source in self.corpus.sources))
    selections = property(lambda self: tuple((split.draw, side) for split, side in self.corpus.sides))
    is_split_by_group = property(lambda self: any(isinstance(split.draw, GroupDraw) for split, _ in self.corpus.sides))

    def shards(self, *arguments):
        return list(map(Contents, self.corpus.shards(*arguments)))

    def by_source(self):
        return ((self.corpus.fragments_of(source), source.is_cut_short) for source in self.corpus.sources)

    def other_side(self):
        *earlier, (split, side) = self.corpus.sides
        return Contents(from_sources(self.corpus.sources, (), [*earlier, (split, not side)], self.corpus.group))

    def renamed(self, names):
        sources = [
            replace(each, columns=replace(each.columns, group=names[each.group])) for each in self.corpus.sources
        ]
        sides = []
        for split, side in self.corpus.sides:
            if isinstance(split.draw, GroupDraw):
                cuts = {n: {names.get(g, g): cut for g, cut in own.items()} for n, own in split.draw.cuts.items()}
                split.moves_in(sources[0])
                split = replace(split, draw=split.draw._replace(cuts=cuts))
            sides.append((split, side))
        return Contents(from_sources(sources, (), sides))


def corpus_of(contents):
    return contents.corpus
