import importlib
import pkgutil

import benchmarks


def test_every_benchmark_still_imports():
    modules = [importlib.import_module(f"benchmarks.{one.name}") for one in pkgutil.iter_modules(benchmarks.__path__)]
    assert len(modules) > 10
