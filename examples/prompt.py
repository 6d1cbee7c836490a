"""Choosing a prompt on dev rows, and scoring only the chosen one on the test rows.

    python examples/prompt.py

It downloads google/flan-t5-small (300 MB, Apache 2.0). The reviews below are made up and
model-labelled.
"""

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import holdout

MODEL = "google/flan-t5-small"
# Each prompt, with the words that answer it for a good review and for a bad one.
PROMPTS = [
    ("{} Is this review positive or negative?", "positive", "negative"),
    ("Review: {}\nWould this customer buy it again? Answer yes or no.", "yes", "no"),
    ("{}\nHow many stars, from 1 to 5?", "5", "1"),
]
THINGS = ["kettle", "tent", "printer", "bicycle", "camera"]
VERDICTS = {
    "good": """works like new after five years; was worth every penny; never lets me down;
        is far better than I feared; made my whole family happy; is hard to fault;
        survived a fall down the stairs; has not given me any trouble; beats the dearer ones;
        is the best gift I ever got; does just what it promises; was ready in two minutes;
        is not bad at all; paid for itself in a month; is a joy to use; has been flawless""",
    "bad": """broke on the second day; went straight back to the shop; is a waste of money;
        looks nice and does nothing; is not what the picture shows; smells of burnt plastic;
        makes a fine doorstop; lasted a whole week; came with parts missing; is far from sturdy;
        ruined our holiday; needs mending every month; was great until I used it;
        is the worst I have owned; now sits in the cellar; never worked properly""",
}

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForSeq2SeqLM.from_pretrained(MODEL)


@torch.no_grad()
def classify(rows, template, good, bad):
    """Whichever of the two answers the model would rather begin with."""
    batch = tokenizer(
        [template.format(text) for text in rows["text"]], padding=True, return_tensors="pt"
    )
    start = torch.full((len(rows), 1), model.config.decoder_start_token_id)
    logits = model(**batch, decoder_input_ids=start).logits[:, 0]
    is_good = logits[:, tokenizer.encode(good)[0]] > logits[:, tokenizer.encode(bad)[0]]
    return {key: "good" if it else "bad" for key, it in zip(rows["id"], is_good, strict=True)}


written = [
    {"text": f"This {thing} {verdict.strip()}.", "verdict": verdict.strip(), "label": label}
    for label, verdicts in VERDICTS.items()
    for verdict in verdicts.split(";")
    for thing in THINGS
]
# Reviews that share a verdict are one group: a prompt must work on wordings it was not chosen on.
reviews = holdout.Vault().split(
    "reviews",
    written,
    drop="row-order",  # The good reviews come first, so the rows get shuffled, neutral ids.
    target="label",
    group="verdict",
    metrics=["accuracy"],
    test=0.5,
    dev=0.4,
    seed=0,
)

dev, tried = reviews.dev(), {}
for prompt in PROMPTS:
    tried[prompt] = reviews.check(classify(dev, *prompt), on="dev").scores["accuracy"]
    print(f"dev accuracy {tried[prompt]}: {prompt[0]!r}")
best = max(tried, key=lambda prompt: tried[prompt].value)

spec = reviews.freeze(
    {"model": MODEL, "prompt": best[0], "params": {"answers": best[1:]}},
    name="best-prompt",
    dev_scores={"accuracy": tried[best]},
    trials=len(PROMPTS),
)
print(spec.result or reviews.submit(spec, classify(reviews.inputs(spec), *best)))
