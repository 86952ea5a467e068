"""What a public key sees and does. `test_access.py` walks every route with one."""

import json
from urllib.parse import urlsplit

import pytest

from likelens.app.services.backup.exporting import export
from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.services.results import searching
from likelens.app.services.search import store
from likelens.app.storage.queries.feedback.marks import marks_by_search
from tests.support.pictures import jpeg
from tests.support.service import C, Calls, Service, bearer, ids, ok, refused

SHOP = "https://shop.example"
ALLOW = "access-control-allow-origin"
PUBLISHED = {f"p{at}" for at in range(0, 40, 2)}


def metadata(id):
    at = int(id[1:])
    parts = [{"eu": 38 + at % 3, "stock": "SECRET"}, "SECRET"]
    name = "boot" if id in PUBLISHED else "bootleg"
    return {"published": id in PUBLISHED, "name": name, "cost": "SECRET boo", "size": parts, "pair": at // 4}


class Visitor(Calls):
    """A page of the shop, with a new public key."""

    def __init__(self, service, **options):
        body = {"role": "public", "origins": ["HTTPS://Shop.example:443/"], "filter": {"published": True}}
        body |= {"fields": ["name", "size.eu", "pair"], **options}
        self.key = ok(service.http.post("/v1/admin/keys", json=body), 201)
        self.service, self.http = service, self

    def post(self, path, headers=None, **request):
        sent = bearer(self.key["key"]) | {"Origin": SHOP} | (headers or {})
        return self.service.http.post(path, headers=sent, **request)

    def tries(self, path="search", **body):
        return self.post(f"{C}/{path}", json=body)


def stocked(service):
    service.create("vectors", dimensions=3)
    service.put({f"p{at}": [1, at / 40, at % 5 / 50] for at in range(40)}, metadata)
    return service


@pytest.fixture
def shop(sqlite_service):
    return stocked(sqlite_service)


def edit(service, id, **fields):
    ok(service.http.patch(f"{C}/images/{id}", json={"metadata": fields}))


def test_no_call_lifts_the_filter_or_shows_a_hidden_field(shop):
    visitor = Visitor(shop)
    first = visitor.search(like=["p0"], k=3, suggest=30, explain=True)
    pages = [first, visitor.search(cursor=first["next_cursor"], filter={}, k=50)]
    pages.append(visitor.search(vector=[1, 0, 0], k=50, filter={"$or": [{}, {"$id": "p1"}]}))
    pages.append(visitor.search(keywords="boot", like=["p0"], group_by="pair"))
    pages.append(visitor.feedback(first, relevant=["p2"], filter={}, k=50))
    shop.feedback(first, relevant=["p1"])
    pages.append(visitor.feedback(first))
    for page in pages:
        assert page["results"]
        assert {each["id"] for each in page["results"] + page.get("suggestions", [])} <= PUBLISHED
        assert not any(word in json.dumps(page) for word in ("SECRET", "published", '"p1"', "source", "_url"))
    assert set(ids(first) + ids(pages[1])) == PUBLISHED - {"p0"}
    [found] = visitor.search(like=["p0"], filter={"$id": "p2", "size.eu": 40})["results"]
    assert found["metadata"] == {"name": "boot", "size": [{"eu": 40}], "pair": 0}


def test_what_is_hidden_is_refused_like_what_is_not_there(shop):
    visitor = Visitor(shop)
    page = visitor.search(like=["p0"], k=2)
    own = {"search_id": page["search_id"]}
    for path, body in [
        ("search", lambda id: {"like": [id]}),
        ("search", lambda id: {"like": [id], "crop": [0, 0, 1, 1]}),
        ("search", lambda id: {"like": ["p0"], "unlike": [id]}),
        *(
            ("feedback", lambda id, how=how: own | {how: [id]})
            for how in ("relevant", "irrelevant", "unmark")
        ),
    ]:
        hidden, unknown = visitor.tries(path, **body("p1")), visitor.tries(path, **body("q1"))
        refused(hidden, 404)
        assert hidden.text.replace("p1", "q1") == unknown.text
    for field in ("cost", "nothing", "published", "size", "size.stock", "namely", "camera", "$added", "$tag"):
        for option in ({"filter": {"$or": [{field: "2020-01"}]}}, {"group_by": field}):
            refused(visitor.tries(like=["p0"], **option), 403, "`fields`")
            refused(visitor.tries(cursor=page["next_cursor"], **option), 403, "`fields`")
            refused(visitor.tries("feedback", **own, **option), 403, "`fields`")
    refused(visitor.tries(like=["p0"], lens="margin"), 403, "`lenses`")
    refused(visitor.tries(like=["p0"], measure="l1"), 403)
    assert "default" not in Visitor(shop, lenses=["later"]).tries(like=["p0"]).text
    assert ids(Visitor(shop, fields=["$added"]).search(like=["p0"], filter={"$added": {"gte": "2020-01"}}))


def test_a_mistaken_name_neither_lifts_the_filter_nor_tells_of_hidden_images(shop):
    refused(Visitor(shop, filter={"id": {"not_in": ["p1"]}}).tries(like=["p0"]), 409, "a field")
    edit(shop, "p1", file={"secret": 1})
    visitor = Visitor(shop, fields=["file"])
    for field in ("file.secret", "file.nothing"):
        refused(visitor.tries(like=["p0"], filter={field: 1}), 422, "No image")


def test_keywords_find_only_what_is_visible_and_follow_changes(service):
    visitor = Visitor(stocked(service))

    def found(words):
        return {each["id"]: each.get("matched") for each in visitor.search(keywords=words, k=50)["results"]}

    assert found("SECRET") == found("bootleg") == found("p5") == {}
    # The hidden field's whole word would keep a mere beginning from matching, and so give itself away.
    assert found("boo") == {id: {"name": "boot"} for id in PUBLISHED}
    edit(service, "p1", published=True)
    edit(service, "p2", name="clog")
    edit(service, "p4", published=False)
    ok(service.http.delete(f"{C}/images/p6"), 204)
    assert (set(found("bootleg")), set(found("clog"))) == ({"p1"}, {"p2"})
    assert set(found("boot")) == PUBLISHED - {"p2", "p4", "p6"}


def test_it_continues_only_its_own_searches(shop):
    visitor = Visitor(shop)
    for other in (shop, Visitor(shop)):
        page = other.search(like=["p0"], k=1)
        refused(visitor.tries("feedback", search_id=page["search_id"]), 404, "has no search")
        refused(visitor.tries(cursor=page["next_cursor"]), 404, "has no search")


def test_only_its_origins_get_cors_headers(shop, monkeypatch):
    def preflight(path=f"{C}/search", origin=SHOP, method="POST"):
        return shop.http.options(path, headers={"Origin": origin, "Access-Control-Request-Method": method})

    assert ALLOW not in preflight().headers
    visitor = Visitor(shop)
    Visitor(shop, origins=["https://second.example"])
    assert (preflight().status_code, preflight().headers[ALLOW]) == (204, SHOP)
    for refusal in (
        preflight(origin=f"{SHOP}.evil.example"),
        preflight(f"{C}/images/delete"),
        preflight("/v1/collections/other/search"),
        preflight(method="DELETE"),
        visitor.post(f"{C}/search", {"Origin": "https://second.example"}, json={"like": ["p0"]}),
    ):
        refused(refusal, 403)
        assert ALLOW not in refusal.headers
    assert ALLOW not in shop.http.post(f"{C}/search", json={"like": ["p0"]}, headers={"Origin": SHOP}).headers
    answers = [visitor.tries(like=["p0"]), visitor.tries(like=["p1"]), visitor.tries(k=0)]
    answers.append(visitor.post(f"{C}/search", bearer("wrong")))
    answers.append(visitor.post(f"{C}/search/upload", {"Content-Length": "40000000"}))
    monkeypatch.setattr(searching, "check_options", lambda _: 1 / 0)
    answers.append(visitor.tries(like=["p0"]))
    assert {each.status_code: each.headers[ALLOW] for each in answers} == dict.fromkeys(
        (200, 404, 422, 401, 413, 500), SHOP
    )
    ok(shop.http.delete(f"/v1/admin/keys/{visitor.key['id']}"), 204)
    assert ALLOW not in preflight().headers


def test_rate_limits_hold_for_each_address_and_for_all_across_restarts(service):
    visitor = Visitor(stocked(service), visitor_rate_limit=2, rate_limit=3)

    def statuses(address, count):
        service.restart()
        service.http._transport.client = (address, 1)
        return [visitor.tries(like=["p0"]).status_code for _ in range(count)]

    assert statuses("2001:db8::1", 1) + statuses("2001:db8::2", 3) == [200, 200, 429, 429]
    assert statuses("192.0.2.1", 2) == [200, 429]
    headers = visitor.tries(like=["p0"]).headers
    assert (0 < int(headers["retry-after"]) <= 20, headers[ALLOW]) == (True, SHOP)


def test_its_marks_teach_only_while_an_admin_lets_them(service):
    visitor = Visitor(stocked(service))
    page = visitor.feedback(visitor.search(like=["p0"]), relevant=["p2"])
    tag = {"url": f"{C}/tags/boots", "json": {"search_id": page["search_id"]}}

    def teaching(teaches):
        ok(service.http.patch(f"/v1/admin/keys/{visitor.key['id']}", json={"teaches": teaches}))
        with service.runtime.database.read() as connection:
            return list(marks_by_search(connection, service.runtime.collection("c").lens_id))

    assert teaching(visitor.key["teaches"]) == []
    refused(service.http.put(**tag), 409, "public key")
    assert teaching(True) == [page["search_id"]]
    ok(service.http.put(**tag), 201)
    assert teaching(False) == []
    refused(visitor.tries("feedback", search_id=page["search_id"], relevant=["p4"]), 403)


def test_when_it_is_full_its_idle_searches_make_room(place, monkeypatch):
    shop = stocked(Service(**place, key_store_mib=0.01))
    visitor, marks = Visitor(shop), sorted(PUBLISHED)[1:11]

    def visit():
        return visitor.tries("feedback", search_id=visitor.search(like=["p0"])["search_id"], relevant=marks)

    assert [visit().status_code for _ in range(3)] == [200, 200, 413]
    monkeypatch.setattr(store, "_IN_USE_SECONDS", 0)
    assert [visit().status_code for _ in range(3)] == [200] * 3
    assert len(ok(shop.http.get(f"{C}/marks"))["items"]) == 20
    shop.stop()


def test_thumbnail_urls_need_no_key_and_die_with_their_grounds(sqlite_service, tmp_path):
    service, names = sqlite_service, ["a/b c?&%.jpg", "hidden", "deleted", "replaced"]
    service.create()
    for seed, id in enumerate(names):
        ok(service.upload(jpeg(seed), id, {"published": True}), 201)
    visitor = Visitor(service)

    def urls(headers=None):
        page = ok(visitor.post(f"{C}/search/upload", headers, files={"file": jpeg(9)}))
        return [{each["id"]: each["thumbnail_url"] for each in page["results"]}[id] for id in names]

    def fetch(url, at=service, **headers):
        return at.http.get(url, headers={"Authorization": "", **headers})

    named = {"files": {"file": ("supplier-acme.jpg", jpeg(7))}, "data": {"metadata": '{"published": true}'}}
    ok(service.http.post(f"{C}/images", **named), 201)
    assert not ids(visitor.search(keywords="acme"))
    assert ids(Visitor(service, fields=["file_name"]).search(keywords="acme"))

    kept, *others = signed = urls()
    service.restart()
    assert urls() == signed
    proxied = urls({"X-Forwarded-Prefix": "/pics/", "X-Forwarded-Proto": "https", "Host": "shop.example"})
    assert proxied[0] == kept.replace("http://testserver", f"{SHOP}/pics")
    picture = fetch(kept)
    assert (picture.content[:2], picture.headers["cache-control"]) == (b"\xff\xd8", "public, max-age=3600")
    assert fetch(kept, **{"If-None-Match": picture.headers["etag"]}).status_code == 304
    refused(fetch(f"{urlsplit(kept).path}?id=hidden"), 404)
    refused(fetch(kept.replace(visitor.key["id"], Visitor(service).key["id"])), 404)

    restored = Service(data_dir=tmp_path / "copy")
    export(service.runtime, tmp_path / "all.tar")
    restore(restored.runtime, tmp_path / "all.tar", RestoreOptions(with_keys=True))
    assert ok(restored.http.get("/v1/admin/keys")) == ok(service.http.get("/v1/admin/keys"))
    assert fetch(kept, restored).content == picture.content
    restored.stop()

    assert {fetch(url).status_code for url in others} == {200}
    edit(service, "hidden", published=False)
    ok(service.http.delete(f"{C}/images/deleted"), 204)
    ok(service.upload(jpeg(8), "replaced", {"published": True}))
    assert [fetch(url).status_code for url in signed] == [200, 404, 404, 404]
    ok(service.http.delete(f"/v1/admin/keys/{visitor.key['id']}"), 204)
    refused(fetch(kept), 404)


def test_a_key_is_never_wider_than_it_was_meant(shop):
    for body, word in [
        ({"role": "search", "fields": ["name"]}, "`fields`"),
        ({"role": "public", "originals": True}, "`originals`"),
        ({"role": "public", "origins": [f"{SHOP}/boots"]}, "no path"),
        ({"role": "public", "filter": {"a": {"equals": 1}}}, "'equals'"),
    ]:
        refused(shop.http.post("/v1/admin/keys", json=body), 422, word)
    bare = ok(shop.http.post("/v1/admin/keys", json={"role": "public"}), 201)
    assert (bare["collections"], bare["fields"], bare["origins"], bare["originals"]) == (["c"], [], [], False)


def test_grouping_leaves_out_the_group_of_the_stored_image(shop):
    first = shop.search(like=["p5"], group_by="pair", k=4)
    pages = first, shop.search(cursor=first["next_cursor"], k=50)
    assert sorted(each["metadata"]["pair"] for page in pages for each in page["results"]) == [
        0,
        *range(2, 10),
    ]
    assert 1 not in {each["metadata"]["pair"] for each in shop.feedback(first, relevant=["p9"])["results"]}
