"""The queue behind the review page, and the page's server."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit
from starlette.testclient import TestClient
from study_parts import said, truth, write_photo

from pf_lightning import Study
from pf_lightning.study import Review
from pf_lightning.study.guesses import expected_errors
from pf_lightning.study.server import application

HOME, TOKEN = "http://127.0.0.1:8000", {"authorization": "Bearer secret"}


def settled(review):
    while review.refresh():
        pass
    return review


@pytest.fixture
def client(study):
    return TestClient(application(Review(study), "secret", 8000), HOME, headers=TOKEN)


def test_the_least_sure_photo_comes_first_and_each_answer_improves_the_rest(study, tmp_path):
    unlisted = [study.add_photo("ann", write_photo(tmp_path / f"{n}.jpg", "spinach")) for n in range(3)]
    review = Review(study)
    best = {meal.id: study.suggest(meal)[0].probability for meal in study.meals()}
    assert [best[meal.id] for meal in review.upcoming(15)] == pytest.approx(sorted(best.values()), abs=1e-6)
    assert review.next() == review.upcoming(1)[0]
    assert review.progress().likely_wrong == pytest.approx(sum(1 - value for value in best.values()), abs=0.01)
    for meal in unlisted[:2]:
        review.answer(meal, ["spinach"], "typed")
    assert review.progress().outdated == 13
    assert settled(review).progress().outdated == 0
    assert [meal for meal, _ in review.groups()["spinach",]] == unlisted[2:]
    review.answer(study.meal(2), ["blueberries"])
    assert [meal.label for meal in review.similar(unlisted[2], 3)] == ["spinach", "spinach", "blueberries"]


def test_the_grid_shows_no_suggestion_from_before_the_latest_answer(study):
    review = Review(study)
    assert len(review.groups()["peas",]) == 4
    study.answer_all([1, 4, 7], "tofu", "typed")
    groups, chosen = review.grid(("peas",), 24)
    assert all(set(study.suggest(meal).meal) == set(chosen) for meal, _ in groups[chosen])
    assert groups[tuple(sorted(study.suggest(10).meal))][0] == (
        study.meal(10),
        pytest.approx(study.suggest(10)[0].score),
    )


def test_skipped_photos_come_last_and_doubted_ones_first(study):
    review = Review(study)
    first, *middle, last = review.upcoming(12)
    review.skip(first.id)
    review.doubt([last.id])
    assert review.upcoming(12) == [last, *middle, first]
    assert last not in [meal for group in review.groups().values() for meal, _ in group]
    for _ in range(12):
        review.answer(meal := review.next(), [truth(meal.path)])
    assert (meal, review.next(), review.progress().likely_wrong) == (first, None, 0)


@pytest.mark.parametrize("overconfidence", [-1, 0, 1.5])
def test_the_estimate_of_errors_learns_how_far_off_the_probabilities_are(overconfidence):
    rng = np.random.default_rng(0)
    odds = np.sort(rng.normal(2, 2, 5000))
    right = rng.random(5000) < expit(odds - overconfidence)
    verdicts = np.stack([expit(odds[:1000]), right[:1000]], 1)
    assert expected_errors(expit(odds[1000:]), verdicts) == pytest.approx((~right[1000:]).sum(), rel=0.25)


def test_a_classifier_without_probabilities_gives_no_estimate(study, tmp_path):
    with Study(study.path, ["nearest"], encoder=study.embedder.encoder) as nearest:
        review = Review(nearest)
        review.answer(review.next(), ["peas"])
        assert review.suggestions(review.next()).meal == ("peas",)
        assert review.progress().likely_wrong is None


@pytest.mark.parametrize(
    ("text", "first"),
    [("blue", "blueberries"), ("POIS", "peas"), ("0450", "tofu"), ("betroot", "beetroot"), ("pho", "Phở")],
)
def test_typing_finds_a_food_by_name_synonym_or_code(study, client, text, first):
    study.answer(1, "Phở")
    assert client.post("/api/search", json={"text": text}).json()["foods"][0]["name"] == first


def test_every_route_needs_the_token_the_host_and_the_origin(study, client):
    meal = client.get("/api/next").json()["meal"]
    body = {"meal": meal, "foods": ["peas"], "origin": "typed"}
    refusals = [
        ({"authorization": ""}, 401),
        ({"authorization": "Bearer secreT"}, 401),
        ({"host": "rebound.example:8000"}, 403),
        ({"origin": "http://site.example"}, 403),
        ({"origin": "http://127.0.0.1:8001"}, 403),
        ({"origin": "null"}, 403),
    ]
    for headers, status in refusals:
        replies = [client.get(f"/api/{path}", headers=headers) for path in ("next", "foods", "photos/1/large")]
        replies += [
            client.post("/api/answer", json=body, headers=headers),
            client.options("/api/answer", headers=headers),
        ]
        assert {reply.status_code for reply in replies} == {status}
        assert not any("access-control-allow-origin" in reply.headers for reply in replies)
    assert said(study) == {}
    assert client.post("/api/answer", json=body, headers={"origin": HOME}).status_code == 200
    assert client.post("/api/answer", json=body).status_code == 409


def test_it_serves_no_file_but_the_page_and_the_studys_photos(study, client):
    page = client.get("/", headers={"authorization": ""})
    assert "default-src 'none'" in page.headers["content-security-policy"] and "secret" not in page.text
    for path in (
        "/study.db",
        "/%2e%2e/server.py",
        "/..%2fserver.py",
        f"/{study.path}",
        "/docs",
        "/api/photos/99/large",
    ):
        assert 400 <= client.get(path).status_code < 500
    photo = client.get("/api/photos/1/large")
    assert photo.headers["cache-control"] == "no-store" and not Image.open(io.BytesIO(photo.content)).getexif()
    study.meal(1).path.write_bytes(study.meal(2).path.read_bytes())
    assert "has changed" in client.get("/api/photos/1/large").json()["error"]


def test_an_answer_that_cannot_be_written_is_not_reported_as_saved(study, client):
    body = {"meal": client.get("/api/next").json()["meal"], "foods": ["peas"], "origin": "typed"}
    study.database.run("PRAGMA query_only = ON")
    reply = client.post("/api/answer", json=body)
    assert reply.status_code == 503 and "step" not in reply.json() and said(study) == {}
    study.database.run("PRAGMA query_only = OFF")
    assert client.post("/api/answer", json=body).json()["progress"]["unreviewed"] == 11
