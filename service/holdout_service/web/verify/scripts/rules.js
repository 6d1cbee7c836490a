// The rules of a test set's log (checks 9 to 14). Each is one function, which `replay` calls for the
// entries that it names, in the order of this file. By then the actor's role and the body's declared
// keys have been checked. Each has a twin of the same name in holdout/protocol/evidence/rules.py.

/** What the rules remember of one entrant. */
class Ledger {
  frozen = new Set();
  scored = new Map(); // each spec's look
  looks = []; // each one's result, or null while it is sealed
  looksByDay = new Map();
  extraLooks = 0n;
  plans = new Map();
  reserved = new Set();
  isDisqualified = false;
  bundles = new Map(); // of each spec that names one; null while its freeze is sealed
  jobs = new Map(); // under way, by their specs
  failedJobs = 0; // on the test rows

  countLook(day, change) {
    this.looksByDay.set(day, (this.looksByDay.get(day) ?? 0) + change);
  }
}

/** What the rules remember of the gate. A set that has one has only one entrant. */
class Gate {
  terms = { rule: null, promotion: null, baseline: null }; // two indexes, and the promoted spec
  submittersPromote = false;
  queued = new Map(); // the terms, by spec
  looks = new Map(); // the terms, by look
  unchanged = new Map(); // the terms, by spec
  tried = new DefaultMap(() => 0); // by the baseline's look
  verdicts = new Map(); // by spec
}

/** What the rules remember of the entries so far. */
class SetState {
  isWhole; // An extract lacks the grants, so roles are checked only over a whole log.
  seal = null; // its body
  counts = new DefaultMap(() => 0); // of earlier changes
  people = new People();
  entrants = new Map(); // whom a user is bound to
  ledgers = new DefaultMap(() => new Ledger());
  extraLooks = 0n;
  opensAt = null;
  closesAt = null;
  gate = new Gate();
  lastScoring = null;
  run = new Map(); // whether each score from a job was fitted, by `specKey`
  sealedRescores = 0; // which do not tell whether they were
  restores = []; // the `index` of each, and the `epoch` that it began
}

const RULES = new DefaultMap(() => []); // by "action outcome"

/** `check(state, entry, ledger)` gets the entrant's ledger. `entry.body` is a Map, or null if sealed. */
function rule(actions, check, outcomes = ["ok", "known"]) {
  for (const action of actions)
    for (const outcome of outcomes) RULES.of(`${action} ${outcome}`).push(check);
}

const UNREFUSED = ["ok", "known", "replayed"];
const OVERSEERS = ["custodian", "reviewer"];
const ENTERING = ["freeze", "submit", "queue_job", "plan", "pick"];
const FREE_FAILURES = 3;
const isSuccessor = (state) => (state.seal.get("amends") ?? null) !== null;

rule(["seal"], function sealed_once(state, { index, actor, body }) {
  demand(index === 0n, "state", "It was sealed twice.");
  state.seal = body;
  state.people.grant(actor, "custodian", null);
});

const ROLE_CHANGES = ["grant", "add_runner", "revoke", "transfer", "join_team", "leave_team"];
rule(ROLE_CHANGES, function roles({ people }, entry) {
  const { action, body } = entry;
  if (action === "grant") people.grant(body.get("who"), body.get("role"), body.get("members"));
  if (action === "add_runner") people.grant(body.get("who"), "runner", null);
  if (action === "revoke") people.revoke(body.get("who"));
  if (action === "transfer") people.transfer(body.get("to"));
  if (action === "join_team") people.join(body.get("team"), body.get("user"));
  if (action === "leave_team") people.leave(body.get("team"), body.get("user"));
});

rule(
  [...ENTERING, "abandon_plan"],
  function own_entrant(state, { action, outcome, actor, entrant }) {
    if (!state.isWhole) return;
    let fits = entrant === actor || state.people.pastTeams.of(actor).has(entrant);
    if (isSuccessor(state)) fits = entrant !== null;
    if (state.people.hasHeld(actor, OVERSEERS)) fits = entrant === "baselines";
    if (!state.seal.get("competition")) fits = entrant === "everyone";
    fits &&= (state.entrants.get(actor) ?? entrant) === entrant;
    demand(fits, "role", "The actor acted for an entrant that is not their own.");
    if (action === "freeze" || (action === "submit" && outcome !== "replayed"))
      state.entrants.set(actor, entrant);
  },
  UNREFUSED,
);

