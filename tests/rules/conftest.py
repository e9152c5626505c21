import pytest

from rules.databases import open_database


@pytest.fixture(scope="session", params=["sqlite", "postgresql", "duckdb"])
def database(request):
    with open_database(request.param) as opened:
        yield opened
