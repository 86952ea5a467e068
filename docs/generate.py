"""Write the generated pages of docs/reference from the code. Run it with `make docs`."""

import ast
import inspect
import itertools
import re
import tempfile
import textwrap
from pathlib import Path

import typer
from prometheus_client.parser import text_string_to_metric_families

import likelens
from likelens.app import limits
from likelens.app.api.access.admission import Load
from likelens.app.api.application import create_app
from likelens.app.api.metrics import Metrics
from likelens.app.cli.main import app as commands
from likelens.app.runtime import Runtime
from likelens.app.settings import Settings
from likelens.core.images import limits as picture_limits

FOLDER = Path(__file__).parent / "reference"
NOTICE = "<!-- Generated from the code by `make docs`. Do not edit. -->"


def table(titles, rows):
    """Format a Markdown table."""
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(f"| {' | '.join(one_line(cell) for cell in line)} |" for line in lines)


def one_line(text):
    return " ".join((text or "").split()).replace("|", "\\|")


def quoted(names):
    return ", ".join(f"`{name}`" for name in names)


def cli_page():
    root = typer.main.get_command(commands)
    yield "# Commands"
    yield f"{root.epilog} Commands work on the data folder and database that the [settings](settings.md) name."
    for name, command in root.commands.items():
        yield from command_sections(f"likelens {name}", command)


def command_sections(name, command):
    yield f"## {name}"
    yield inspect.cleandoc(command.help or "")
    if rows := [parameter_row(each) for each in command.params if not getattr(each, "hidden", False)]:
        yield table(["Argument", "Default", "Meaning"], rows)
    for part, inner in getattr(command, "commands", {}).items():
        yield from command_sections(f"{name} {part}", inner)


def parameter_row(parameter):
    is_option = parameter.param_type_name == "option"
    names = [*parameter.opts, *parameter.secondary_opts] if is_option else [parameter.name.upper()]
    if is_option and not parameter.is_flag:
        names[0] += f" {parameter.metavar or parameter.name.upper().strip('_')}"
    is_shown = parameter.default is not False and parameter.default not in (None, "", [], ())
    default = "required" if parameter.required else f"`{parameter.default}`" if is_shown else ""
    return [quoted(names), default, parameter.help]


def settings_page():
    def default(field):
        value = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        return "by system" if field.default_factory else "unset" if value in (None, "") else f"`{value}`"

    yield "# Settings"
    yield "All are environment variables. In Python they are also the fields of `likelens.Settings`."
    fields = Settings.model_fields.items()
    rows = [[f"`LIKELENS_{name.upper()}`", default(field), field.description] for name, field in fields]
    yield table(["Setting", "Default", "Meaning"], rows)


def limits_page():
    yield "# Limits"
    yield (
        "Past a limit a call gets 413 or 422, or 400 where the request cannot be parsed, with the limit in the "
        "message. A body that is announced as too large is refused unread, and a picture by its header. "
        "For limits on load, see [overload](reliability.md#overload)."
    )
    rows = [*limit_rows(limits, "(?!MEBIBYTE).*"), *limit_rows(picture_limits, "MAX_.*")]
    yield table(["What", "Limit", "Name in the code"], rows)


def limit_rows(module, pattern):
    """Yield each constant whose name fits, described by the docstring below it."""
    for statement, below in itertools.pairwise([*ast.parse(inspect.getsource(module)).body, None]):
        if isinstance(statement, ast.Assign) and re.fullmatch(pattern, name := statement.targets[0].id):
            assert isinstance(below, ast.Expr), f"{name} needs a docstring"
            value = getattr(module, name)
            in_bytes = f"{value >> 20:,} MiB" if value >> 20 else f"{value >> 10} KiB"
            yield [below.value.value, in_bytes if name.endswith("BYTES") else f"{value:,}", f"`{name}`"]


def python_page():
    yield "# Python API"
    yield "Everything here is imported from `likelens`. The [guide](../guide/python.md) shows it at work."
    yield from function_section("##", "likelens.open", likelens.open)
    classes = [getattr(likelens, name) for name in likelens.__all__]
    errors = [each for each in classes if issubclass(each, Exception)]
    for kind in sorted(set(classes) - set(errors), key=lambda each: (is_model(each), each.__name__)):
        yield f"## {kind.__name__}"
        yield docstring(kind)
        if is_model(kind):
            fields = kind.model_fields.items()
            yield table(["Field", "Meaning"], [[f"`{name}`", field.description] for name, field in fields])
            continue
        for base in (each for each in kind.__mro__ if each.__module__.startswith("likelens")):
            for name, member in vars(base).items():
                if name[0] != "_" and (inspect.isfunction(member) or isinstance(member, property)):
                    yield from function_section("###", f"{kind.__name__}.{name}", member)
    yield "## Errors"
    rows = [
        [f"`{each.__name__}`", quoted(base.__name__ for base in each.__bases__), each.__doc__]
        for each in errors
    ]
    yield table(["Error", "Base", "When"], rows)