rule([...ENTERING, "top_up", "reschedule"], function unclosed({ counts }) {
  const isClosed = counts.of("close") || counts.of("amend");
  demand(!isClosed, "state", "It happened after the set was closed.");
});

rule(["seal", "reschedule"], function dates(state, { body }) {
  state.opensAt = instant(body.get("opens_at"));
  state.closesAt = instant(body.get("closes_at"));
});

rule(ENTERING, function in_time({ opensAt, closesAt, isWhole, people }, { moment, actor }) {
  demand(closesAt === null || moment < closesAt, "state", "It happened after the deadline.");
  const isEarly = opensAt !== null && moment < opensAt;
  const mayBegin = !isEarly || (isWhole && people.holds(actor, OVERSEERS));
  demand(mayBegin, "state", "It happened before the set opened.");
});

rule([...ENTERING, "disqualify"], function qualified(state, { action, body }, ledger) {
  if (action === "disqualify") ledger.isDisqualified = !body.get("undo");
  else demand(!ledger.isDisqualified, "state", "The entrant was disqualified.");
});

rule(["inherit", "rescore"], function inherited_first(state) {
  const isAtStart = isSuccessor(state) && !state.counts.of("freeze") && !state.counts.of("submit");
  demand(isAtStart, "state", "Only a successor inherits, and only at its start.");
});

rule(FREEZES, function frozen_once(state, { spec }, { frozen }) {
  demand(spec !== null, "form", "A freeze names no spec.");
  demand(!frozen.has(spec), "once", "A spec was frozen twice.");
  frozen.add(spec);
});

rule(FREEZES, function bundles(state, { spec, pipeline }, ledger) {
  const named = pipeline === undefined ? null : bundleIn(pipeline);
  if (named || pipeline === undefined) ledger.bundles.set(spec, named);
});

const requireBundle = ({ bundles }, spec, ran) => {
  const fits = bundles.has(spec) && says(ran, bundles.get(spec) ?? {});
  demand(fits, "frozen", "A spec was not frozen with the bundle of its job.");
};

const jobUnderWay = ({ jobs }, spec, id) => {
  const job = jobs.get(spec);
  demand(job && (id ?? job.id) === job.id, "state", "No such job was under way.");
  return job;
};

rule(["queue_job", "submit"], function one_job(state, { spec }, { jobs }) {
  demand(!jobs.has(spec), "once", "A job of the same spec was under way.");
});

rule(["queue_job"], function queued(state, { spec, time, body }, ledger) {
  demand(ledger.frozen.has(spec), "frozen", "A job was queued before its spec was frozen.");
  requireBundle(ledger, spec, body);
  demand(!ledger.scored.has(spec), "once", "A job was queued for a spec that had its score.");
  ledger.jobs.set(spec, {
    id: body.get("job"),
    day: time.slice(0, 10),
    isPlanned: ledger.reserved.has(spec),
    ran: { bundle: body.get("bundle"), fitted: body.get("fitted") },
  });
  ledger.reserved.add(spec);
});

rule(["lease_job"], function leased(state, { spec, actor, body }, ledger) {
  const { ran } = jobUnderWay(ledger, spec, body.get("job"));
  Object.assign(ran, { runner: actor, environment: body.get("environment") });
});

rule(["score_job"], function run_as_leased(state, entry, ledger) {
  const { day, ran } = jobUnderWay(ledger, entry.spec);
  demand(ran.runner === entry.actor, "role", "The runner did not hold the job's latest lease.");
  const fits = !entry.body || says(entry.body.get("ran"), ran);
  demand(fits, "frozen", "What was run is not what was queued and leased.");
  ledger.jobs.delete(entry.spec);
  if (entry.outcome === "known") ledger.countLook(day, -1);
  state.run.set(specKey(entry), ran.fitted);
});

rule(["rescore"], function run_before(state, entry, ledger) {
  const ran = entry.body?.get("ran");
  if (!entry.body) state.sealedRescores++;
  if (!ran) return;
  requireBundle(ledger, entry.spec, ran);
  state.run.set(specKey(entry), ran.get("fitted"));
});

rule(["fail_job", "cancel_job"], function unscored(state, { spec, body }, ledger) {
  const { day, isPlanned } = jobUnderWay(ledger, spec, body.get("job"));
  ledger.jobs.delete(spec);
  if (!isPlanned) ledger.reserved.delete(spec);
  const costsLook = body.get("on_test_rows") && ++ledger.failedJobs > FREE_FAILURES;
  if (!costsLook) ledger.countLook(day, -1);
});

