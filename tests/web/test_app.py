import socket
import time

import httpx
import pytest

from tests.review.shop import ANSWERS, SPEC, draft, stock
from tests.support.workspace import Workspace
from tests.web.serving import serving
from touchstone_lang.web.training import preview

PAGES = ("/", "/runs", "/cases", "/judges", "/training", "/review")
ROOM = "/api/room?seat=12345678"
HOSTILE = "<script>alert(1)</script> Lima. sk-ant-api03-" + "a1B2" * 12
TERSE = ["Lima, été 100%.", f"Nairobi {HOSTILE}", "Accra.", "Hello."]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("shop"))
    taught = HOSTILE.partition(" sk-")[0]  # an answer with a secret is no training example
    answers = [taught, *[f"{HOSTILE} Nairobi Accra hello."] * 3]
    stock(workspace, SPEC.replace("< 30", "< 300"), ANSWERS | {"terse": answers})
    workspace.run()
    with serving(workspace, "serve") as served:
        yield served


def settled(client, path):
    while "data-waiting" in (response := client.get(path)).text:
        time.sleep(0.05)
    return response


@pytest.mark.parametrize("path", PAGES)
def test_every_page_is_served_with_nothing_from_elsewhere(shop, path):
    response = settled(shop.client, path)
    assert response.status_code == 200 and "default-src 'none'" in response.headers["content-security-policy"]
    assert not any(text in response.text for text in ("http://", "https://", "<script>alert", "a1B2a1B2"))


def test_cases_are_filtered_searched_and_paged_and_follow_a_correction(workspace):
    stock(workspace, SPEC.replace('"Say hello."', '"Say hello."\ntags = ["kurz"]'), ANSWERS | {"terse": TERSE})
    with serving(workspace, "review") as served:

        def listed(**query):
            rows = served.client.get("/api/cases/page", params=query).raise_for_status().json()["rows"]
            return [row[3].split()[-1] for row in rows]

        assert served.client.get("/api/cases/facets").json()["tags"] == ["kurz"]
        assert listed(offset=1, limit=2) == ["Kenya?", "Ghana?"] and listed(tag="kurz") == ["hello."]
        assert listed(view="failed", candidate=1) == ["Kenya?"] and listed(view="errors") == listed(suite="x") == []
        assert listed(words="ÉTÉ 100%") == ["Peru?"] and listed(words="%") == ["Peru?"] and listed(words="passed") == []
        assert listed(words="LİMA") == listed(words="lima") != []
        assert listed(words="a1B2a1B2") == [], "a search cannot find what a page would not show"
        place = {"id": "geography/greeting", "view": "disagree"}
        assert served.client.get("/api/cases/place", params=place).json() == 3
        assert served.client.get("/api/cases/place", params=place | {"view": "errors"}).json() is None
        assert served.client.get("/api/cases/page?limit=100000").status_code == 422
        for turn, words in enumerate(("start", "always, it must mention Nairobi", "yes", "undo")):
            served.client.post(ROOM, json={"turn": turn, "words": words})
            assert len(listed(words="mentions “nairobi”")) == 4 * (words == "yes")
            assert len(listed(view="failed", candidate=1)) == (4 if words == "yes" else 1)


def test_a_search_follows_each_kind_of_change(workspace):
    stock(workspace)
    with serving(workspace, "review") as served:

        def found(*wanted):
            served.client.get(ROOM)
            pages = (served.client.get("/api/cases/page", params={"words": words}).json() for words in wanted)
            return [page["counts"]["all"] for page in pages]

        assert found("concise", "terse enough", "of course", "kurz") == [3, 0, 1, 0]
        workspace.write(changed := SPEC.replace('< 30 as "concise"', '< 31 as "terse enough"'))
        assert found("concise", "terse enough", "of course", "kurz") == [0, 3, 1, 0]
        workspace.write(changed.replace('"Say hello."', '"Say hello."\ntags = ["kurz"]'))
        assert found("concise", "terse enough", "of course", "kurz") == [0, 3, 1, 1]
        workspace.write(changed.replace('model chatty { answers = load("chatty.jsonl") }', ""))
        assert found("concise", "terse enough", "of course", "kurz") == [0, 3, 0, 0]
        workspace.write(SPEC)
        assert found("concise", "terse enough", "of course", "kurz") == [3, 0, 1, 0]


