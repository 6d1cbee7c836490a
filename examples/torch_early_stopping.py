"""A PyTorch loop that stops early on dev rows, and then reads the test set once.

    python examples/torch_early_stopping.py

The images are the handwritten digits that ship with scikit-learn, from the UCI data set
"Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak.
"""

import copy

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import holdout

PIPELINE = {
    "model": "two-layer perceptron",
    "params": {"hidden": 64, "rate": 0.01, "batch": 64},
    "stopping_rule": {"on": "dev log loss", "patience": 3, "most_epochs": 100},
    "seed": 0,
}
PIXELS = [f"x{n}" for n in range(64)]


def pixels(table):
    return torch.tensor([table[column] for column in PIXELS], dtype=torch.float32).T / 16


def fit(train, dev, params, stopping_rule, seed, **_):
    torch.manual_seed(seed)
    net = nn.Sequential(nn.Linear(64, params["hidden"]), nn.ReLU(), nn.Linear(params["hidden"], 10))
    optimiser, loss = torch.optim.Adam(net.parameters(), params["rate"]), nn.CrossEntropyLoss()
    rows = TensorDataset(pixels(train), torch.tensor(train["target"]))
    dev_x, dev_y = pixels(dev), torch.tensor(dev["target"])

    best_loss, best_epoch, best_net = float("inf"), 0, net
    for epoch in range(stopping_rule["most_epochs"]):
        for x, y in DataLoader(rows, params["batch"], shuffle=True):
            optimiser.zero_grad()
            loss(net(x), y).backward()
            optimiser.step()
        with torch.no_grad():
            dev_loss = loss(net(dev_x), dev_y).item()
        if dev_loss < best_loss:
            best_loss, best_epoch, best_net = dev_loss, epoch, copy.deepcopy(net)
        elif epoch - best_epoch >= stopping_rule["patience"]:
            break
    print(f"Stopped after epoch {epoch + 1}, and kept epoch {best_epoch + 1}.")
    return best_net


@torch.no_grad()
def predict(net, table):
    """The batches, as they come. The vault joins them."""
    return [net(x).softmax(1) for x in DataLoader(pixels(table), 128)]


digits = holdout.Vault().split(
    "digits", load_digits(return_X_y=True), metrics=["accuracy", "log_loss"], test=0.2, seed=0
)
train, dev = digits.train(), digits.dev()

# The stopping rule is part of what is frozen. A second run finds the result, and does not train.
spec = digits.freeze(PIPELINE, train=train, files=[__file__], name="perceptron")
if spec.result:
    print(spec.result)
else:
    net = fit(train, dev, **PIPELINE)
    print(digits.check(predict(net, dev), on="dev"))
    print(digits.submit(spec, predict(net, digits.inputs(spec))))
