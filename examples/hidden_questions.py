"""A language model answers questions that its submitter never sees, in a sandbox with no network.

    python examples/hidden_questions.py [ENVIRONMENT]

It needs a runner that has torch and transformers, in its own environment or in the one named. It
downloads google/flan-t5-small (300 MB, Apache 2.0), and bundles it in ./flan-t5. The questions are
made up, and their answers follow from how they are made.
"""

import itertools
import sys
from pathlib import Path

from huggingface_hub import snapshot_download

import holdout

PREDICT = """
import csv, json, os
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

given, output = os.environ["HOLDOUT_INPUT"], os.environ["HOLDOUT_OUTPUT"]
prompt = json.load(open(f"{given}/pipeline.json"))["prompt"]
rows = list(csv.DictReader(open(f"{given}/inputs.csv", encoding="utf-8")))

tokenizer = AutoTokenizer.from_pretrained("weights")
batch = tokenizer([prompt.format(**row) for row in rows], padding=True, return_tensors="pt")
tokens = AutoModelForSeq2SeqLM.from_pretrained("weights").generate(**batch, max_new_tokens=6)
answers = tokenizer.batch_decode(tokens, skip_special_tokens=True)

with open(f"{output}/answers.csv", "w", newline="", encoding="utf-8") as file:
    csv.writer(file).writerows([("id", "answer"), *zip([row["id"] for row in rows], answers)])
"""
PEOPLE = ["Ada", "Boris", "Chen", "Dara", "Emil", "Farah"]
CITIES = ["Lisbon", "Oslo", "Cairo", "Lima", "Hanoi", "Perth", "Quebec"]


def questions():
    for number, (one, other) in enumerate(itertools.permutations(PEOPLE, 2)):
        here, there = CITIES[number % 7], CITIES[(number + 3) % 7]
        asked, answer = (one, here) if number % 2 else (other, there)
        yield {
            "id": f"{one}-{other}",
            "context": f"{one} moved to {here} last year, while {other} stayed in {there}.",
            "question": f"Where does {asked} live?",
            "answer": answer,
        }


# The host seals the questions, with another on which jobs rehearse.
example = {"id": "example", "context": "The cat sleeps in a barn.", "question": "Who sleeps there?"}
moves = holdout.Vault().seal(
    "moves",
    list(questions()),
    id="id",
    target="answer",
    task="text",
    metrics=["exact_match"],
    keep="context",  # It holds the answer, and is meant to.
    hidden_inputs=True,
    example_inputs=[example],
)

# The submitter's bundle holds the weights, since a job can download nothing.
folder = Path("flan-t5")
files = ["*.json", "model.safetensors", "spiece.model"]
snapshot = snapshot_download("google/flan-t5-small", allow_patterns=files)
folder.mkdir(exist_ok=True)
(folder / "weights").unlink(missing_ok=True)
(folder / "weights").symlink_to(snapshot)
(folder / "predict.py").write_text(PREDICT)

result = moves.run(
    folder,
    command="python predict.py",
    spec={"model": "google/flan-t5-small", "prompt": "{context}\nQuestion: {question}"},
    environment=sys.argv[1] if sys.argv[1:] else None,
    name="flan-t5-small",
)
print(result)
