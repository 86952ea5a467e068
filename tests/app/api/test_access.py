"""Every route with every kind of key. A new route fails here until `NEEDS` or `OPEN` says who may call it."""

import hashlib
import re
import stat

import psutil
import pytest
import sqlalchemy as sa
from fastapi.routing import iter_route_contexts

from likelens.app.storage.tables import schema
from tests.support.pictures import jpeg
from tests.support.service import C, Server, bearer, ids, ok, refused
from tests.support.wire import Wire

ROLES = ["public", "search", "write", "admin"]
OPEN = {"health", "readiness", "openapi", "get_page", "get_docs", "get_file", "get_signed_thumbnail"}
NEEDS = {
    "public": "search search_batch search_by_upload give_feedback",
    "search": """sign_in sign_out get_own_key get_metrics list_collections get_collection list_images get_image
        get_thumbnail get_preview get_original delete_search list_duplicates list_dismissals
        get_search
        list_vectors get_search_picture list_marks export_marks delete_marks list_lenses get_images get_facets
        list_groups get_map list_area list_area_ids export_images export_neighbours download_export
        list_searches list_tags get_tag sample_tag review_tags get_image_tags classify
        save_marks""",
    "write": """upload_image upload_images put_vectors put_vectors_as_npy edit_image delete_image delete_images
        dismiss_duplicates settle_duplicates undo_dismissal edit_images put_tag rename_tag delete_tag""",
    "admin": """create_collection delete_collection retrain retrain_from_pairs roll_back delete_lens
        import_folder change_features change_details list_jobs get_job
        list_keys create_key change_key revoke_key delete_key list_import_roots""",
}
SERVICE_WIDE = {"get_metrics", "list_keys", "create_key", "change_key", "revoke_key", "delete_key"}


def guarded_routes(service):
    """Yield each guarded route's name, method and a path in the collection `c`, which does not exist."""
    for route in iter_route_contexts(service.http.app.routes):
        path = re.sub(r"{\w+}", "x", route.path_format.replace("{name}", "c"))
        if route.name not in OPEN:
            yield from ((route.name, method, path) for method in route.methods)


def new_key(service, role, *collections):
    return ok(
        service.http.post(
            "/v1/admin/keys",
            json={"role": role, "collections": collections or None, "originals": role != "public"},
        ),
        201,
    )


def test_every_route_is_listed_with_its_role(sqlite_service):
    names = {route.name for route in iter_route_contexts(sqlite_service.http.app.routes)}
    assert names == OPEN | set(" ".join(NEEDS.values()).split())


def test_no_route_answers_without_a_valid_key(service):
    revoked = new_key(service, "admin")
    ok(service.http.get("/v1/me", headers=bearer(revoked["key"])))
    ok(service.http.delete(f"/v1/admin/keys/{revoked['id']}"), 204)
    good = new_key(service, "admin")["key"]
    del service.http.headers["Authorization"]
    hashed = hashlib.sha256(good.encode()).hexdigest()
    wrong = [{}, *map(bearer, ["", revoked["key"], good[:-1], hashed]), {"Authorization": f"Basic {good}"}]
    for _, method, path in guarded_routes(service):
        for headers in wrong:
            response = service.http.request(method, path, headers=headers, params={"key": good})
            refused(response, 401)
            assert "lk_" not in response.text


@pytest.mark.parametrize("role", ROLES)
def test_a_role_reaches_its_routes_and_no_others(sqlite_service, role):
    headers = bearer(new_key(sqlite_service, role, *["c"] * (role == "public"))["key"])
    allowed = " ".join(NEEDS[each] for each in ROLES[: ROLES.index(role) + 1]).split()
    for name, method, path in guarded_routes(sqlite_service):
        status = sqlite_service.http.request(method, path, headers=headers).status_code
        assert status in ((200, 204, 404, 422) if name in allowed else (403,)), name


def test_the_admin_of_another_collection_is_refused(sqlite_service):
    headers = bearer(new_key(sqlite_service, "admin", "other", "C", "c2")["key"])
    for name, method, path in guarded_routes(sqlite_service):
        status = sqlite_service.http.request(method, path, headers=headers).status_code
        assert (status == 403) == ("/collections/c" in path or name in SERVICE_WIDE), name
    refused(sqlite_service.http.post("/v1/collections", json={"name": "c"}, headers=headers), 403)


