// Verifier keys and signed notes (c2sp.org/signed-note, c2sp.org/tlog-checkpoint).

const KEY = /([^\s+"]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/=]+)/g;
const SIGNATURE = /^— ([^\s+]+) (\S+)$/;
const CHECKPOINT = /^([^\s/]+)\/([^\s/]+)\/([1-9]\d{0,17})\n([1-9]\d{0,17})\n(\S+)\n(?:[^\n]+\n)*$/;
const LATER_CHECKPOINT = /\nversion ([2-9]|[1-9]\d{1,8})\n/;
const ED25519 = 1;

/** The keys that the reader typed. Nothing else is ever trusted. */
async function trustedKeys(text) {
  const found = [...text.matchAll(KEY)];
  if (!found.length) {
    throw new CannotCheck("That is no vault key. One looks like holdout-771b…+26811db0+AUtw…");
  }
  return Promise.all(found.map(([, name, id, encoded]) => importKey(name, id, encoded)));
}

async function importKey(name, id, encoded) {
  const bytes = fromBase64(encoded);
  const isWhole = bytes?.length === 33 && bytes[0] === ED25519;
  if (!isWhole || !toHex(await sha256([utf8(`${name}\n`), bytes])).startsWith(id)) {
    throw new CannotCheck("The key is mistyped or cut short. Copy all of it again.");
  }
  try {
    const key = await crypto.subtle.importKey("raw", bytes.subarray(1), "Ed25519", false, [
      "verify",
    ]);
    return { name, id, key };
  } catch (error) {
    if (error.name !== "NotSupportedError") throw error;
    throw new CannotCheck("This browser cannot check Ed25519 signatures. Use a newer one.");
  }
}

async function openCheckpoint(note, keys) {
  const isNote = typeof note === "string" && note.isWellFormed() && note.endsWith("\n");
  const gap = isNote && !/[\0-\t\v-\x1f]/.test(note) ? note.lastIndexOf("\n\n") : -1;
  demand(gap >= 0, "signature", "The checkpoint is not a signed note.");
  const text = note.slice(0, gap + 1);
  const signers = await signersOf(text, note.slice(gap + 2, -1).split("\n"), keys);
  const later = LATER_CHECKPOINT.exec(text);
  if (later) throw new UpgradeNeeded(`The checkpoint has version ${later[1]}`);

  const [, vault, log, epoch, size, encoded = ""] = CHECKPOINT.exec(text) ?? [];
  const root = fromBase64(encoded);
  demand(root?.length === 32, "signature", "The signed note is not a checkpoint.");
  demand(signers.includes(vault), "signature", "The key signed for another vault than its own.");
  return { vault, log, epoch: BigInt(epoch), size: BigInt(size), root: toHex(root) };
}

async function signersOf(text, lines, keys) {
  const signers = [];
  for (const line of lines) {
    const [, name, encoded = ""] = SIGNATURE.exec(line) ?? [];
    const bytes = fromBase64(encoded);
    demand(bytes?.length > 4, "signature", "A signature line of the checkpoint is malformed.");
    const id = toHex(bytes.subarray(0, 4));
    const trusted = keys.find((key) => key.name === name && key.id === id);
    if (!trusted) continue;
    const isTrue = await crypto.subtle.verify(
      "Ed25519",
      trusted.key,
      bytes.subarray(4),
      utf8(text),
    );
    demand(isTrue, "signature", "The checkpoint is not what this key signed.");
    signers.push(name);
  }
  demand(signers.length, "signature", "This key did not sign the checkpoint. Is it this vault's?");
  return signers;
}
