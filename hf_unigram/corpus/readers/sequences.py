"""The files that molecules and proteins come in. Their names and headers are not text to learn."""

import re
from collections.abc import Iterator

from hf_unigram.base.arrow import Batch
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.memory import Budget
from hf_unigram.base.ragged import Ragged
from hf_unigram.corpus.readers import text

_HEADER = re.compile(rb"(?m)^>.*")
_COMMENT = re.compile(rb"(?m)^;.*")
_FIRST_FIELD = re.compile(rb"(?m)^[ \t]*([^\s#]\S*)")


def read_fasta(chunks: Iterator[bytes], budget: Budget) -> Iterator[Batch]:
    """A text for each record: the lines under its header, joined."""
    lines = text.from_old_mac(chunks)
    for block in text.whole_records(lines, lambda block: block.rfind(b"\n>") + 1, budget):
        before, *records = _HEADER.split(_COMMENT.sub(b"", block))
        if before.strip():
            raise UnigramError(
                "FASTA must start with a > header; for plain lines, use --format text"
            )
        yield Batch(Ragged.from_bytes([b"".join(record.split()) for record in records]))


def read_smiles(chunks: Iterator[bytes], budget: Budget) -> Iterator[Batch]:
    """The first field of each line, but for comments and a heading."""
    for block in text.whole_lines(text.from_old_mac(chunks), budget):
        fields = _FIRST_FIELD.findall(block)
        # No molecule is spelled with this word, which is in headings such as canonical_smiles.
        yield Batch(
            Ragged.from_bytes([field for field in fields if b"smiles" not in field.lower()])
        )


READERS = {"fasta": read_fasta, "smi": read_smiles}
