// Each file's own verdict, and whether several files tell one history (check 15).

/**
 * `verdicts` has each file's name, with its evidence or its error. `together` has the fault of the
 * files that passed, or else whether they are proved to be of one history.
 */
async function verifyFiles(files, keyText, watch) {
  const keys = await trustedKeys(keyText);
  const verdicts = [];
  for (const file of files) {
    const { name } = file;
    const read = async () => ({
      evidence: Object.assign(await verifyFile(file, keys, watch), { name }),
    });
    verdicts.push({ name, ...(await read().catch((error) => ({ error }))) });
    watch.signal.throwIfAborted();
  }
  const signed = verdicts.flatMap(({ evidence }) => evidence ?? []).filter(({ kind }) => kind !== "report");
  for (const verdict of verdicts.filter(({ evidence }) => evidence?.kind === "report")) {
    await checkReport(verdict.evidence, signed).catch((error) => (verdict.error = error));
  }
  const together = await checkOneHistory(signed).catch((error) => ({ error }));
  return { verdicts, together };
}

const logOf = ({ checkpoint }) => `${checkpoint.vault}/${checkpoint.log}`;
const isLater = (a, b) => a.epoch > b.epoch || (a.epoch === b.epoch && a.size > b.size);

function latestExport(all) {
  let latest = null;
  for (const evidence of all.filter(({ kind }) => kind === "export")) {
    if (!latest || isLater(evidence.checkpoint, latest.checkpoint)) latest = evidence;
  }
  return latest;
}

async function checkOneHistory(all) {
  if (all.length < 2) return { isOneHistory: true };
  const logs = new Set(all.map(logOf));
  demand(logs.size === 1, "one_history", "The files are of different test sets. Check them apart.");
  const latest = latestExport(all);
  if (latest) for (const evidence of all) await requireWithin(evidence, latest);
  else await requireNoContradiction(all);
  return { isOneHistory: latest !== null || (await allFollowFromTheLargest(all)) };
}

async function allFollowFromTheLargest(all) {
  const { nodes } = all.reduce((a, b) => (b.checkpoint.size > a.checkpoint.size ? b : a));
  const roots = await Promise.all(all.map((file) => nodeFrom(nodes, 0n, file.checkpoint.size)));
  return all.every(({ checkpoint }, at) => checkpoint.root === roots[at]);
}

async function requireWithin({ name, checkpoint, ruling }, whole) {
  const { epoch, size, root } = checkpoint;
  const isEarlier = epoch < whole.checkpoint.epoch;
  const wasRestored = isEarlier && whole.state.restores.at(-1)?.epoch > epoch;
  demand(!isEarlier || wasRestored, "one_history", `${whole.name} logs no restore since ${name}.`);
  const isInside = epoch <= whole.checkpoint.epoch && size <= whole.checkpoint.size;
  if (isInside && (await whole.tree.root(size)) === root) {
    for (const [index, values] of ruling) {
      const message = `${name} and ${whole.name} differ on entry ${index}: its erasure misstates it.`;
      demand((whole.ruling.get(index) ?? values) === values, "one_history", message);
    }
    return;
  }

  let why = `${name} and ${whole.name} disagree: the vault signed two histories.`;
  if (!isInside) why = `${name} reaches further than ${whole.name}. Ask for a fresh export.`;
  if (wasRestored) why = `A restore from a backup dropped entries that ${name} shows.`;
  throw new Fault("one_history", why);
}

async function requireNoContradiction(all) {
  const sizes = new Set(all.map((file) => file.checkpoint.size));
  const claims = new Map();
  for (const { name, kind, checkpoint, nodes, first } of all) {
    const own = [...nodes];
    for (const size of sizes) {
      const root = size < checkpoint.size && (await nodeFrom(nodes, 0n, size));
      if (root) own.push([span(0n, size), root]);
    }
    if (kind === "receipt") {
      const { entrant, spec, look, outcome, index } = first[2];
      own.push([canonical([entrant, spec]), index]);
      if (outcome === "ok") own.push([canonical([entrant, look]), index]);
    }
    for (const [subject, value] of own) {
      const earlier = claims.get(subject) ?? { name, value };
      if (earlier.value !== value) {
        throw new Fault(
          "one_history",
          `${earlier.name} and ${name} cannot both be true of one lawful history.`,
        );
      }
      claims.set(subject, earlier);
    }
  }
}
