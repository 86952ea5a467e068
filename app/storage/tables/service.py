"""The tables of the service itself: its identity, jobs and API keys."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Table, Text

from likelens.app.storage.tables.columns import Json, owner, required, schema

installation = Table("installation", schema, Column("id", Text, primary_key=True))  # one random row
jobs = Table(
    "jobs",
    schema,
    Column("id", Text, primary_key=True),
    owner("collection_id", "collections.id"),
    required("kind", Text),
    required("parameters", Json),
    Column("state", Text, nullable=False, index=True),
    required("progress", Double),
    Column("result", Json),
    required("attempts", Integer),  # also tells the worker that holds the lease from those before it
    required("leased_until", Double),
    required("created", Double),
)
keys = Table(  # API keys
    "keys",
    schema,
    Column("id", Text, primary_key=True),
    Column("sha256", Text, nullable=False, unique=True),
    required("name", Text),
    required("role", Text),
    Column("collections", Json),  # names; null for all
    Column("former_collections", Json, nullable=False, server_default="{}"),  # see queries/auth/api_keys.py
    Column("originals", Boolean, nullable=False, server_default=sa.false()),
    Column(
        "stored_bytes", BigInteger
    ),  # at least what its marks and kept searches take; null if not measured
    required("created", Double),
    Column("revoked", Double),
    Column("prefix", Text),  # the secret's first characters, by which its holder can find it
    Column("teaches", Boolean, nullable=False, server_default=sa.true()),
    Column("origins", Json),  # this and the rest: null unless it is a public key
    Column("fields", Json),
    Column("filter", Json),
    Column("lenses", Json),
    Column("rate_limit", Integer),
    Column("visitor_rate_limit", Integer),
    Column("signing_secret", Text),  # for its thumbnails' URLs. Anyone can compute a public key's `sha256`
)
sign_ins = Table(  # the tokens of sign-in links and of the web page's cookies
    "sign_ins",
    schema,
    Column("sha256", Text, primary_key=True),
    required("purpose", Text),
    Column("key_id", Text, nullable=False, index=True),
    required("expires", Double),
)
