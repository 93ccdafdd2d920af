import pytest

from exploration_modules.agents import ALGORITHMS


@pytest.fixture
def scripted(monkeypatch):
    from tests.sweeps import scripted

    monkeypatch.setitem(ALGORITHMS, "scripted", f"{scripted.__name__}:ScriptedSettings")
    scripted.steps_taken.clear()
    return scripted
