import pytest

from emoanim.tracking import process, supervisor
from tests.helpers.corpora import RECORD
from tests.helpers.sounds import write_wav


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A folder that holds `talk.wav`. While it is in use, tracking runs in this process."""
    monkeypatch.setattr(
        supervisor, "ask", lambda request, _: process._answer(request, lambda: None)
    )
    (tmp_path / "takes").mkdir()
    write_wav(tmp_path / "takes/talk.wav", RECORD.samples, 16_000)
    return tmp_path / "takes"
