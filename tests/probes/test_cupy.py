"""CuPy needs a GPU, so a stand-in for it and for the CUDA driver shows which calls the probe makes."""

from unittest.mock import Mock, call

import pytest

from benchlog.probes.cupy import CupyProbe


@pytest.mark.parametrize(
    ("is_started", "is_capturing", "waited"), [(True, False, [call(1)]), (True, True, []), (False, False, [])]
)
def test_only_a_gpu_with_a_context_is_awaited_and_never_during_a_capture(is_started, is_capturing, waited):
    cupy, driver = Mock(), Mock()
    cupy.cuda.get_current_stream().is_capturing.return_value = is_capturing
    driver.cuDeviceGetCount = lambda count: setattr(count._obj, "value", 3) or 0 if is_started else 3
    driver.cuDevicePrimaryCtxGetState = lambda index, _, active: setattr(active._obj, "value", index == 1) or 0
    probe = CupyProbe(cupy)
    probe._driver = driver
    probe.synchronize()
    assert (cupy.cuda.Device.call_args_list, probe.device()) == (waited, "CUDA" if is_started else "")
