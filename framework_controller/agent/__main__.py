import importlib
import sys
import zipimport


class _Importer(zipimport.zipimporter):
    def get_filename(self, fullname: str) -> str:
        """The base class would compile the module to tell this, and then once more to run it."""
        return f"{self.archive}/{fullname.replace('.', '/')}{'/__init__' * self.is_package(fullname)}.py"


sys.path_hooks.insert(0, _Importer)
importlib.import_module("framework_controller.agent.main").main(sys.argv[1:])