rule(["amend", "reveal", "retire"], function jobs_ended({ ledgers }) {
  demand([...ledgers.values()].every(({ jobs }) => !jobs.size), "state", "A job was still under way.");
});

rule(SCORINGS, function scored_once(state, entry, { frozen, scored, reserved }) {
  demand(frozen.has(entry.spec), "frozen", "A spec was scored before it was frozen.");
  demand(!scored.has(entry.spec), "once", "A spec was scored twice.");
  scored.set(entry.spec, entry.look);
  reserved.delete(entry.spec);
  state.lastScoring = entry;
});

rule(SCORINGS, function looks_in_order(state, { outcome, look, body }, { looks }) {
  const result = body && resultIn(body);
  if (outcome === "ok") {
    demand(look === BigInt(looks.length + 1), "look", "The look is not the entrant's next.");
    looks.push(result);
  } else {
    const isKnown = look !== null && looks[Number(look) - 1] === result;
    demand(isKnown, "look", "A free score is not that of a look that was spent.");
  }
});

rule(
  ["submit"],
  function true_repeat(state, { spec, look }, { scored }) {
    demand(scored.get(spec) === look, "once", "A replay repeats no earlier score.");
  },
  ["replayed"],
);

rule(["score_private"], function private_half({ lastScoring }, entry) {
  const follows = lastScoring && isPrivateHalf(entry, lastScoring);
  demand(follows, "once", "A private score does not follow its submission.");
});

rule(["mark_leak"], function leak_of_a_score(state, { spec }, { scored }) {
  demand(scored.has(spec), "state", "A leak was marked on a spec without a score.");
});

rule(["plan", "abandon_plan"], function reservations(state, { action, body }, ledger) {
  if (action === "abandon_plan") {
    for (const spec of ledger.plans.get(body.get("plan")) ?? []) ledger.reserved.delete(spec);
    return;
  }
  for (const spec of body.get("specs")) {
    demand(ledger.frozen.has(spec), "frozen", "A plan has a spec that is not frozen.");
    if (!ledger.scored.has(spec)) ledger.reserved.add(spec);
  }
  ledger.plans.set(body.get("plan"), body.get("specs"));
});

rule(["top_up"], function top_ups(state, { entrant, body }, ledger) {
  (entrant === null ? state : ledger).extraLooks += body.get("looks");
});

rule([...SCORINGS, "queue_job", "plan"], function budget(state, { action, outcome }, ledger) {
  const total = state.seal.get("looks") + state.extraLooks + ledger.extraLooks;
  let taken = ledger.looks.length + ledger.reserved.size;
  // A plan's failures can overdraw. That stops neither a job under way nor a free score.
  if (outcome === "ok" && action !== "score_job") taken += Math.max(0, ledger.failedJobs - FREE_FAILURES);
  demand(taken <= total, "budget", "The budget of looks was overspent.");
});

rule(
  ["submit", "queue_job"],
  function daily_budget({ seal }, { time }, ledger) {
    const day = time.slice(0, 10);
    ledger.countLook(day, 1);
    const fits = ledger.looksByDay.get(day) <= (seal.get("looks_per_day") ?? Infinity);
    demand(fits, "budget", "The day's budget of looks was overspent.");
  },
  ["ok"],
);

rule(["pick"], function finals({ seal }, { body }, { scored }) {
  const specs = body.get("specs");
  const fit = specs.length <= (seal.get("finals") ?? 0) && specs.every((spec) => scored.has(spec));
  demand(fit, "budget", "The finals are too many, or not all scored.");
});

rule(["set_gate", "promote", "gate"], function shared_gate({ seal }) {
  demand(!seal.get("competition"), "state", "A competition has no gate.");
});

rule(["set_gate"], function gate_rule({ gate }, { index, body }) {
  gate.terms = { ...gate.terms, rule: index };
  gate.submittersPromote = body.get("submitters_promote");
});

rule(["promote"], function promoted({ gate, isWhole, people }, { index, actor, spec }, { scored }) {
  demand(scored.has(spec), "state", "A spec without a score was promoted.");
  const verdict = gate.verdicts.get(spec);
  const isPresent = scored.get(verdict?.get("baseline")) === scored.get(gate.terms.baseline);
  const passed = verdict && isPresent && says(verdict, { verdict: "pass", rule: gate.terms.rule });
  const isAllowed = !isWhole || people.holds(actor, ["custodian"]) || (gate.submittersPromote && passed);
  demand(isAllowed, "role", "Only a custodian could promote that spec.");
  gate.terms = { ...gate.terms, promotion: index, baseline: spec };
});

