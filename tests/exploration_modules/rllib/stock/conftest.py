import pytest

from exploration_modules.rllib.quiet import start_quiet_ray


@pytest.fixture(scope="package", autouse=True)
def quiet_ray(tmp_path_factory):
    """One Ray for these tests, and none of RLlib's folders in the real ~/ray_results."""
    import ray
    from ray.tune.trainable import trainable

    start_quiet_ray(4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainable, "DEFAULT_STORAGE_PATH", str(tmp_path_factory.mktemp("results")))
        yield
    ray.shutdown()


@pytest.fixture
def build():
    """Builds algorithms, and afterwards stops them and undoes RLlib's global seeding."""
    import torch

    built = []

    def build(config):
        built.append(config.debugging(log_sys_usage=False).build_algo())
        return built[-1]

    yield build
    for algorithm in built:
        algorithm.stop()
    torch.use_deterministic_algorithms(False)
