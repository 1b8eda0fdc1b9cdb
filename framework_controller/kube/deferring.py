"""Import one module of a library without all that its packages would import.

A Kubernetes client's class for every kind of object takes 0.25 s and 35 MB, which is more than most commands need.
"""

import importlib
import importlib.util
import sys
from importlib.machinery import PathFinder


def defer_package(name: str) -> None:
    """Its `__init__` runs only once a name that it defines is asked for, so other users of it lose nothing.

    importlib's LazyLoader cannot do this, since importing a submodule sets it off.
    """
    if name in sys.modules or not (spec := importlib.util.find_spec(name)):
        return
    package = sys.modules[name] = importlib.util.module_from_spec(spec)
    if "." in name:
        parent, _, child = name.rpartition(".")
        setattr(sys.modules[parent], child, package)

    def load(attribute: str) -> object:
        if PathFinder.find_spec(f"{name}.{attribute}", package.__path__):
            return importlib.import_module(f"{name}.{attribute}")
        assert spec.loader
        del vars(package)["__getattr__"]
        spec.loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load
