"""Records what Python's Jinja2 makes of each template in recorded.json.

To add a case, append {"template": "..."} to a group there and run this script.
A template may import and include the files under "library" there.
It needs Jinja2 3.1. The Go tests only read the result.
"""

import json
import pathlib

import jinja2


def record(template, variables, library):
    # An environment keeps what it has imported, so each case gets its own.
    environment = jinja2.Environment(
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        keep_trailing_newline=True,
        loader=jinja2.DictLoader(library),
    )
    try:
        output = environment.from_string(template).render(variables)
    except Exception:
        return {"template": template, "error": True}
    return {"template": template, "output": output}


def main():
    path = pathlib.Path(__file__).with_name("recorded.json")
    data = json.loads(path.read_text())
    # Maps from the input iterate in sorted order.
    variables = json.dumps(data["vars"], sort_keys=True)
    library = data["library"]
    groups = []
    for name, cases in data["groups"].items():
        lines = [json.dumps(record(case["template"], json.loads(variables), library)) for case in cases]
        groups.append(json.dumps(name) + ": [\n" + ",\n".join(lines) + "\n]")
    head = '{"vars": ' + variables + ',\n"library": ' + json.dumps(library, indent=0)
    path.write_text(head + ',\n"groups": {\n' + ",\n".join(groups) + "\n}}\n")


if __name__ == "__main__":
    main()
