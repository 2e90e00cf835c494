import os

import numpy as np
import pytest

import nearhop

# LangChain would otherwise send traces, if the environment asks for that.
os.environ["LANGSMITH_TRACING"] = os.environ["LANGSMITH_TRACING_V2"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"


@pytest.fixture(scope="session")
def vectors():
    """Enough rows that searches walk the graph."""
    rows = np.random.default_rng(1).standard_normal((3000, 16), np.float32)
    rows.flags.writeable = False
    return rows


@pytest.fixture(scope="session")
def queries():
    return np.random.default_rng(2).standard_normal((40, 16), np.float32)


@pytest.fixture
def index(vectors):
    built = nearhop.Index(16, "l2")
    built.add(vectors)
    return built
