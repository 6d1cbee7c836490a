// The form. Any change to the files or the key drops the verdict, and starts again.

const [chooser, chosen, clear, keyField, keyChooser, progress, verdict] = [
  "files",
  "chosen",
  "clear",
  "key",
  "key-file",
  "progress",
  "verdict",
].map((id) => document.getElementById(id));
const dropZone = chooser.parentElement;
const LONGEST_KEY_FILE = 1 << 16;

let files = [];
let running = new AbortController();

function show(state, nodes = [], fault = {}) {
  verdict.replaceChildren(...nodes);
  Object.assign(verdict.dataset, { state, check: fault.check ?? "", entry: fault.entry ?? "" });
  progress.hidden = state !== "busy";
}

async function update() {
  running.abort();
  const { signal } = (running = new AbortController());
  chosen.textContent = visible(files.map((file) => file.name).join(", "));
  clear.hidden = !files.length;
  if (!window.isSecureContext) {
    const advice =
      "Browsers check signatures only over HTTPS or from disk. Save this page, and open the copy.";
    return show("unchecked", [notice("warn", "This page cannot work at this address", advice)]);
  }
  if (!files.length) return show("idle");
  if (!keyField.value.trim())
    return show("idle", [element("p", "quiet", "Now give the vault's key.")]);

  show("busy");
  Object.assign(progress, { max: files.reduce((size, file) => size + file.size, 1), value: 0 });
  const watch = { signal, progress: (bytes) => signal.aborted || (progress.value += bytes) };
  try {
    const found = await verifyFiles(files, keyField.value, watch);
    const errors = [...found.verdicts, found.together].map(({ error }) => error).filter(Boolean);
    const first = (kind) => errors.find((error) => error instanceof kind);
    const worst = first(Fault) ?? first(UpgradeNeeded) ?? errors[0];
    if (!signal.aborted) show(stateOf(worst), verdictsView(found, stateOf(worst)), worst);
  } catch (error) {
    if (signal.aborted) return;
    show("unchecked", [notice("warn", "Nothing was checked", whyUnchecked(error))]);
  }
}

function add(added) {
  const isSame = (a, b) => ["name", "size", "lastModified"].every((key) => a[key] === b[key]);
  files = [...files.filter((file) => !added.some((other) => isSame(other, file))), ...added];
  update();
}

chooser.addEventListener("change", () => {
  add([...chooser.files]);
  chooser.value = "";
});
clear.addEventListener("click", () => {
  files = [];
  update();
  chooser.focus();
});
keyField.addEventListener("input", update);
document.getElementById("open-key").addEventListener("click", () => keyChooser.click());
keyChooser.addEventListener("change", () => takeKey(keyChooser.files[0]));

async function takeKey(file) {
  const bytes = new Uint8Array(await file.slice(0, LONGEST_KEY_FILE).arrayBuffer());
  keyField.value = new TextDecoder(decoderFor(bytes).encoding).decode(bytes).trim();
  keyChooser.value = "";
  update();
}

// Anywhere on the page: a file that missed the box would replace the page.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    dropZone.classList.toggle("over", type === "dragover");
    if (type !== "drop") return;
    if (event.target === keyField) takeKey(event.dataTransfer.files[0]);
    else add([...event.dataTransfer.files]);
  });
}

for (const link of document.querySelectorAll(".served"))
  link.hidden = location.protocol === "file:";
update();
