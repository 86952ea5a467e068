"""The command `keys`."""

from typing import TYPE_CHECKING, Annotated, cast

import typer

from likelens.app.cli.searching import Filter, parse_filter
from likelens.app.cli.terminal import (
    AsJson,
    has_subcommand,
    open_client,
    open_runtime,
    print_json,
    print_table,
    say,
)

if TYPE_CHECKING:
    from likelens.app.schemas.keys import PublicKeywords, Role

app = typer.Typer(help="List, create and revoke API keys, or print a sign-in link.", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if not has_subcommand(context, has_options=as_json):
        list_keys(as_json)


@app.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the API keys. Their secrets are not stored."""
    with open_client() as client:
        found = client.keys()
    if as_json:
        return print_json({"items": found})
    rows = []
    for key in found:
        scope = "all" if key.collections is None else ", ".join(key.collections) or "none"
        role = key.role + (" +originals" if key.originals and key.role == "search" else "")
        role += " +teaches" * (key.is_public and key.teaches)
        rows.append((key.id, key.name, key.prefix or "", role, scope, "revoked" if key.revoked else "active"))
    return print_table(("id", "name", "prefix", "role", "collections", "state"), rows)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Whose it is, or what it is for.")] = "unnamed",
    role: Annotated[str, typer.Option(help="public (for a web page), search, write or admin.")] = "search",
    collection: Annotated[
        list[str] | None, typer.Option("--collection", "-c", help="Limit it to this collection. Repeatable.")
    ] = None,
    originals: Annotated[
        bool,
        typer.Option(
            "--originals", help="Let a search key download original files, with their GPS position."
        ),
    ] = False,
    origin: Annotated[
        list[str] | None, typer.Option(help="A site whose pages may use a public key. Repeatable.")
    ] = None,
    field: Annotated[
        list[str] | None, typer.Option(help="A field that a public key may see. Repeatable.")
    ] = None,
    filter: Filter = None,
    lens: Annotated[
        list[str] | None, typer.Option(help="A lens that a public key may use. Repeatable.")
    ] = None,
    teaches: Annotated[bool, typer.Option("--teaches", help="Let a public key's marks teach.")] = False,
    rate_limit: Annotated[
        int | None, typer.Option(help="A public key's calls a minute. Default: 6,000.")
    ] = None,
    visitor_rate_limit: Annotated[
        int | None, typer.Option(help="Those from one address. Default: 600.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Create an API key, and print its secret this one time. A public key sees only what passes its --filter."""
    public: PublicKeywords = {
        "origins": origin,
        "fields": field,
        "filter": parse_filter(filter),
        "lenses": lens,
    }
    public |= {"teaches": teaches or None, "rate_limit": rate_limit, "visitor_rate_limit": visitor_rate_limit}
    with open_client() as client:
        issued = client.create_key(name, cast("Role", role), collection, originals=originals, **public)
    if as_json:
        return print_json(issued)
    if issued.is_public:
        say(f"Whoever has it can search {', '.join(issued.collections or ())}.")
        say(f"It works in pages of {', '.join(issued.origins or ()) or 'no site: that needs --origin'}.")
    say(f"The key {issued.id} has the role {issued.role}. It cannot be shown again:")
    return print(issued.key)


@app.command()
def teach(
    id: Annotated[str, typer.Argument(help="A public key's id, as `likelens keys` lists it.")],
    stop: Annotated[bool, typer.Option("--stop", help="No longer let them teach.")] = False,
) -> None:
    """Let a public key's marks teach, the earlier ones too."""
    with open_client() as client:
        client.change_key(id, teaches=not stop)
    say(f"The marks of {id} {'no longer' if stop else 'now'} teach. Lenses follow when they are retrained.")


@app.command()
def revoke(
    id: Annotated[str, typer.Argument(help="As `likelens keys` lists it.")],
    delete_marks: Annotated[
        bool, typer.Option("--delete-marks", help="Also delete the marks that it gave.")
    ] = False,
) -> None:
    """Stop a key from working, at once and for good."""
    with open_client() as client:
        count = client.revoke_key(id, delete_marks=delete_marks).marks
    print(f"Revoked {id}. It gave {count:,} mark{'s' * (count != 1)}.")
    if count:
        say(
            "Deleted them. Retrain, and lenses forget them."
            if delete_marks
            else "--delete-marks deletes them."
        )


@app.command()
def link(
    url: Annotated[
        str, typer.Option(envvar="LIKELENS_URL", help="The address at which you open the page.")
    ] = "http://127.0.0.1:8000",
) -> None:
    """Print a link that signs in to the web page as the admin. It works once, within 15 minutes."""
    from likelens.app.services.auth.sign_ins import admin_link

    with open_runtime() as runtime:
        print(admin_link(runtime, url))


@app.command()
def admin() -> None:
    """Print the admin key. A new one is created if it has been revoked."""
    from likelens.app.services.auth.keys import admin_key

    with open_runtime() as runtime:
        print(admin_key(runtime))
