// Forms are sent without leaving the page. So a refusal loses nothing that was typed, and a file
// stays in the browser between the steps that need it: the server keeps none of it.
//
// An answer is a whole page. Each of its [data-part] takes the place of the one here that has the
// same name. A button's data-into names another place for the part called "outcome".
//
// What is on screen is about the form as it is now. An edit removes what is [data-reviewed], and
// the next request or another file removes each [data-message].

const FILE_UNANSWERED = "The vault did not answer, or the file has changed since you chose it. " +
  "Choose it again or try once more: sending the same file twice costs nothing.";
// Adding looks or making a token, if sent again, is done again.
const UNANSWERED = "The vault did not answer, and may or may not have done this. " +
  "Load the page again to see, before you try once more.";

const hasFiles = (form) => form.enctype === "multipart/form-data";
const asked = (name, form, button) => button?.getAttribute(`form${name}`) ?? form.getAttribute(name);
const remove = (place, selector) => place.querySelectorAll(selector).forEach((node) => node.remove());

let running = new WeakMap();
// The Back button may bring this page back as it was left.
addEventListener("pageshow", ({ persisted }) => persisted && (running = new WeakMap()));

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (asked("method", form, button) !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  // A trial may be overtaken by a newer request. Anything else must not be sent twice.
  const earlier = running.get(form);
  if (earlier && !earlier.isTrial) return;
  if (form.dataset.ask && !confirm([form.dataset.ask, ...filledIn(form)].join("\n\n"))) return;
  earlier?.stop();
  running.delete(form);

  const outcome = partOf(form, button?.dataset.into ?? "outcome");
  const fields = fieldsOf(form, button);
  remove(document, "[data-message]");
  // The server would hang up in mid-upload, and the browser would not pass on why.
  const bytes = [...fields.values()].reduce((sum, value) => sum + (value.size ?? 0), 0);
  if (bytes > Number(form.dataset.maxBytes)) {
    say(outcome, "notice bad", `This vault takes ${Number(form.dataset.maxBytes).toLocaleString("en")} ` +
      "bytes at once. Compress the file, or ask its operator to raise HOLDOUT_MAX_UPLOAD_BYTES.");
    return;
  }

  const request = new XMLHttpRequest();
  const stop = () => (request.abort(), outcome.replaceChildren());
  const sending = { isTrial: Boolean(button?.formNoValidate), isOutdated: false, outcome, stop };
  running.set(form, sending);
  form.ariaBusy = "true";
  try {
    await send(request, form, button, fields, outcome);
  } catch {
    running.delete(form);
    say(outcome, "notice bad", hasFiles(form) ? FILE_UNANSWERED : UNANSWERED);
    return;
  } finally {
    form.ariaBusy = null;
  }
  // It counts as running until the next page is here, or a second click would do it again.
  if (request.status === 204) {
    sending.isTrial = false;
    return location.assign(request.getResponseHeader("Location"));
  }
  running.delete(form);
  if (!sending.isOutdated) show(request, form, outcome);
  else if (form.querySelector("[type=file]:invalid")) stop();
  else form.requestSubmit(button);
});

document.addEventListener("input", ({ target }) => {
  const { form } = target;
  if (!form || target.closest("[data-reviewed], [data-message]")) return;
  remove(document, ".done");
  if (target.type === "file") remove(form, "[data-message]");
  const trial = running.get(form);
  for (const part of form.querySelectorAll("[data-part]")) {
    if (part.dataset.harmless?.split(" ").includes(target.name)) continue;
    remove(part, "[data-reviewed]");
    if (trial?.isTrial && trial.outcome === part) trial.isOutdated = true;
  }
});

// A form's token is of one sign-in. Once its user signs in again in another tab, it gets the new one.
const signOut = document.querySelector("[data-user]");
const tabs = new BroadcastChannel("sign-ins");
if (signOut) tabs.postMessage({ user: signOut.dataset.user, token: signOut.csrf.value });
tabs.onmessage = ({ data }) => {
  if (data.user !== signOut?.dataset.user) return;
  for (const field of document.getElementsByName("csrf")) field.value = data.token;
};

// Each field that shows a value, as "label: value".
function filledIn(form) {
  return [...form.querySelectorAll(".field, .drop")].flatMap((box) => {
    const field = box.querySelector("input, select, textarea");
    if (field.type === "file") return [...field.files].map((file) => `File: ${file.name}`);
    const value = field.selectedOptions?.[0].text ?? field.value;
    const isUnset = !field.value && box.closest("details:not([open])");
    return value && !isUnset ? [`${box.querySelector(".label").textContent}: ${value}`] : [];
  });
}

function fieldsOf(form, button) {
  const fields = new FormData(form, button);
  if (button?.dataset.without) fields.delete(button.dataset.without);
  for (const [name, value] of [...fields]) {
    if (value instanceof File) fields.append(`${name}_name`, value.name);
  }
  return fields;
}

function send(request, form, button, fields, outcome) {
  if (hasFiles(form)) {
    const progress = say(outcome, "quiet", "Working…");
    request.upload.onprogress = ({ loaded, total }) => {
      const tenths = Math.floor((10 * loaded) / total);
      progress.textContent = tenths < 10 ? `Sending, ${tenths * 10}%` : "Working…";
    };
  }
  return new Promise((resolve, reject) => {
    request.open("POST", asked("action", form, button));
    request.setRequestHeader("Holdout-Script", "1");
    request.responseType = "document";
    request.onload = resolve;
    request.onerror = reject;
    request.send(hasFiles(form) ? fields : new URLSearchParams(fields));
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
  // A new answer to a review's question takes the place of the field that it is about.
  for (const { dataset } of form.querySelectorAll("[data-replaces]")) {
    const field = form.elements.namedItem(dataset.replaces);
    if (field && field.type !== "checkbox") field.value = "";
    delete dataset.replaces;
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
  line.toggleAttribute("data-message", className !== "quiet");
  place.replaceChildren(line);
  return line;
}
