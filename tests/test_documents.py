"""Documents as people keep them, from the files to topics, neighbours and a served model."""

import hashlib
import json
import re
import tarfile

import mlflow
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from projects import Project
from samples import REPOSITORY, SUBJECTS, posts, prepared, save_posts
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer

from dbn.data.encoding.vocabulary import Vocabulary
from dbn.data.readers.source import read_inputs
from dbn.errors import DBNError
from dbn.learners.references.tfidf import TfidfLinear
from dbn.settings import DataSettings, Trials
from dbn.tasks.base import problem_of
from dbn.tracking.serving import save_model

POSTS = posts()


def content(dataset):
    rows = zip(dataset.rows.toarray().tolist(), dataset.targets[:, 0].tolist(), strict=True)
    return dataset.info.encoder.vocabulary.words, sorted(rows)


def test_a_folder_a_table_json_lines_and_counts_give_the_same_rows(tmp_path):
    POSTS.to_csv(tmp_path / "a.csv", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    POSTS.to_parquet(tmp_path / "a.parquet")
    POSTS.to_json(tmp_path / "a.jsonl.gz", orient="records", lines=True)
    expected = content(folder := prepared(save_posts(tmp_path / "posts")))
    assert "the" not in expected[0] and "comet" in expected[0]
    for name in ("a.csv", "a.parquet", "a.jsonl.gz"):
        assert (
            content(table := prepared(tmp_path / name, text="body", target="subject")) == expected
        )
        assert len(read_inputs(tmp_path / "posts/food/0.txt", table.info.encoder).labels) == 1
    (tmp_path / "vocabulary.txt").write_text("\r\n".join(expected[0]), encoding="utf-8-sig")
    for first in (0, 1):
        path = tmp_path / "a.libsvm"
        dump_svmlight_file(folder.rows, folder.targets[:, 0], str(path), zero_based=not first)
        assert content(counted := prepared(path)) == expected
        assert (read_inputs(path, counted.info.encoder).features != folder.rows).nnz == 0


def test_the_vocabulary_comes_from_training_documents_alone(tmp_path):
    save_posts(tmp_path / "train")
    save_posts(tmp_path / "test", posts(30, seed=1).assign(body=lambda x: x.body + " zebra"))
    (tmp_path / "train/space/empty.txt").touch()
    info = prepared(tmp_path, stop_words=["Comet"], vocabulary=12).info
    words = info.encoder.vocabulary.words
    assert len(words) == 12 and "the" in words and not {"zebra", "comet"} & set(words)
    assert any("empty or have no word" in note and "space/empty.txt" in note for note in info.notes)


@pytest.mark.parametrize(
    ("text", "characters", "words"),
    [
        ("हिन्दी भाषा", None, ["भाषा", "हिन्दी"]),
        ("Cafe\u0301 CAFÉ, Москва 2024 a_b", None, ["café", "москва"]),
        ("天文台", 2, [" 天", "台 ", "天文", "文台"]),
    ],
)
def test_words_of_any_script(text, characters, words):
    settings = DataSettings(source="", characters=characters)
    assert Vocabulary.fit([text] * 2, settings).words == words


@pytest.mark.parametrize(
    ("files", "source", "settings", "message"),
    [
        ({"a/1.txt": "caf\xe9".encode("cp1252")}, "a", {}, r"1\.txt is not UTF-8"),
        ({"a/1.txt": "cafe".encode("utf-16-le")}, "a", {}, r"1\.txt is not UTF-8"),
        ({f"a/{n}.txt": "天文台".encode() * (n + 1) for n in range(20)}, "a", {}, "characters: 2"),
        ({"a.jsonl": b'{"text": "a"}\n\n{"text": \n'}, "a.jsonl", {}, "line 3 is no JSON"),
        ({"a.jsonl": b'{"body": "a"}\n'}, "a.jsonl", {}, "data.text.*'body'"),
        ({"a.svm": b"1 1:2\n"}, "a.svm", {}, "no vocabulary.txt"),
        ({"a.svm": b"1 1:2\n1 3:1\n", "vocab": b"a\nb"}, "a.svm", {}, "document 2: the index 3"),
        ({"a.svm": b"1 1:0.5\n", "vocab": b"a\nb"}, "a.svm", {}, "0.5 is no count"),
        ({"a.svm": b"1 1:2\nx y\n", "vocab": b"a\nb"}, "a.svm", {}, "line 2 is not LIBSVM"),
        ({"a.svm": b"1 1:2\n", "vocab": b"a\n\nb"}, "a.svm", {}, "line 2 has no new word"),
        ({"a.svm": b"1 1:2\n", "vocab": b"a"}, "a.svm", {"vocabulary": 9}, "ready counts"),
    ],
)
def test_a_faulty_source_gets_one_message(files, source, settings, message, tmp_path):
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    with pytest.raises(DBNError, match=message):
        prepared(tmp_path / source, **settings)


def test_the_newsgroups_card_drops_the_headers(tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    with tarfile.open(path := tmp_path / "20news-bydate.tar.gz", "w:gz") as archive:
        for seed, part in enumerate(("train", "test")):
            mails = posts(30, seed).assign(body=lambda x: "Subject: giveaway\n\n" + x.body)
            archive.add(save_posts(tmp_path / part, mails), f"20news-bydate-{part}")
    card = yaml.safe_load((REPOSITORY / "data/20newsgroups.yaml").read_text())
    card |= {"mirror": tmp_path.as_uri()}
    card["checksums"] = {path.name: hashlib.md5(path.read_bytes()).hexdigest()}
    (tmp_path / "card.yaml").write_text(yaml.safe_dump(card))
    info = prepared(tmp_path / "card.yaml").info
    assert info.counts == (27, 3, 30) and info.target.classes == sorted(SUBJECTS)
    assert "giveaway" not in info.encoder.vocabulary.words


def test_the_stored_tfidf_is_scikit_learns():
    counts = np.random.default_rng(0).poisson(0.7, (20, 6)).astype(np.float32)
    counts[0] = 0
    theirs = TfidfTransformer(sublinear_tf=True).fit(counts)
    ours = TfidfLinear(6, 6).holding(torch.tensor(theirs.idf_), torch.eye(6), torch.zeros(6))
    np.testing.assert_allclose(ours(torch.tensor(counts)), theirs.transform(counts).toarray(), 1e-5)


def test_completion_splits_a_document_alike_in_any_batch(tmp_path):
    POSTS.assign(body=["", *POSTS.body[1:]]).to_csv(tmp_path / "a.csv", index=False)
    problem = problem_of(dataset := prepared(tmp_path / "a.csv", text="body"), Trials())
    examples = problem.examples(np.arange(len(POSTS)), task := problem.task)
    shown, hidden = examples.inputs.take(), examples.targets.take()
    assert np.array_equal(shown + hidden, dataset.rows.toarray())
    assert set((hidden - shown).sum(1).tolist()) == {0, 1}
    assert torch.equal(examples.inputs.take(slice(7, 8))[0], shown[7])
    assert task.value(task.outcomes(torch.zeros_like(hidden), hidden)) == pytest.approx(
        task.outputs
    )


def test_a_folder_of_posts_gives_topics_neighbours_and_answers(tmp_path):
    layers = {"rbm1": {"hidden": 14, "input": "data"}, "rbm2": {"hidden": 8, "input": "rbm1"}}
    settings = {"rbm": {"epochs": 40}, "finetune": {"epochs": 10, "seeds": 1, "learning_rate": 0.1}}
    project = Project.create(
        tmp_path, data={"source": "posts", "folds": 1}, layers=layers, **settings
    )
    save_posts(tmp_path / "posts")
    (tmp_path / "posts/space/<b>.txt").write_text("comet \x1b[2J orbit comet orbit moon rocket")
    assert "perplexity of replicated softmax, reverse AIS" in project.run("dvc repro")
    page = (tmp_path / "reports/index.html").read_text()
    assert all(x in page for x in ("Precision at 10", "NMF, 14", "TF-IDF, linear model", "NPMI"))

    (tmp_path / "new.txt").write_text("A comet in orbit round the Moon")
    pd.DataFrame({"id": [7, 8], "text": ["bread and butter", ""]}).to_csv(tmp_path / "new.csv")
    output = project.run(
        "dbn topics --words 3 --documents 1 > topics.txt;"
        "dbn similar new.txt --count 45 > near.txt;"
        "dbn predict new.csv --keep id --out p.csv; ! dbn sample"
    )
    assert "1 document(s) are empty" in output and "does not draw" in output
    lines = (tmp_path / "topics.txt").read_text().splitlines()
    pure = [
        any(set(x.split()[1:]) <= set(y.split()) for y in SUBJECTS.values()) for x in lines[::2]
    ]
    assert len(lines) == 28 and np.mean(pure) > 0.7
    near = (tmp_path / "near.txt").read_text()
    assert set(re.findall(r"(\w+)/", near)[:20]) == {"space"}
    assert "<b>.txt" in near and "\x1b" not in near
    assert pd.read_csv(tmp_path / "p.csv").iloc[0, :2].tolist() == [7, "food"]

    for model in ("pretrained", "reference/linear"):
        save_model(tmp_path / "results" / model, packed := tmp_path / model, with_code=False)
        served = mlflow.pyfunc.load_model(str(packed))
        for request in (["goal team"], "goal team", pd.DataFrame({"text": ["goal team"]})):
            assert served.predict(request).prediction.tolist() == ["sport"]

    with project.params() as params:
        params["data"]["task"] = "topics"
    project.repro()
    comparison = json.loads((tmp_path / "reports/comparison.json").read_text())
    scores = comparison["arms"]["pretrained"], comparison["references"]["unigram"]
    assert comparison["metric"] == "perplexity"
    assert scores[0]["test"]["mean"] < 0.8 * scores[1]["test"]["mean"]
