// Forms are sent without leaving the page. So a refusal loses nothing that was typed, and a file
// stays in the browser between the steps that need it: the server keeps none of it.
//
// An answer is a whole page. Each of its [data-part] takes the place of the one here that has the
// same name. A button's data-into names another place for the part called "outcome".

const running = new WeakMap();

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.getAttribute("method") !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  // A trial may be overtaken by a newer request. Anything else must not be sent twice.
  const earlier = running.get(form);
  if (earlier && !earlier.isTrial) return;
  if (form.dataset.ask && !confirm(form.dataset.ask)) return;
  earlier?.stop();
  running.delete(form);

  const outcome = partOf(form, button?.dataset.into ?? "outcome");
  const fields = fieldsOf(form, button);
  // The server would hang up in mid-upload, and the browser would not pass on why.
  const bytes = [...fields.values()].reduce((sum, value) => sum + (value.size ?? 0), 0);
  if (bytes > Number(form.dataset.maxBytes)) {
    say(outcome, "notice bad", `This vault takes ${Number(form.dataset.maxBytes).toLocaleString("en")} ` +
      "bytes at once. Compress the file, or ask its operator to raise HOLDOUT_MAX_UPLOAD_BYTES.");
    return;
  }

  const request = new XMLHttpRequest();
  const stop = () => (request.abort(), outcome.replaceChildren());
  const sending = { isTrial: Boolean(button?.formNoValidate), isOutdated: false, stop };
  running.set(form, sending);
  form.ariaBusy = "true";
  try {
    await send(request, form, button, fields, outcome);
  } catch {
    say(outcome, "notice bad", "The vault did not answer, or the file has changed since you chose " +
      "it. Choose it again or try once more: sending the same thing twice costs nothing.");
    return;
  } finally {
    running.delete(form);
    form.ariaBusy = null;
  }
  if (request.status === 204) location.assign(request.getResponseHeader("Location"));
  else if (sending.isOutdated) form.requestSubmit(button);
  else show(request, form, outcome);
});

// What is confirmed must be what was reviewed, so an edit ends a review, also one under way.
document.addEventListener("input", ({ target }) => {
  const { form } = target;
  if (!form?.querySelector("[data-part=review]")) return;
  if (target.closest("[data-reviewed], [data-harmless]")) return;
  form.querySelector("[data-reviewed]")?.remove();
  const trial = running.get(form);
  if (trial?.isTrial) trial.isOutdated = true;
});

function fieldsOf(form, button) {
  const fields = new FormData(form, button);
  if (button?.dataset.without) fields.delete(button.dataset.without);
  for (const [name, value] of [...fields]) {
    if (value instanceof File) fields.append(`${name}_name`, value.name);
  }
  return fields;
}

function send(request, form, button, fields, outcome) {
  const hasFiles = form.enctype === "multipart/form-data";
  if (hasFiles) {
    const progress = say(outcome, "quiet", "Working…");
    request.upload.onprogress = ({ loaded, total }) => {
      const tenths = Math.floor((10 * loaded) / total);
      progress.textContent = tenths < 10 ? `Sending, ${tenths * 10}%` : "Working…";
    };
  }
  return new Promise((resolve, reject) => {
    request.open("POST", button?.getAttribute("formaction") ?? form.getAttribute("action"));
    request.setRequestHeader("Holdout-Script", "1");
    request.responseType = "document";
    request.onload = resolve;
    request.onerror = reject;
    request.send(hasFiles ? fields : new URLSearchParams(fields));
  });
}

function show(request, form, outcome) {
  const parts = [...(request.response?.querySelectorAll("[data-part]") ?? [])];
  outcome.replaceChildren();
  if (!parts.length) {
    say(outcome, "notice bad", `Something between you and the vault answered ${request.status}.`);
  }
  for (const part of parts) {
    const { part: name } = part.dataset;
    const place = name === "outcome" ? outcome : document.querySelector(`[data-part="${name}"]`);
    place?.replaceChildren(...part.childNodes);
  }
  if (request.status === 200 && "resets" in form.dataset) form.reset();
  if (request.status === 200) document.querySelector("[data-focus]")?.focus();
  else outcome.scrollIntoView({ block: "nearest" });
}

function partOf(form, name) {
  let part = form.querySelector(`[data-part="${name}"]`);
  if (!part) {
    part = form.appendChild(Object.assign(document.createElement("div"), { ariaLive: "polite" }));
    part.dataset.part = name;
  }
  return part;
}

function say(place, className, textContent) {
  const line = Object.assign(document.createElement("p"), { className, textContent });
  place.replaceChildren(line);
  return line;
}
