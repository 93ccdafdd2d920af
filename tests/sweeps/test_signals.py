import signal
import time
import weakref

import pytest

from sweeps.signals import Interrupted, abort, on_signal


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_lands_in_a_finaliser_still_stops_the_sweep(number):
    with pytest.raises(Interrupted) as stop, on_signal(abort):
        doomed = set()
        reference = weakref.ref(doomed, lambda _: signal.raise_signal(number))
        del doomed
        assert reference() is None
        time.sleep(5)

    assert stop.value.exit_status == 128 + number
