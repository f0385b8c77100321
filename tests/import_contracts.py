"""An import-linter contract for `make lint`. Its own can only forbid libraries one by one."""

import sys

from importlinter import Contract, ContractCheck, fields, output


class OnlyLibraries(Contract):
    """`package` imports nothing but the standard library, our own modules and `libraries`."""

    package = fields.StringField()
    libraries = fields.SetField(subfield=fields.StringField())

    def check(self, graph, verbose):
        allowed = {*sys.stdlib_module_names, *self.libraries, self.package.partition(".")[0]}
        others = [
            f"{module} -> {imported}"
            for module in sorted({self.package, *graph.find_descendants(self.package)})
            for imported in sorted(graph.find_modules_directly_imported_by(module))
            if imported.partition(".")[0] not in allowed
        ]
        return ContractCheck(kept=not others, metadata={"others": others})

    def render_broken_contract(self, check):
        for line in check.metadata["others"]:
            output.print_error(line)
