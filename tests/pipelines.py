"""Random pipelines and added tokens, around one small vocabulary."""

import random

from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p

from hf_unigram.text import patterns

_draw = random.Random(0)
_PIECES = [*" ▁Ġtheobjcfia.=<>/s\n", "the", " the", "▁the", "he", "oo", "ject", "==", "  ", "e t"]
VOCAB = [
    ("<unk>", -20.0),
    *((f"<0x{byte:02X}>", -1000.0) for byte in range(256)),
    *((piece, -_draw.randrange(128, 999) / 128) for piece in [*_PIECES, *"0x4"]),
]

_NORMALIZERS = [
    *(n.NFKC(), n.NFC(), n.NFD(), n.Lowercase(), n.Nmt(), n.StripAccents(), n.BertNormalizer()),
    *(n.Strip(), n.Prepend(" "), n.Prepend("▁"), n.Replace(" ", "▁"), n.Replace("e t", "E")),
    *(n.Replace("o", ""), n.Replace(Regex(" {2,}"), " "), n.Replace(Regex(r" \z"), "")),
    n.Replace(Regex(r"\A "), "  "),
]
_WORDS = p.Split(Regex(patterns.WORDS), "isolated")
_CUTS = [
    *(p.Whitespace(), p.WhitespaceSplit(), p.BertPreTokenizer(), p.Punctuation(), _WORDS),
    *(p.Digits(), p.Digits(individual_digits=True), p.Punctuation("contiguous")),
    *(
        p.Split(" ", "removed"),
        p.Split("o", "merged_with_next"),
        p.Split(Regex("(?<=e)."), "isolated"),
    ),
    p.Split(Regex(r"\w+"), "removed", invert=True),
    p.Split(Regex(patterns.NAMED["llama3"]), "isolated"),
    *(
        p.Metaspace(space, scheme, cuts)
        for space in " ▁"
        for scheme in ("always", "first", "never")
        for cuts in (True, False)
    ),
]
_USUAL = [
    [_WORDS],
    [p.Metaspace(" ", "first", split=False), _WORDS],
    [p.WhitespaceSplit(), p.Metaspace()],
    [p.Metaspace(prepend_scheme="first")],
]
_LAST = [[], [], [], [p.ByteLevel()], [p.ByteLevel(add_prefix_space=False, use_regex=False)]]
_TIDYING = [n.Replace(Regex(" {2,}"), " "), n.Replace(Regex(r" \z"), "")]

NORMALIZERS = st.builds(
    lambda first, last: n.Sequence(first + last),
    st.lists(st.sampled_from(_NORMALIZERS), max_size=2),
    st.sampled_from([[], [], [], _TIDYING]),
)
PRE_TOKENIZERS = st.builds(
    lambda first, last: p.Sequence(first + last),
    st.sampled_from(_USUAL) | st.lists(st.sampled_from(_CUTS), max_size=2),
    st.sampled_from(_LAST),
)
POST_PROCESSORS = st.sampled_from(
    [
        None,
        processors.TemplateProcessing("$A e", "$A e $B:1 e:1", [("e", 5)]),
        processors.TemplateProcessing("b $A", "b $A b $B", [("b", 6)]),
        processors.BertProcessing(("e", 5), ("b", 6)),
        processors.RobertaProcessing(("e", 5), ("b", 6)),
        processors.RobertaProcessing(("e", 5), ("b", 6), add_prefix_space=False),
        processors.ByteLevel(),
    ]
)
_seldom = st.sampled_from([False, False, False, True])
added_tokens = st.lists(
    st.builds(
        AddedToken,
        st.sampled_from(
            ["<s>", "<mask>", "<unk>", "object", "the", " the", "…", "ﬁ", "==", "Ａ", "e t", "<"]
        ),
        lstrip=_seldom,
        rstrip=_seldom,
        single_word=st.sampled_from([False] * 9 + [True]),
        normalized=st.booleans(),
        special=st.booleans(),
    ),
    max_size=3,
    unique_by=lambda token: token.content,
)


def tokenizer_with(normalizer, pre_tokenizer, added, post_processor=None):
    tokenizer = Tokenizer(models.Unigram(VOCAB, 0, byte_fallback=True))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.post_processor = post_processor
    tokenizer.add_tokens(added)
    return tokenizer
