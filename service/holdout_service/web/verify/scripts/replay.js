// Replaying a log, in the numbered steps of docs/reference/formats.md. A new rule changes nothing here.

function replay(state, entry) {
  const { index, action, outcome, entrant } = entry;
  const change = KINDS.get(action)?.isChange && KINDS.get(action);
  if (index === 0n) checkSeal(entry);
  else if (outcome === "refused") return; // Step 1.
  else if (change) checkChange(state, change, entry);
  else checkRead(state, entry);
  // Step 5.
  for (const check of RULES.get(`${action} ${outcome}`) ?? [])
    check(state, entry, state.ledgers.of(entrant));
  if (change && outcome !== "replayed") state.counts.set(action, state.counts.of(action) + 1);
}

function checkSeal(entry) {
  const isSeal = entry.action === "seal" && entry.outcome === "ok" && entry.actor !== null;
  demand(isSeal, "state", "The log does not begin with a seal.");
  demand(entry.body, "complete", "The seal's body is not open.");
  checkBody(entry);
}

// Step 2.
function checkRead({ isWhole, people }, { actor, look }) {
  const isKnown = !isWhole || actor === null || people.hasHeld(actor, ROLES);
  demand(isKnown, "role", "Someone read the set who never had a role on it.");
  demand(look === null, "look", "A read names a look.");
}

function checkChange({ isWhole, people, counts }, { roles, mayBeSealed, followsErasure }, entry) {
  // Step 3.
  const isAllowed = !isWhole || !roles.length || people.holds(entry.actor, roles);
  demand(isAllowed, "role", `The actor had no role for ${entry.action}.`);
  demand(followsErasure || !counts.of("erase"), "state", "The set had been erased.");
  if (entry.outcome === "replayed") return;
  // Step 4.
  demand(entry.body || mayBeSealed, "complete", "A change's body is sealed.");
  demand(entry.outcome === "ok" || isScoring(entry), "form", "Only a submission can be known.");
  if (entry.body) checkBody(entry);
}
