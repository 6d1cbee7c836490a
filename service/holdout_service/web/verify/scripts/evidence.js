// What one file proves, worked out as its entries and parts arrive.

const MOST_KEPT = 200; // submissions, to show
const LONGEST_RECEIPT = 7; // entries
const LOOK = /^(submit:ok|queue_job:ok score_job:ok)( (submit|score_job):known)?$/;
const REUSE = /^(submit|score_job):known$/;

const isLeakMark = (entry) => entry.action === "mark_leak" && entry.outcome === "ok";
const specKey = (entry) => JSON.stringify([entry.entrant, entry.spec]);

class Evidence {
  kind = "checkpoint";
  tree = new Tree(); // of an export
  nodes = new Map(); // that its checkpoint and proofs show
  first = []; // enough entries for a receipt
  last = null;
  submissions = [];
  ran = null; // how a receipt's predictions were made, if a runner made them
  leaks = new Map(); // by `specKey`
  reports = new Map(); // the entries that log one, by its digest
  digests = []; // if the file is itself a report
  counts = { entries: 0, sealed: 0, parts: 0, refused: 0, scored: 0 };
  done = new Map(); // how often each action was `ok`
  state = new SetState();
  erasure = null; // its entry
  remains = []; // of erased bodies, as they are hashed
  ruling = new Map(); // by index, to compare with remains
  laterEntry = null; // the first of a later version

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
      // The format may come last, so the first entry tells: an export has no proofs.
      this.state.isWhole ??= !entry.proof;
      atEntry(this.state.isWhole ? BigInt(this.counts.entries) : entry.index, () => {
        demand(this.state.isWhole === !entry.proof, "form", "Only some of the entries have a proof.");
        this.#requireInOrder(entry);
        openEntry(entry, hashes[at]);
      });
      if (entry.proof) await this.#requireIncluded(entry, hashes[at].ofLeaf);
      this.#note(entry);
      this.#replay(entry);
    }
    if (this.state.isWhole) await this.tree.extend(hashes.map(({ ofLeaf }) => ofLeaf));
  }

  async endEntries() {
    const { size, root } = this.checkpoint;
    const count = BigInt(this.counts.entries);
    demand(count, "form", "The file has no entries.");
    if (this.state.isWhole) {
      demand(count === size, "index", `The log has ${size} entries, and the file ${count}.`, count);
      const isSigned = (await this.tree.root(size)) === root;
      demand(isSigned, "root", "The entries are not those that the vault signed.");
    }
    const { erasure, remains } = this;
    if (this.laterEntry && remains.length && !erasure) {
      this.#brokenRule = null; // It may rest on remains, which nothing here can check.
    } else if (erasure || remains.length) {
      const isLogged = toHex(await sha256(remains)) === erasure?.body.get("remains");
      demand(isLogged, "commitment", "The remains are not those that an erasure logged.");
    }
  }

  async addPart(name, salt, chunks) {
    demand(!this.#parts.has(name), "contents", `The part ${name} comes twice.`);
    const isLogged =
      toHex(await sha256([fromHex(salt), ...chunks])) === this.#fingerprints.get(name);
    demand(isLogged, "contents", `The part ${name} is not what was logged.`);
    this.#parts.add(name);
    this.counts.parts++;
  }

  /** The checks that take the whole file, and then what was held back. */
  finish(format) {
    const { laterEntry, state } = this;
    this.kind = FORMATS.get(format);
    if (laterEntry || !this.kind) {
      // A later entry excuses no breach before it.
      if (this.#brokenRule && (state.isWhole || this.kind === "extract")) throw this.#brokenRule;
      if (!laterEntry) throw new UpgradeNeeded(`The file has the format ${format}`);
      const { index, version } = laterEntry;
      throw new UpgradeNeeded(`Entry ${index} is of a new kind, in leaf version ${version}`);
    }
    const tellsErasure = (format === ERASED_EXPORT) === (this.erasure !== null);
    demand(tellsErasure, "form", "The entries do not fit the file's format.");
    const fits = state.isWhole === (this.kind === "export");
    demand(fits, "form", "The proofs do not fit the file's format.");
    if (this.kind === "receipt") return this.#requireReceipt(format === MARKED_RECEIPT);
    if (this.kind === "verdict") return this.#requireVerdict();
    this.#requireCounted();
    if (this.#brokenRule) throw this.#brokenRule;
    const { epoch = this.checkpoint.epoch, index } = state.restores.at(-1) ?? {};
    demand(epoch === this.checkpoint.epoch, "state", "The last restore is of another epoch.", index);
  }

  /** Whoever passes a file on can leave things out, but cannot change the entry that counts them. */
  #requireCounted() {
    const { action, outcome, index, body } = this.last;
    const isExport = action === "export" && outcome === "ok" && index + 1n === this.checkpoint.size;
    demand(isExport && body, "complete", "The file does not end with the entry that logged it.");
    checkBody(this.last);
    for (const kind of ["entries", "sealed", "parts"]) {
      const [logged, found] = [body.get(kind), this.counts[kind]];
      const message = `The vault counted ${kind}: ${logged}. The file has ${found}.`;
      demand(logged === BigInt(found), "complete", message);
    }
  }

  #requireInOrder({ index }) {
    const next = this.last ? this.last.index + 1n : 0n;
    const fits = this.state.isWhole || !this.last ? index === next : index >= next;
    const isInOrder = fits && index < this.checkpoint.size;
    demand(isInOrder, "index", "An entry is missing, repeated or out of order.", next);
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
    if (entry.remains) this.remains.push(utf8(`${entry.index} ${utf8(entry.remains).length} ${entry.remains}`));
    const isRead = entry.body?.size && !entry.isLater;
    if (isRead && entry.action === "erase" && entry.outcome === "ok") this.erasure ??= entry;
    const ruling = rulingValues(entry);
    if (ruling) this.ruling.set(entry.index, ruling);
    if (entry.outcome === "refused") counts.refused++;
    if (entry.outcome === "ok") done.set(entry.action, (done.get(entry.action) ?? 0) + 1);
    if (this.first.length < LONGEST_RECEIPT) this.first.push(entry);
    if (isScoring(entry)) {
      counts.scored++;
      if (this.submissions.length < MOST_KEPT) this.submissions.push(entry);
    }
    const leak = entry.body?.get("leak");
    if (Is.leak(leak) && (isScoring(entry) || isLeakMark(entry)))
      this.leaks.set(specKey(entry), leak);
    const digest = entry.action === "report" && entry.body?.get("sha256");
    if (entry.outcome === "ok" && Is.text(digest)) this.reports.set(digest, entry);
    const logged = entry.body?.get("fingerprints");
    for (const [name, fingerprint] of Is.object(logged) ? logged : []) {
      if (!this.#fingerprints.has(name)) this.#fingerprints.set(name, fingerprint);
    }
  }

  // A broken rule or a later entry is held back, until it is known that the vault signed it.
  #replay(entry) {
    if (entry.isLater) this.laterEntry ??= entry;
    if (this.#brokenRule || this.laterEntry) return;
    try {
      atEntry(entry.index, () => replay(this.state, entry));
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      this.#brokenRule = error;
    }
  }

  /** After the seal come the terms, any job's queuing, the look, any reuse of it, the verdict. */
  #requireVerdict() {
    if (this.#brokenRule?.entry === 0n) throw this.#brokenRule;
    const { first, last, counts } = this;
    const isVerdict = last.action === "gate" && last.outcome === "ok" && last.body;
    const fits = counts.entries <= LONGEST_RECEIPT && !counts.parts;
    demand(isVerdict && fits, "complete", "It does not end with its verdict, or holds too much.");
    checkBody(last);
    const [rule, promotion, baseline] = ["rule", "promotion", "baseline"].map((key) => last.body.get(key));
    const terms = [[rule, "set_gate", null]];
    if (promotion !== null || baseline !== null) terms.push([promotion, "promote", baseline]);
    // A spec with the baseline's own predictions has the baseline's scoring in place of a look.
    const ofBaseline = first.filter((entry) => isScoring(entry) && entry.spec === baseline);
    const others = first.filter((entry) => !ofBaseline.includes(entry));
    const opening = others.slice(1, 1 + terms.length).filter(({ outcome, body }) => outcome === "ok" && body);
    const stood = terms.every(([index, action, spec]) =>
      opening.some((entry) => entry.index === index && entry.action === action && entry.spec === spec),
    );
    demand(stood, "state", "The rule and the baseline do not come before the look.");
    const rest = others.slice(1 + terms.length, -1);
    const steps = rest.map(({ action, outcome }) => `${action}:${outcome}`).join(" ");
    demand((ofBaseline.length ? REUSE : LOOK).test(steps), "complete", "It lacks the scoring that spent its look.");
    rest.unshift(...ofBaseline);
    const [spent, own] = [rest.find(isScoring), rest.at(-1)];
    const isOwn = rest[0].spec === spent.spec && own.spec === last.spec && own.look === spent.look;
    demand(isOwn && spent.look !== null, "look", "The look is not that of the judged spec.", last.index);
  }

  #requireReceipt(isMarked) {
    if (this.#brokenRule?.entry === 0n) throw this.#brokenRule;
    const { first, last, counts } = this;
    const [, frozen, scored, inPrivate] = first;
    const hasPrivate = this.state.seal.get("private_rows") > 0n;
    const isWhole = counts.entries === 3 + hasPrivate + isMarked && !counts.parts;
    const hasScore = isWhole && frozen.body && isScoring(scored);
    demand(hasScore, "complete", "It lacks an entry of a receipt, or has one more.");
    demand(scored.look !== null, "look", "The submission has no look.", scored.index);
    const isFrozen = isFreezing(frozen) && specKey(frozen) === specKey(scored);
    demand(isFrozen, "frozen", "The scored spec is not the frozen one.", scored.index);
    const isPaired = !hasPrivate || isPrivateHalf(inPrivate, scored);
    demand(isPaired, "once", "These are not the submission's private scores.", inPrivate?.index);
    const endsWithLeak = isLeakMark(last) && last.body && specKey(last) === specKey(scored);
    demand(endsWithLeak || !isMarked, "complete", "It does not end with its spec's leak.");
    for (const entry of first) if (entry.body) checkBody(entry);
    this.ran = ranIn(scored, frozen.pipeline);
    if (isMarked) first.pop();
  }
}

/** A pipeline's bundle is only a claim. While a job's score is sealed, so is its environment. */
function ranIn({ action, actor, body, index }, pipeline) {
  const ran = action === "submit" ? null : body?.get("ran");
  if (!ran && action !== "score_job") return null;
  const frozen = bundleIn(pipeline);
  demand(frozen, "frozen", "The pipeline names no bundle to run.", index);
  const runner = action === "score_job" ? actor : ran.get("runner");
  const proved = { runner, ...frozen, environment: ran?.get("environment") };
  demand(!ran || says(ran, proved), "frozen", "What was run is not what was frozen.", index);
  return proved;
}
