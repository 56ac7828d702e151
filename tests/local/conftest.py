import pytest

from birdfuse.models import Model


@pytest.fixture(scope="session")
def model(synthetic_model):
    return Model.load(synthetic_model)
