"""The two verifiers' verdicts on a case, in one form: (state, check, entry)."""

import json
from base64 import b64encode

import holdout
from tests.proofs.forgeries import by_python

# Through the page's own controls, but within one call: a round trip for each case is slow.
_DROP_EACH = """async (text) => {
  const [clear, key, verdict] = document.querySelectorAll("#key, #clear, #verdict");
  const verdicts = [];
  for (const [keyText, contents] of JSON.parse(text)) {
    clear.click();
    key.value = keyText;
    const dataTransfer = new DataTransfer();
    for (const [at, it] of contents.entries()) {
      dataTransfer.items.add(new File([Uint8Array.fromBase64(it)], `file-${at}.json`));
    }
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    await new Promise((resolve) => {
      const observer = new MutationObserver(() => resolve(observer.disconnect()));
      observer.observe(verdict, { attributeFilter: ["data-state"] });
    });
    const { state, check, entry } = verdict.dataset;
    const each = [...verdict.querySelectorAll("[data-verdict]")].map((it) => it.dataset.verdict);
    verdicts.push([state, check || null, entry ? Number(entry) : null, each]);
  }
  return verdicts;
}"""


def _dropped(page, cases):
    sent = [(case.key, [b64encode(file).decode() for file in case.contents()]) for case in cases]
    # Playwright is slow to pass one very large message.
    batches = (json.dumps(sent[at : at + 20]) for at in range(0, len(sent), 20))
    return [it for batch in batches for it in page.evaluate(_DROP_EACH, batch)]


def by_page(page, cases):
    return [tuple(it[:3]) for it in _dropped(page, cases)]


def each_by_page(page, cases):
    """For each case: each file's verdict, and then the check that fails, or else the state."""
    return [[*each, check or state] for state, check, _, each in _dropped(page, cases)]


def each_by_python(case, folder):
    try:
        told, last = holdout.verify(*case.write(folder), key=case.key).raw, "verified"
    except holdout.HoldoutError as error:
        told, last = error.document, error.document.get("check", "unchecked")
    return [*(file["verdict"] for file in told["files"]), last]


def disagreements(page, cases, folder):
    """The cases in which either verifier is wrong."""
    cases = list(cases)
    verdicts = zip(
        cases, by_page(page, cases), (by_python(it, folder) for it in cases), strict=True
    )
    return [
        f"{case.name}: the page says {ours}, and Python {theirs}"
        for case, ours, theirs in verdicts
        if not (case.expects(ours) and case.expects(theirs))
    ]
