"""What PyTorch, Keras and Hugging Face give goes to a real vault as it is."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import holdout
from tests.models.tables import NUMBERS, labelled, near, values

pytestmark = pytest.mark.heavy

FRAME = labelled("multiclass", rows=120)
X = FRAME[NUMBERS].to_numpy(np.float32, copy=True)
Y = FRAME.y.map({"low": 0, "mid": 1, "high": 2}).to_numpy(int, copy=True)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


@pytest.fixture
def keras(monkeypatch, tmp_path):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    return keras


@pytest.fixture
def datasets():
    return pytest.importorskip("datasets")


def test_tensors_with_gradients_in_batches_or_whole(sqlite_vault, name, torch):
    x, y = torch.from_numpy(X), torch.from_numpy(Y)
    sealed = sqlite_vault.seal(name, y, inputs=x, metrics=["log_loss"], digits="full")
    train = torch.randn_like(x), y
    net, spec = torch.nn.Linear(3, 3), sealed.freeze({"model": "linear"}, train=train)
    inputs = torch.tensor(sealed.inputs(spec).to_pandas().to_numpy(), dtype=torch.float32)
    probabilities = net(inputs).softmax(1)

    result = sealed.submit(spec, list(probabilities.split(32)))

    assert values(result) == near(log_loss=torch.nn.functional.cross_entropy(net(x), y).item())
    assert sealed.submit(spec, probabilities).replayed


def test_a_shuffled_loaders_ids_and_half_precision(sqlite_vault, name, torch):
    sealed = sqlite_vault.seal(
        name, dict(enumerate(X[:, 0].tolist(), 500)), metrics=["mae"], digits="full"
    )
    rows = torch.utils.data.TensorDataset(torch.arange(500, 620), torch.from_numpy(X[:, :1]))
    ids, outputs = zip(*torch.utils.data.DataLoader(rows, 32, shuffle=True), strict=True)

    result = sealed.submit(
        {"model": "copy"}, [it.bfloat16() for it in outputs], ids=list(ids), freeze=True
    )

    exact = torch.from_numpy(X[:, 0])
    assert values(result) == near(mae=(exact - exact.bfloat16().float()).abs().mean().item())


@pytest.mark.parametrize(("units", "activation"), [(1, "sigmoid"), (3, "softmax")])
def test_keras_outputs(sqlite_vault, name, keras, units, activation):
    y = Y if units == 3 else Y // 2
    sealed = sqlite_vault.seal(name, y, metrics=["log_loss"], digits="full")
    net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(units, activation)])
    spec = sealed.freeze({"model": net.get_config()})
    predicted = net.predict(X, batch_size=len(X), verbose=0)

    result = sealed.submit(spec, predicted)

    assert values(result) == near(log_loss=metrics.log_loss(y, predicted))
    assert sealed.submit(spec, net(X)).replayed


def test_a_keras_network_is_evaluated_under_a_spec_of_its_settings(seal, keras):
    sealed, _, test = seal(labelled("regression"), metrics=["mae"])
    net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    with pytest.raises(holdout.InvalidPipeline, match="Freeze a dict"):
        sealed.evaluate(net)

    result = sealed.evaluate(net, spec=sealed.freeze({"model": "dense"}))

    expected = metrics.mean_absolute_error(test.y, net.predict(test[NUMBERS], verbose=0))
    assert values(result) == near(mae=expected)


def test_datasets_are_sealed_trained_on_and_submitted(sqlite_vault, name, datasets):
    words = [f"{'much' if a > 0 else 'little'} word{n}" for n, a in enumerate(X[:, 0])]
    rows = datasets.Dataset.from_dict({"id": FRAME.id, "text": words, "label": Y})
    rows = rows.cast_column("label", datasets.ClassLabel(names=["low", "mid", "high"]))
    train, test = rows.train_test_split(0.5, seed=0).values()
    sealed = sqlite_vault.seal(
        name, test, inputs=test, id="id", target="label", metrics=["accuracy"], digits="full"
    )
    model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(train["text"], train["label"])

    result = sealed.evaluate(model, train=train)

    assert values(result) == near(accuracy=model.score(test["text"], test["label"]))
    inputs = datasets.Dataset(sealed.inputs().to_arrow()).shuffle(seed=1)
    answers = inputs.map(lambda batch: {"label": model.predict(batch["text"])}, batched=True)
    assert sealed.submit(result.spec, answers).replayed
    assert sealed.submit(result.spec, answers["label"], ids=answers["id"]).replayed


def test_a_dataset_dict_trains_on_no_test_or_unlabelled_split(sqlite_vault, name, datasets):
    def part(start, label=None):
        rows = range(start, start + 40)
        labels = [row % 2 if label is None else label for row in rows]
        return datasets.Dataset.from_dict({"text": [f"a {row}" for row in rows], "label": labels})

    imdb = datasets.DatasetDict(train=part(0), test=part(40), unsupervised=part(80, -1))
    sealed = sqlite_vault.split(name, imdb)
    assert (sealed.classes, len(sealed.train()), sealed.rows) == (["0", "1"], 36, 40)

    glue = datasets.DatasetDict(train=part(0), validation=part(40), test=part(80, -1))
    with pytest.raises(holdout.InvalidFile, match="withheld"):
        sqlite_vault.split(f"{name}-2", glue)
    assert len(sqlite_vault.split(f"{name}-2", glue, test_data=glue["validation"]).train()) == 36