def test_a_newcomer_is_not_given_the_name_of_an_earlier_reviewer(workspace):
    bench = stock(workspace)
    bench.apply(draft(bench, "it must not say sorry", "chatty", "Kenya"), "Reviewer 1")
    with serving(workspace, "review") as served:
        assert served.client.get(ROOM).json()["name"] == "Reviewer 2"


def test_the_pages_show_the_run(shop):
    assert "terse" in shop.client.get("/").text and shop.client.get("/runs").text.count('href="/?run=') == 2
    assert "&lt;script&gt;" in settled(shop.client, "/training").text
    rows = shop.client.get("/api/cases/page").json()["rows"]
    assert len(shop.client.get("/api/cases/case", params={"id": rows[0][0]}).json()["columns"]) == 2
    assert shop.client.get("/api/cases/page?words=OF+course").json()["rows"] == rows[:1]
    missing = shop.client.get("/?run=gone")
    assert missing.status_code == 404 and "no run `gone`" in missing.text


@pytest.mark.parametrize("path", [*PAGES, "/api/pulse", "/api/cases/page", ROOM, "/static/room.js", "/?token=wrong"])
def test_nothing_is_served_without_the_token(shop, path):
    assert httpx.get(shop.origin + path, trust_env=False).status_code == 401


def test_another_host_or_origin_is_refused_even_with_the_token(shop):
    port = shop.origin.rpartition(":")[2]
    for host in ("evil.example", f"127.0.0.1.evil.example:{port}", f"evil.example@127.0.0.1:{port}"):
        assert shop.client.get("/", headers={"host": host}).status_code == 403
    assert shop.client.get("/", headers={"host": f"localhost:{port}"}).status_code == 200
    for origin in ("https://evil.example", "null", "http://127.0.0.1:1"):
        assert shop.client.post(ROOM, json={"turn": 0}, headers={"origin": origin}).status_code == 403


def test_the_cookie_alone_cannot_change_anything(shop):
    with httpx.Client(trust_env=False) as browser:
        assert "HttpOnly" in browser.get(shop.url).headers["set-cookie"]
        assert browser.get(f"{shop.origin}/runs").status_code == 200
        assert browser.post(shop.origin + ROOM, json={"turn": 0}).status_code == 403
        assert browser.post(shop.origin + ROOM, json={"turn": 0}, headers={"origin": shop.origin}).status_code == 200


def test_bad_requests_are_refused(shop):
    assert shop.client.post(ROOM, content=iter([b"{}"])).status_code == 413
    assert shop.client.post(ROOM, json={"turn": 0, "words": "x" * 5000}).status_code == 422
    assert shop.client.post(ROOM, json={"turn": 0, "commands": [{"verb": "verdict"}]}).status_code == 422
    assert shop.client.get("/static/..%2fapp.py").status_code == 404


def test_the_training_page_counts_what_train_writes(workspace):
    bench = stock(workspace)
    graded = bench.snapshot.graded
    counts = workspace.touchstone("train", "-o", "data", "--json").json["counts"]
    shown = preview(graded.run, graded.decision, workspace.spec)
    expected = [counts[name] for name in ("examples", "pairs", "rl_tasks", "held_out_cases", "cases")]
    assert list(shown[1:6]) == expected and all(expected[:3])


def test_an_answer_to_an_earlier_turn_is_dropped(shop):
    room = "/api/room?seat=doubleclick"
    shop.client.post(room, json={"turn": 0, "words": "start"})
    states = [shop.client.post(room, json={"turn": 1, "words": "yes"}).json() for _ in range(2)]
    assert [each["room"]["trust"]["overall"]["reviewed"] for each in states] == [1, 1]


def test_a_busy_port_and_a_missing_run_are_explained(workspace):
    workspace.write(SPEC)
    result = workspace.touchstone("review", "--no-open")
    assert result.code == 2 and "no run of spec.tstone to review" in result.err
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = workspace.touchstone("serve", "--port", busy.getsockname()[1])
    assert result.code == 2 and "address already in use" in result.err


def test_a_wrong_address_gives_a_page_with_the_way_back(shop):
    response = shop.client.get("/run")
    assert response.status_code == 404 and "There is no such page" in response.text and 'href="/runs"' in response.text