rule(
  ["queue_job", "submit", "score_job"],
  function terms_of_a_look({ gate }, { action, spec, look }, { scored }) {
    if (action === "queue_job") return void gate.queued.set(spec, gate.terms);
    const terms = action === "score_job" ? gate.queued.get(spec) : gate.terms;
    const baseline = scored.get(terms.baseline);
    gate.looks.set(look, terms);
    gate.tried.set(baseline, gate.tried.of(baseline) + 1);
  },
  ["ok"],
);

rule(
  ["submit", "score_job"],
  function unchanged({ gate }, { spec, look }, { scored }) {
    if (look === scored.get(gate.terms.baseline)) gate.unchanged.set(spec, gate.terms);
  },
  ["known"],
);

rule(["gate"], function judged_as_it_stood(state, { spec, body }, { scored }) {
  const { verdicts, looks, unchanged, tried } = state.gate;
  demand(!verdicts.has(spec), "once", "A spec got a second verdict.");
  const terms = unchanged.get(spec) ?? looks.get(scored.get(spec));
  demand(terms && says(body, terms), "state", "The rule and the baseline are not those that stood before the look.");
  const more = body.get("candidates") - BigInt(tried.of(scored.get(terms.baseline)));
  demand(more === 0n || (more > 0n && isSuccessor(state)), "look", "The candidates are miscounted.");
  verdicts.set(spec, body);
});

rule(
  ["gate"],
  function same_verdict({ gate }, { spec }) {
    demand(gate.verdicts.has(spec), "once", "A replay repeats no earlier verdict.");
  },
  ["replayed"],
);

rule(["reveal", "retire"], function closed_first({ counts }) {
  demand(counts.of("close"), "state", "It happened before the set was closed.");
});

function labels_free({ isWhole, people, counts }, { actor }) {
  demand(!isWhole || people.hasHeld(actor, ["custodian"]), "role", "Labels went to no custodian.");
  demand(counts.of("retire"), "state", "Labels left the vault before retirement.");
}
rule(["fetch_labels"], labels_free, UNREFUSED);

rule(["export"], function parts_free(state, entry) {
  if (entry.body.get("parts")) labels_free(state, entry);
});

rule([...SCORINGS, "queue_job"], function only_jobs({ seal, people }, { action, outcome, actor, body }) {
  if (!seal.get("hidden_inputs")) return;
  const isFile = action === "submit" || (action === "rescore" && body && !body.get("ran"));
  demand(!isFile, "state", "The inputs are hidden, and this score is of no job.");
  demand(action !== "score_job" || outcome !== "known", "look", "The inputs are hidden, and this job cost no look.");
  const hadInputs = people.hasHeld(actor, ["runner"]) && !people.hasHeld(actor, ["custodian"]);
  demand(action !== "queue_job" || !hadInputs, "role", "A runner of the hidden inputs queued a job.");
});

rule(
  ["fetch_inputs", "fetch_job_inputs"],
  function inputs_hidden({ seal, isWhole, people, counts }, { action, actor }) {
    if (!seal.get("hidden_inputs")) return;
    const role = action === "fetch_job_inputs" ? "runner" : "custodian";
    demand(!isWhole || people.hasHeld(actor, [role]), "role", `Hidden inputs went to no ${role}.`);
    demand(role === "runner" || counts.of("retire"), "state", "Hidden inputs left before retirement.");
  },
  UNREFUSED,
);

rule(["erase"], function erased_on_record({ counts, ledgers }, { body }) {
  demand(!counts.of("erase"), "state", "The set had been erased.");
  const broken = body.get("broken");
  demand(broken === null, "state", `Entry ${broken} failed a check before the erasure.`);
  const looks = [...ledgers.values()].reduce((total, ledger) => total + ledger.looks.length, 0);
  demand(body.get("looks") === BigInt(looks), "look", `The looks that had been spent were ${looks}.`);
});

rule(["restore"], function later_epoch({ restores }, { index, body }) {
  const epoch = body.get("epoch");
  demand(epoch > (restores.at(-1)?.epoch ?? 1n), "state", "A restore begins no higher epoch.");
  restores.push({ index, epoch });
});
