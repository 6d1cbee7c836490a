// Reading a receipt, an extract, an export, a report or a bare checkpoint from front to back.

const MARKED_RECEIPT = "holdout-receipt/2"; // with a leak that was found after scoring
const ERASED_EXPORT = "holdout-erased/1";
const FORMATS = new Map([
  [ERASED_EXPORT, "export"],
  ["holdout-export/1", "export"],
  ["holdout-extract/1", "extract"],
  ["holdout-receipt/1", "receipt"],
  [MARKED_RECEIPT, "receipt"],
  ["holdout-verdict/1", "verdict"],
]);
const isLaterFormat = (format) =>
  !FORMATS.has(format) && /^holdout-[a-z]{1,20}\/[1-9]\d{0,8}$/.test(format);
const LONGEST_NOTE = 1 << 20;
const BATCH = 512;

/** `watch.progress(bytes)` is told of each piece read, and `watch.signal` stops the work. */
async function verifyFile(file, keys, watch) {
  const source = new Source(file, watch.progress);
  try {
    if ((await source.next()) === "{") return await readDocument(source, keys, watch.signal);
    if (isReport(await source.rest(REPORT_HEAD)))
      return await openReport(await source.rest(Infinity), keys);
    // Pasting and saving add white space, and the signature still decides.
    const lines = (await source.rest(LONGEST_NOTE)).trim().split("\n");
    const note = lines.map((line) => `${line.trim()}\n`).join("");
    const isNote = note.length < LONGEST_NOTE && note.includes("\n\n— ");
    demand(
      isNote,
      "form",
      "This is no receipt, export, checkpoint, or report in HTML or Markdown.",
    );
    return new Evidence(await openCheckpoint(note, keys));
  } finally {
    await source.close();
  }
}

async function readDocument(source, keys, signal) {
  const seen = new Set();
  let evidence, format;
  let more = await source.read((json) => json.open("{}"));
  for (; more; more = await source.read((json) => json.hasMore("{}"))) {
    const key = await source.read((json) => json.key(seen));
    if (key === "format") {
      format = await source.read((json) => json.string());
    } else if (key === "checkpoint") {
      evidence = new Evidence(
        await openCheckpoint(await source.read((json) => json.string()), keys),
      );
    } else if (key === "entries") {
      demand(evidence, "form", "The entries come before the checkpoint.");
      await readEntries(source, evidence, isLaterFormat(format), signal);
    } else if (isLaterFormat(format) || (key === "parts" && evidence?.laterEntry)) {
      await skipValue(source, signal);
    } else if (key === "parts" && seen.has("entries")) {
      await readParts(source, evidence, signal);
    } else {
      throw new Fault("form", "A key is out of order, or no proof covers it.");
    }
    seen.add(key);
  }
  demand(!(await source.next()), "form", "Something follows the file's end.");
  const isNamed = FORMATS.has(format) || isLaterFormat(format);
  demand(isNamed && seen.has("entries"), "form", "The file lacks its format or its entries.");
  evidence.finish(format);
  return evidence;
}

async function* itemsOf(source, signal) {
  let more = await source.read((json) => json.open("[]"));
  while (more) {
    signal.throwIfAborted();
    let item;
    [item, more] = await source.read((json) => [json.value(), json.hasMore("[]")]);
    yield item;
  }
}

async function skipValue(source, signal) {
  if ((await source.next()) !== "[") await source.read((json) => json.value());
  else for await (const _ of itemsOf(source, signal));
}

async function readEntries(source, evidence, allowsOtherKeys, signal) {
  const batch = [];
  let weight = 0;
  try {
    for await (const record of itemsOf(source, signal)) {
      // In an export, an entry's place is its index, even if its leaf cannot be read.
      const isPlaced = Is.object(record) && !record.has("proof");
      const place = isPlaced ? BigInt(evidence.counts.entries + batch.length) : null;
      const entry = atEntry(place, () => entryOf(record, allowsOtherKeys));
      batch.push(entry);
      weight += (entry.bodyText?.length ?? 0) + (entry.pipeline?.length ?? 0);
      if (batch.length < BATCH && weight < PIECE) continue;
      weight = 0;
      await evidence.add(batch.splice(0));
    }
  } finally {
    // Also before a malformed entry is reported: one of these may be the first fault.
    await evidence.add(batch);
  }
  await evidence.endEntries();
}

// WebCrypto cannot hash a stream, so one part at a time is held whole.
async function readParts(source, evidence, signal) {
  let part = null;
  for await (const record of itemsOf(source, signal)) {
    demand(Is.object(record) && record.size === 3, "form", "A part has other keys than it should.");
    const [name, salt, data] = ["name", "salt", "data"].map((key) => record.get(key));
    const isPart = [name, salt, data].every(isText) && name && SALT.test(salt);
    const bytes = isPart && fromBase64(data);
    demand(bytes?.length, "form", "A part is malformed.");
    if (part?.name !== name || part.salt !== salt) {
      if (part) await evidence.addPart(part.name, part.salt, part.chunks);
      part = { name, salt, chunks: [] };
    }
    part.chunks.push(bytes);
  }
  demand(part, "form", "The list of parts is empty.");
  await evidence.addPart(part.name, part.salt, part.chunks);
}
