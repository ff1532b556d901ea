"""FASTA and SMILES files give their sequences, and nothing else."""

import gzip

import pytest

from hf_unigram import UnigramError, count
from hf_unigram.corpus.readers import text

FASTA = "; a comment\n>sp|P1| one > two\n" + "MKT" * 20 + "\nAY\n\n>empty\n>last\nGG"
SMILES = "SMILES Name\n# a comment\nCC#N\tacetonitrile\n\nCCO ethyl alcohol\n[Na+].[Cl-]"


@pytest.mark.parametrize("block", [7, 1 << 20])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=repr)
@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.FASTA", FASTA, ["MKT" * 20 + "AY", "GG"]),
        ("a.smi", SMILES, ["CC#N", "CCO", "[Na+].[Cl-]"]),
    ],
    ids=["fasta", "smi"],
)
def test_only_the_sequences_are_read(name, content, texts, newline, block, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", block)
    saved = content.replace("\n", newline).encode("utf-8-sig")
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(saved))
    assert count(files=tmp_path).to_dict() == dict.fromkeys(texts, 1)


def test_a_name_that_misleads_is_an_error(tmp_path):
    (tmp_path / "a.fa").write_text(FASTA.partition("\n")[2])
    with pytest.raises(UnigramError, match="--format fasta"):
        count(files=tmp_path / "a.fa")
    assert len(count(files=tmp_path / "a.fa", format="fasta")) == 2
    (tmp_path / "b.fasta").write_text("MKT\nAY\n")
    with pytest.raises(UnigramError, match="--format text"):
        count(files=tmp_path / "b.fasta")
