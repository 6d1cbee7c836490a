// What one file proves, worked out as its entries and parts arrive.

const MOST_KEPT = 200; // submissions, to show
const FULL_RECEIPT = 4;

const isLeakMark = (entry) => entry.action === "mark_leak" && entry.outcome === "ok";
const specKey = (entry) => JSON.stringify([entry.entrant, entry.spec]);

class Evidence {
  kind = "checkpoint";
  tree = new Tree(); // of an export
  nodes = new Map(); // that its checkpoint and proofs show
  first = []; // enough entries for a receipt
  last = null;
  submissions = [];
  leaks = new Map(); // by `specKey`
  reports = new Map(); // the entries that log one, by its digest
  restores = []; // their indexes
  digests = []; // if the file is itself a report
  counts = { entries: 0, sealed: 0, parts: 0, refused: 0, scored: 0 };
  done = new Map(); // how often each action was `ok`
  replay = null;

  #isWhole = null; // The format may come last, so the first entry tells: an export has no proofs.
  #brokenRule = null;
  #fingerprints = new Map();
  #parts = new Set();

  constructor(checkpoint) {
    this.checkpoint = checkpoint;
    this.nodes.set(span(0n, checkpoint.size), checkpoint.root);
  }

  /** Hash many entries at once, and judge them in order. */
  async add(entries) {
    const hashes = await Promise.all(entries.map(hashesOf));
    for (const [at, entry] of entries.entries()) {
      this.#isWhole ??= !entry.proof;
      atEntry(this.#isWhole ? BigInt(this.counts.entries) : entry.index, () => {
        demand(this.#isWhole === !entry.proof, "form", "Only some of the entries have a proof.");
        this.#requireInOrder(entry);
        openEntry(entry, hashes[at]);
      });
      if (entry.proof) await this.#requireIncluded(entry, hashes[at].ofLeaf);
      this.#note(entry);
      this.#replay(entry);
    }
    if (this.#isWhole) await this.tree.extend(hashes.map((it) => it.ofLeaf));
  }

  async endEntries() {
    const { size, root } = this.checkpoint;
    const count = BigInt(this.counts.entries);
    demand(count, "form", "The file has no entries.");
    if (!this.#isWhole) return;
    demand(count === size, "index", `The log has ${size} entries, and the file ${count}.`, count);
    const isSigned = (await this.tree.root(size)) === root;
    demand(isSigned, "root", "The entries are not those that the vault signed.");
  }

  async addPart(name, salt, chunks) {
    demand(!this.#parts.has(name), "contents", `The part ${name} comes twice.`);
    const isLogged =
      toHex(await sha256([fromHex(salt), ...chunks])) === this.#fingerprints.get(name);
    demand(isLogged, "contents", `The part ${name} is not what was logged.`);
    this.#parts.add(name);
    this.counts.parts++;
  }

  /** Whoever passes a file on can leave things out, but cannot change the entry that counts them. */
  requireCounted(...kinds) {
    const { action, outcome, index, body } = this.last;
    const isExport = action === "export" && outcome === "ok" && index + 1n === this.checkpoint.size;
    demand(isExport && body, "complete", "The file does not end with the entry that logged it.");
    for (const kind of kinds) {
      const [logged, found] = [field(this.last, kind, Is.count), this.counts[kind]];
      demand(
        logged === BigInt(found),
        "complete",
        `The vault counted ${kind}: ${logged}. The file has ${found}.`,
      );
    }
  }

  finish(kind, isMarked) {
    this.kind = kind;
    demand(
      this.#isWhole === (kind === "export"),
      "form",
      "The proofs do not fit the file's format.",
    );
    if (kind === "receipt") return this.#requireReceipt(isMarked);
    this.requireCounted("entries", "sealed", "parts");
    if (this.#brokenRule) throw this.#brokenRule;
    this.replay.finish(this.checkpoint);
  }

  #requireInOrder({ index }) {
    const next = this.last ? this.last.index + 1n : 0n;
    const fits = this.#isWhole || !this.last ? index === next : index >= next;
    demand(
      fits && index < this.checkpoint.size,
      "index",
      "An entry is missing, repeated or out of order.",
      next,
    );
  }

  async #requireIncluded({ index, proof }, hash) {
    const { size, root } = this.checkpoint;
    const nodes = await nodesOnPath(hash, index, size, proof);
    const isSigned = nodes?.get(span(0n, size)) === root;
    demand(isSigned, "root", "The proof does not lead to the root that the vault signed.", index);
    for (const [where, node] of nodes) this.nodes.set(where, node);
  }

  #note(entry) {
    const { counts, done } = this;
    this.last = entry;
    counts.entries++;
    if (!entry.body) counts.sealed++;
    if (entry.outcome === "refused") counts.refused++;
    if (entry.outcome === "ok") done.set(entry.action, (done.get(entry.action) ?? 0) + 1);
    if (this.first.length < FULL_RECEIPT) this.first.push(entry);
    if (isScoring(entry)) {
      counts.scored++;
      if (this.submissions.length < MOST_KEPT) this.submissions.push(entry);
    }
    const leak = entry.body?.get("leak");
    const isLeak = Is.object(leak) && Is.count(leak.get("rows")) && Is.count(leak.get("of"));
    if (isLeak && (isScoring(entry) || isLeakMark(entry))) this.leaks.set(specKey(entry), leak);
    const digest = entry.action === "report" && entry.body?.get("sha256");
    if (entry.outcome === "ok" && Is.text(digest)) this.reports.set(digest, entry);
    if (entry.outcome === "ok" && entry.action === "restore") this.restores.push(entry.index);
    const logged = entry.body?.get("fingerprints");
    for (const [name, fingerprint] of Is.object(logged) ? logged : []) {
      if (!this.#fingerprints.has(name)) this.#fingerprints.set(name, fingerprint);
    }
  }

  // A broken rule is held back: only once all else passes is it known that the vault signed it.
  #replay(entry) {
    this.replay ??= new Replay(this.#isWhole);
    try {
      if (!this.#brokenRule) this.replay.apply(entry);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      this.#brokenRule = error;
    }
  }

  #requireReceipt(isMarked) {
    const { first, last } = this;
    const endsWithLeak =
      isLeakMark(last) && last.body && first.length > 3 && specKey(last) === specKey(first[2]);
    demand(endsWithLeak || !isMarked, "complete", "It does not end with its spec's leak.");
    const count = this.counts.entries - (isMarked ? 1 : 0);
    first.splice(count);
    const [seal, frozen, scored, inPrivate] = this.first;
    const length = rulesOf(seal).hasPrivateRows ? FULL_RECEIPT : FULL_RECEIPT - 1;
    const isWhole = count === length && !this.counts.parts && frozen.body;
    demand(
      isWhole && isScoring(scored),
      "complete",
      "It lacks an entry of a receipt, or has one more.",
    );
    demand(scored.look !== null, "look", "The submission has no look.", scored.index);
    const isSame =
      isFreezing(frozen) && frozen.entrant === scored.entrant && frozen.spec === scored.spec;
    demand(
      isSame,
      "frozen",
      "The spec that was scored is not the one that was frozen.",
      scored.index,
    );
    if (inPrivate) {
      const isPrivate = inPrivate.action === "score_private" && inPrivate.outcome === "ok";
      demand(isPrivate, "once", "The last entry is no private score.", inPrivate.index);
      requireItsSubmission(inPrivate, scored);
    }
    if (scored.body) field(scored, "scores", Is.scores);
    if (inPrivate?.body) field(inPrivate, "private_scores", Is.scores);
  }
}
