import hashlib
import os
import random
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import pytest
from hypothesis import HealthCheck, settings
from versions import is_older

ROOT = Path(__file__).parent.parent
# Numba's cache notices neither this option nor a change to a helper in another file.
sources = (path.read_bytes() for path in sorted(ROOT.glob("hf_unigram/**/*.py")))
kernels = b"".join(source for source in sources if b"@helper" in source)
cache = Path(tempfile.gettempdir(), f"hf-unigram-tests-{hashlib.sha256(kernels).hexdigest()[:12]}")
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(cache))
os.environ["OMP_NUM_THREADS"] = "1"  # PyTorch's threads would spin against the other workers

import hf_unigram  # noqa: E402
from hf_unigram.cli.main import run  # noqa: E402

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def skip_the_adapter_under_transformers_4():
    if is_older("transformers", "5"):
        from hf_unigram.hf.transformers.internals import HookedTokenizer

        HookedTokenizer.__init__ = lambda *_, **__: pytest.skip("needs transformers 5")


@pytest.fixture(scope="session")
def english():
    """Python's own documentation, a text a line."""
    return [line for topic in topics.values() for line in topic.splitlines() if line.strip()]


@pytest.fixture(scope="session")
def foreign():
    """A made-up language of stems and endings, in Cyrillic and kana."""
    draw = random.Random(0)
    stems = [
        "".join(draw.choices("бвгджзклмнаеиоуыかきくけこ", k=draw.randint(2, 6)))
        for _ in range(400)
    ]
    endings = ["", "", "ами", "ов", "ться", "ます"]
    weights = [1 / rank for rank in range(1, 401)]
    return [
        " ".join(stem + draw.choice(endings) for stem in draw.choices(stems, weights, k=9))
        for _ in range(3000)
    ]


@pytest.fixture(scope="session")
def corpus(english, tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "english.txt"
    path.write_text("\n".join(english) + "\n", "utf-8")
    return path


@pytest.fixture(scope="session")
def model(english):
    return hf_unigram.train(english, vocab_size=1500)


@pytest.fixture(scope="session")
def folder(model, tmp_path_factory):
    return model.save_pretrained(tmp_path_factory.mktemp("model"))


def _from_hub(name):
    try:
        return hf_unigram.load(name)
    except FileNotFoundError:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"{name} cannot be downloaded")


@pytest.fixture(scope="session")
def t5():
    return _from_hub("google-t5/t5-small")


@pytest.fixture(scope="session")
def xlmr():
    return _from_hub("FacebookAI/xlm-roberta-base")


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. Returns its status, output and messages."""

    def call(*arguments):
        capsys.readouterr()
        status = run(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def hub():
    from hub_stub import Hub

    with Hub() as stub:
        yield stub
