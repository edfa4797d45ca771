from random import Random

import pytest

from tests.syntax.sources import damaged, random_source
from touchstone_lang.editor.reparse import LiveTree
from touchstone_lang.syntax.formatter import format_source
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source


@pytest.mark.parametrize("seed", range(2))
def test_a_patched_tree_is_the_tree_of_the_whole_text(seed):
    random, patched = Random(seed), 0
    for _ in range(20):
        blocks = "".join(f"case c {{\n{random_source(random)[1]}\n}}\n" for _ in range(2))
        sound = text = format_source(Source("a", f"# top\nsuite s {{\n{blocks}}}\n{blocks}# end\n"))
        live = LiveTree(Source("a", text))
        statements = None
        for _ in range(15):
            at = random.randrange(len(sound))
            edit = random.choice([damaged(random, sound[at : at + 8]), " " + sound[at : at + 8]])
            text = sound if text != sound and random.random() < 0.7 else text[:at] + edit + text[at + 8 :]
            source, file, diagnostics = live.update(Source("a", text))
            patched += file.statements is statements
            statements = file.statements
            # Unlike equality, the printed form includes every offset.
            assert repr((file, diagnostics)) == repr(parse(source)), text
    assert patched > 60
