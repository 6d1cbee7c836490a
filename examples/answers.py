"""A language model's free answers to sums, scored by their last number, alone and in five samples.

    python examples/answers.py

It downloads google/flan-t5-small (300 MB, Apache 2.0), which is poor at sums. The questions are
made up.
"""

from itertools import product

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import holdout

MODEL, PROMPT, SAMPLES = "google/flan-t5-small", "Answer the question. {}", 5

questions = [
    {
        "question": f"Ann has {had} {thing} and buys {more} more. How many has she?",
        "answer": had + more,
    }
    for (had, more), thing in zip(
        product(range(2, 10), repeat=2), ["pens", "eggs"] * 32, strict=True
    )
]
# The rule that picks the number out of a text is fixed now, before any answer is seen.
sums = holdout.Vault().seal("sums", questions, metrics=["numeric_match", "pass@5", "majority@5"])
print(f"Answers are picked by the rule {sums.info['task_options']['extract']}.")

sampling = {"do_sample": True, "temperature": 0.7, "max_new_tokens": 12}
spec = sums.freeze({"model": MODEL, "prompt": PROMPT, "params": sampling, "seed": 0}, name="flan")

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForSeq2SeqLM.from_pretrained(MODEL)
prompts = [PROMPT.format(question) for question in sums.inputs(spec)["question"]]
torch.manual_seed(0)
tokens = model.generate(
    **tokenizer(prompts, padding=True, return_tensors="pt"),
    num_return_sequences=SAMPLES,
    **sampling,
)
texts = tokenizer.batch_decode(tokens, skip_special_tokens=True)
answers = [{"answer": texts[at : at + SAMPLES]} for at in range(0, len(texts), SAMPLES)]

# The check is free, and counts the texts that hold no number. They will be wrong.
print(sums.check(answers))
print(sums.submit(spec, answers))