def test_nothing_of_one_collection_is_reached_through_another(service):
    service.create()
    for seed, id in enumerate(["secret", "secret-2", "secret-3", "shared"]):
        ok(service.upload(jpeg(seed), id, {"note": "secret"}), 201)
    page = ok(service.http.post(f"{C}/search/upload", files={"file": jpeg(0)}, data={"options": '{"k": 1}'}))
    service.feedback(page, relevant=["secret-2"])
    search, job = page["search_id"], ok(service.http.post("/v1/admin/collections/c/retrain"), 202)["job_id"]
    ok(service.http.post("/v1/collections", json={"name": "other"}), 201)
    admin = service.http.headers["Authorization"]
    service.http.headers.update(bearer(new_key(service, "admin", "other")["key"]))
    http, other = service.http, "/v1/collections/other"
    for id in ("shared", "own"):  # the same id as in `c`, and the bytes of another of its images
        ok(http.post(f"{other}/images", files={"file": jpeg(0)}, data={"id": id}), 201)
    own = ok(http.post(f"{other}/search", json={"like": ["own"]}))

    for path in (
        "secret",
        "secret/thumbnail",
        "secret/preview",
        "secret/original",
        "..%2F..%2Fc%2Fimages%2Fsecret",
    ):
        refused(http.get(f"{other}/images/{path}"), 404)
    for path in (f"{other}/searches/{search}", f"{other}/searches/{search}/picture", f"/v1/jobs/{job}"):
        refused(http.get(path), 404)
    for path, body in [
        ("search", {"like": ["secret"]}),
        ("search", {"like": ["own"], "unlike": ["secret"]}),
        ("search", {"cursor": page["next_cursor"]}),
        ("feedback", {"search_id": search}),
        ("feedback", {"search_id": own["search_id"], "relevant": ["secret"]}),
        ("duplicates/dismiss", {"ids": ["own", "secret"]}),
    ]:
        refused(http.post(f"{other}/{path}", json=body), 404)
    refused(http.patch(f"{other}/images/secret", json={"metadata": {"note": None}}), 404)
    pairs = {"file": b"first,second,similar\nown,secret,1\n"}
    refused(http.post("/v1/admin/collections/other/retrain/pairs", files=pairs), 422, "no images")
    assert ids(own) == ["shared"]
    assert http.get(f"{other}/images/shared/original").content == jpeg(0)
    assert [each["name"] for each in ok(http.get("/v1/collections"))["items"]] == ["other"]
    assert ok(http.get("/v1/jobs"))["items"] == ok(http.get(f"{other}/marks"))["items"] == []
    for path in ("images", "duplicates", "marks.csv", "lenses"):
        assert "secret" not in http.get(f"{other}/{path}").text
    assert ok(http.delete(f"{other}/marks", params={"search_id": search})) == {"deleted": 0}
    assert ok(http.post(f"{other}/images/delete", json={"ids": ["secret", "shared"]}))["deleted"] == 1
    ok(http.delete(other), 204)

    service.http.headers["Authorization"] = admin
    assert service.count() == 4
    assert http.get(f"{C}/images/secret/original").content == jpeg(0)
    assert ok(http.get(f"{C}/searches/{search}"))["relevant"] == ["secret-2"]


def test_ids_and_file_names_never_become_paths(sqlite_service, tmp_path):
    sqlite_service.create()
    for name in ("../../escaped", str(tmp_path / "escaped"), "..\\escaped"):
        ok(sqlite_service.http.post(f"{C}/images", files={"file": (name, jpeg(1))}, data={"id": name}), 201)
    assert not list(tmp_path.rglob("*escaped*"))
    assert not (tmp_path.parent / "escaped").exists()
    for name in ("..", "a/b", "~c"):
        refused(sqlite_service.http.post("/v1/collections", json={"name": name}), 422, "name")


def test_only_the_hash_of_a_key_is_stored_or_listed(service):
    key = new_key(service, "write")["key"]
    with service.runtime.database.read() as connection:
        stored = repr([connection.execute(sa.select(table)).all() for table in schema.tables.values()])
    assert hashlib.sha256(key.encode()).hexdigest() in stored
    assert key[3:] not in stored + service.http.get("/v1/admin/keys").text


def test_a_first_start_is_closed_to_everyone_but_its_owner(tmp_path, sqlite_service):
    data = tmp_path / "first"
    with Server(tmp_path / "log", data_dir=data, admin_key=None, log_level="debug") as server:
        key = (data / "admin.key").read_text().strip()
        assert [stat.S_IMODE(path.stat().st_mode) for path in (data, data / "admin.key")] == [0o700, 0o600]
        assert ok(server.http.get("/v1/me", headers=bearer(key)))["role"] == "admin"
        refused(server.http.get("/v1/me"), 401)
        listening = psutil.Process(server.process.pid).net_connections()
        assert {each.laddr.ip for each in listening if each.status == "LISTEN"} == {"127.0.0.1"}

        # These announce a body and never send it, so an answer shows that none was waited for.
        weak = ok(
            server.http.post("/v1/admin/keys", json={"collections": ["other"]}, headers=bearer(key)), 201
        )
        for name, method, path in guarded_routes(sqlite_service):
            with Wire(server).request(method, path, length=1_000_000, key="wrong") as wire:
                assert wire.status() == 401, name
        with Wire(server).request("POST", f"{C}/images", length=1_000_000, key=weak["key"]) as wire:
            assert wire.status() == 403
    assert key[3:] not in server.log.read_text()
    assert weak["key"][3:] not in server.log.read_text()
    assert not any(key[3:].encode() in path.read_bytes() for path in data.glob("likelens.db*"))
