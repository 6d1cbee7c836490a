// Uploads a chosen bundle in chunks, so that neither the browser nor the server holds it whole.
// The form then sends only its digest. Choosing the same file again goes on where it stopped.

const CHUNK_BYTES = 4 * 2 ** 20;
const CHUNKS_A_REQUEST = 4;
const RETRIES = 5;

const inputs = [...document.querySelectorAll("[data-uploads]")];
const { form, dataset } = inputs[0];
const state = document.getElementById(dataset.uploads);
let attempt = new AbortController();

for (const input of inputs) input.addEventListener("change", () => send(input));

async function send(input) {
  attempt.abort();
  const { signal } = (attempt = new AbortController());
  const files = [...input.files];
  for (const other of inputs.filter((each) => each !== input)) {
    other.value = other.parentElement.querySelector(".chosen").textContent = "";
  }
  setDigest("");
  tell("");
  if (!files.length) return;
  try {
    const { zip = files[0], leftOut = [] } = input.webkitdirectory ? await pack(files, input.dataset, signal) : {};
    setDigest(await upload(zip, signal));
    const named = [...leftOut.slice(0, 12), ...(leftOut.length > 12 ? ["…"] : [])].join(", ");
    tell(`The bundle is uploaded.${named && ` Left out of it: ${named}`}`);
  } catch (error) {
    if (signal.aborted) return;
    const isOurs = error instanceof Refused;
    tell(isOurs ? error.message : "The vault did not answer, or the file has changed. " +
      "Choose it again: the upload goes on where it stopped.", "notice bad");
  }
}

class Refused extends Error {}

const percent = (share) => `${10 * Math.floor(10 * share)}%`;

async function pack(files, { packer, rules }, signal) {
  const { packFolder } = await import(packer); // by its versioned address
  const progress = (share) => {
    signal.throwIfAborted();
    tell(`Packing, ${percent(share)}`);
  };
  return packFolder(files, JSON.parse(rules), { progress, Refused });
}

async function upload(file, signal) {
  if (!crypto.subtle) {
    throw new Refused("A browser hashes files only over HTTPS, or on the vault's own computer. " +
      "Send the bundle from a terminal.");
  }
  if (!(await isZip(file))) {
    throw new Refused(`${file.name} is not a zip file. Choose the model's folder instead.`);
  }
  const chunks = [];
  for (let start = 0; start < file.size; start += CHUNK_BYTES) {
    const bytes = await file.slice(start, start + CHUNK_BYTES).arrayBuffer();
    const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
    chunks.push(Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join(""));
    signal.throwIfAborted();
    tell(`Reading, ${percent(start / file.size)}`);
  }
  let { hash, received } = await post("/uploads", { name: file.name, size: file.size, chunks }, signal);
  const room = Math.floor(Number(form.dataset.maxBytes) / CHUNK_BYTES) - 1;
  const step = CHUNK_BYTES * Math.max(1, Math.min(CHUNKS_A_REQUEST, room));
  while (received < file.size) {
    tell(`Uploading, ${percent(received / file.size)}`);
    const fields = { offset: received, content: file.slice(received, received + step) };
    ({ received } = await post(`/uploads/${hash}/content`, fields, signal));
  }
  return hash;
}

async function isZip(file) {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  return first === 0x50 && second === 0x4b;
}

async function post(url, fields, signal) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ csrf: form.csrf.value, ...fields })) body.append(name, value);
  for (let tries = 0; ; tries++) {
    const reply = await fetch(url, { method: "POST", body, signal, headers: { "Holdout-Script": "1" } });
    if (reply.ok) return reply.json();
    if (![429, 503].includes(reply.status) || tries === RETRIES) {
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      const said = page.querySelector("[role=alert]")?.textContent.trim();
      throw new Refused(said ?? `Something between you and the vault answered ${reply.status}.`);
    }
    await new Promise((resolve) => setTimeout(resolve, 1000 * 2 ** tries));
  }
}

function setDigest(digest) {
  form.digest.value = digest;
  form.digest.dispatchEvent(new Event("input", { bubbles: true }));
}

function tell(text, className = "quiet") {
  if (state.textContent !== text) Object.assign(state, { textContent: text, className });
}