def is_model(kind):
    return hasattr(kind, "model_fields")


def function_section(level, name, member):
    yield f"{level} {name}"
    if inspect.isfunction(member):
        arguments = ast.parse(textwrap.dedent(inspect.getsource(member))).body[0].args
        for node in ast.walk(arguments):
            if isinstance(node, ast.arg):
                node.annotation = None
        yield f"`{member.__name__}({re.sub('^self(, )?', '', ast.unparse(arguments))})`"
    yield docstring(member)


def docstring(thing):
    """Return a docstring with its examples in code blocks."""
    paragraphs = inspect.cleandoc(thing.__doc__ or "").split("\n\n")
    return "\n\n".join(f"```pycon\n{each}\n```" if each.startswith(">>>") else each for each in paragraphs)


def rest_page(runtime):
    document = create_app(runtime).openapi()
    models, bodies, rows = document["components"]["schemas"], {}, []
    for path, operations in document["paths"].items():
        short = path.replace("/v1/admin/collections/{name}", "A").replace("/v1/collections/{name}", "C")
        for method, operation in operations.items():
            call = f"`{method.upper()} {short}`"
            takes = quoted(f"?{at['name']}" for at in operation.get("parameters", []) if at["in"] == "query")
            for media, body in operation.get("requestBody", {}).get("content", {}).items():
                if fields := fields_of(body["schema"], models):
                    takes += f" {media.partition('/')[2]}: {quoted(fields)}"
                    bodies[call] = [[f"`{name}`", field.get("description")] for name, field in fields.items()]
            role = operation["security"][0]["key"][0] if "security" in operation else "none"
            role += "*" if operation.get("x-service-wide") else ""
            rows.append([call, role, operation["description"].split("\n\n")[0], takes])
    yield "# REST API"
    yield (
        "A running service shows every field and answer, with examples, at `/docs`, and serves its OpenAPI "
        "document at `/openapi.json`. [Conventions](search.md#rest-conventions) covers keys, errors and encoding."
    )
    yield "`C` is `/v1/collections/{name}`, and `A` is `/v1/admin/collections/{name}`."
    yield table(["Call", "Role", "Does", "Takes"], rows)
    yield "\\* Not for a key that is limited to some collections."
    yield "## Bodies"
    for call, fields in bodies.items():
        yield f"### {call}"
        yield table(["Field", "Meaning"], fields)


def fields_of(schema, models):
    if "anyOf" in schema:
        return fields_of(schema["anyOf"][0], models)
    return (models[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema).get("properties")


def metrics_page(runtime):
    metrics = Metrics(runtime, Load(runtime.settings))
    metrics.observe("search", 200, 0, {"rank": 0})
    gauges = {family.name: family._labelnames for family in metrics.collect()}
    rows = []
    for family in text_string_to_metric_families(metrics.render().decode()):
        if family.name.startswith("likelens_"):
            labels = gauges[family.name] if family.name in gauges else family.samples[0].labels
            name = family.name + ("_total" if family.type == "counter" else "")
            rows.append(
                [f"`{name}`", family.type, ", ".join(sorted({*labels} - {"le"})), family.documentation]
            )
    yield "# Metrics"
    yield "[Monitoring](../guide/monitoring.md#metrics) shows how to scrape them, and lists the stages."
    yield table(["Metric", "Type", "Labels", "Meaning"], sorted(rows))


def generate():
    """Return the text of each generated page, by file name."""
    # Settings that are constructed so ignore the environment.
    with (
        tempfile.TemporaryDirectory() as folder,
        Runtime(Settings.model_construct(data_dir=Path(folder))) as runtime,
    ):
        pages = {
            "cli.md": cli_page(),
            "settings.md": settings_page(),
            "limits.md": limits_page(),
            "python.md": python_page(),
            "rest.md": rest_page(runtime),
            "metrics.md": metrics_page(runtime),
        }
        return {name: "\n\n".join(filter(None, [NOTICE, *page])) + "\n" for name, page in pages.items()}


if __name__ == "__main__":
    for name, text in generate().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
