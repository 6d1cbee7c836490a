"""A folder of images, split, learnt and scored.

    python examples/images.py

The images are scikit-learn's handwritten digits, saved first as a folder for each class.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import holdout


def pixels(paths):
    return np.stack([np.ravel(Image.open(path)) for path in paths]) / 255


def predict(paths):
    return model.predict(pixels(paths))


with tempfile.TemporaryDirectory() as folder:
    for number, (image, digit) in enumerate(zip(*load_digits(return_X_y=True), strict=True)):
        Path(folder, str(digit)).mkdir(exist_ok=True)
        shades = (image.reshape(8, 8) * 15).astype(np.uint8)
        Image.fromarray(shades).save(Path(folder, str(digit), f"{number}.png"))
    digits = holdout.Vault().split("digit-images", folder, test=0.2, metrics=["accuracy"])

train = digits.train()  # torchvision's ImageFolder(train.folder) reads the same files
model = SVC().fit(pixels(train["file_name"]), train["label"])

print(digits.evaluate(predict, train=train.folder, on="dev"))
print(digits.evaluate(predict, train=train.folder, name="svm"))
