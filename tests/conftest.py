import hypothesis
import pytest

hypothesis.settings.register_profile("mtica", derandomize=True, deadline=None)
hypothesis.settings.load_profile("mtica")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MTICA_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
