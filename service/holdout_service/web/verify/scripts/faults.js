// What can be wrong with a file. The checks and their numbers are those of docs/reference/formats.md.

const CHECKS = [
  "form",
  "signature",
  "index",
  "commitment",
  "spec_hash",
  "root",
  "complete",
  "contents",
  "role",
  "frozen",
  "once",
  "look",
  "budget",
  "state",
  "one_history",
  "report",
];

class Fault extends Error {
  constructor(check, message, entry = null) {
    super(message);
    Object.assign(this, { check, entry });
  }
}

/** No verdict: the key or the browser is at fault, or a report lacks its export. */
class CannotCheck extends Error {}

/** A later Holdout's rules may differ, so what it wrote neither passes nor counts as forged. */
class UpgradeNeeded extends Error {
  constructor(what) {
    const advice = "If a later Holdout wrote it, that version's Verify page can.";
    super(`${what}, which this page cannot check. ${advice}`);
  }
}

function demand(holds, check, message, entry) {
  if (!holds) throw new Fault(check, message, entry);
}

/** Run `step`, and name `entry` in any fault that names none yet. */
function atEntry(entry, step) {
  try {
    return step();
  } catch (error) {
    if (error instanceof Fault) error.entry ??= entry;
    throw error;
  }
}
