// Telling the reader what was proved. Whatever comes from a file is added as text, never as markup.

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

// Controls, and marks that turn the direction of writing, could disguise their neighbours.
const visible = (text) =>
  String(text).replace(
    /(?!\n)\p{C}/gu,
    (mark) => `\\u${mark.codePointAt(0).toString(16).padStart(4, "0")}`,
  );
const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count == 1 ? one : many}`;
const when = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
const notice = (kind, title, ...lines) =>
  element(
    "div",
    `notice ${kind}`,
    element("h2", "", title),
    ...lines.map((line) => line && element("p", "", visible(line))),
  );

function pairs(facts) {
  const known = Object.entries(facts).filter(([, value]) => value);
  const rows = known.map(([name, value]) =>
    element("div", "", element("dt", "", name), element("dd", "", visible(value))),
  );
  return element("dl", "pairs", ...rows);
}

function table(title, heads, rows) {
  const line = (tag, cells) =>
    element("tr", "", ...cells.map((cell) => element(tag, "", visible(cell))));
  const body = element("tbody", "", ...rows.map((row) => line("td", row)));
  const whole = element("table", "", element("thead", "", line("th", heads)), body);
  return Object.assign(element("div", "rows", whole), {
    tabIndex: 0,
    role: "group",
    ariaLabel: title,
  });
}

/** A score's value and interval, padded to the same places as Holdout prints them. Nothing is rounded. */
function figures(score) {
  const places = (number) => /^-?\d+\.?(\d{0,12})$/.exec(number)?.[1].length ?? Infinity;
  const padded = (number, digits) =>
    digits > 12 ? String(number) : number.toLocaleString("en", { minimumFractionDigits: digits });
  const [value, low, high, step] = [...SCORE_KEYS, "step"].map((key) => score.get(key));
  const most = Math.max(...[value, low, high].map(places));
  const own = Is.number(step) && step ? Math.max(places(value), places(step)) : most;
  return [padded(value, own), `${padded(low, most)} to ${padded(high, most)}`];
}

function scoreLines(entry, key) {
  const scores = entry.body?.get(key);
  if (!Is.scores(scores)) return [];
  const failed = entry.body.get("failed");
  return [
    ...[...scores].map(([metric, score]) => [metric, ...figures(score)]),
    ...(Is.texts(failed) ? failed : []).map((metric) => [metric, "not computed", ""]),
  ];
}

function textOf(entry, key) {
  const value = entry?.body?.get(key);
  return Is.text(value) ? value : null;
}

/** RFC 8785 text with line breaks and indents, and otherwise as it was hashed. */
function indented(text) {
  let depth = 0;
  const newLine = (step) => `\n${"  ".repeat((depth += step))}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token.length > 1) return token;
    if (token === ":") return ": ";
    return "}]".includes(token) ? newLine(-1) + token : token + newLine(token === "," ? 0 : 1);
  });
}

function leakSentence(leak) {
  const [rows, of] = [leak.get("rows"), leak.get("of")].map((n) => n.toLocaleString("en"));
  const [reason, transform] = [leak.get("reason"), leak.get("transform")];
  const dropped = leak.get("dropped");
  let cause = `${rows} of ${of} test rows leaked into its training data`;
  if (Is.text(transform) && transform) cause = `${transform} was fitted on rows outside its training data`;
  if (Array.isArray(dropped) && dropped.length && dropped.every(Is.text)) {
    cause = `It was made before an amendment dropped ${dropped.join(", ")}`;
  }
  return [
    cause,
    leak.get("ranked") === true ? "." : ", so it has no rank.",
    leak.get("found_later") === true ? " That was found after it was scored." : "",
    Is.text(reason) && reason ? ` Scored anyway: ${reason}` : "",
  ].join("");
}

const ON_TRUST =
  "The runner's operator, and whatever a bundle had memorised.";
const originOf = (fitted) => (fitted ? "Fitted and run" : fitted === false ? "Run" : "Declared");

function originFacts(ran, { action, body }) {
  if (action === "rescore" && !body) return {}; // which seals how it was made
  if (!ran) return { Declared: "A file was sent, and its pipeline is the sender's word." };
  const deed = ran.fitted ? "fitted the bundle without any test row, and then ran it on them" : "ran the bundle on the test inputs";
  return {
    [originOf(ran.fitted)]: `The runner ${ran.runner} ${deed}.`,
    Bundle: ran.bundle,
    Environment: ran.environment,
    "On trust": ON_TRUST,
  };
}

function erasedLooks(seal) {
  const looks = seal.get("erased_looks");
  return Is.count(looks) && looks && `The same rows had ${counted(looks, "look")} in sets that were erased before.`;
}

function receiptView({ leaks, ran, first: [seal, frozen, scored, inPrivate] }) {
  const leak = leaks.get(specKey(scored));
  const onPublic = scoreLines(scored, "scores").map((row) => [...row, inPrivate ? "public" : "all"]);
  const onPrivate = inPrivate
    ? scoreLines(inPrivate, "private_scores").map((row) => [...row, "private"])
    : [];
  const deed = (entry) => `${when(entry.time)} by ${entry.actor} (entry ${entry.index})`;
  const rows = [...onPublic, ...onPrivate];
  return [
    element(
      "p",
      "",
      "This spec was frozen, and then scored. A receipt shows nothing of other attempts or later leaks: an export does.",
    ),
    leak && element("p", "notice bad", visible(leakSentence(leak))),
    rows.length > 0 && table("Scores", ["Metric", "Score", "95% interval", "Rows"], rows),
    pairs({
      Name: textOf(frozen, "name"),
      Spec: scored.spec,
      Entrant: scored.entrant,
      [frozen.action === "inherit" ? "Inherited" : "Frozen"]: deed(frozen),
      [scored.action === "rescore" ? "Rescored" : "Scored"]: deed(scored),
      ...originFacts(ran, scored),
      "Not fresh": erasedLooks(seal.body),
      Inputs: seal.body.get("hidden_inputs") && "The set was sealed with hidden inputs.",
      Look: `${scored.look}${scored.outcome === "known" ? ", spent earlier on the same predictions" : ""}`,
      Caution:
        scored.body?.get("by_custodian") === true &&
        "A custodian submitted it, who may have seen the labels.",
      Withheld:
        [scored, inPrivate].some((entry) => entry && !entry.body) &&
        "A score is sealed in this receipt. Ask for it again once it is released.",
    }),
    element(
      "details",
      "",
      element("summary", "", ran ? "The pipeline" : "The pipeline, as declared"),
      element("pre", "", visible(indented(frozen.pipeline))),
    ),
  ];
}

function gateView({ first, last }) {
  const deed = (entry) => entry && `${when(entry.time)} by ${entry.actor} (entry ${entry.index})`;
  const [rule, promotion] = ["set_gate", "promote"].map((action) => first.find((entry) => entry.action === action));
  const began = first.find((entry) => entry.action === "queue_job" || isScoring(entry));
  const isUnchanged = began.spec === last.body.get("baseline");
  const spent = isUnchanged ? first.at(-2) : began;
  const stood = isUnchanged
    ? "This spec has the baseline's own predictions, and so passes unchanged."
    : "The rule and the baseline were logged before this spec's look.";
  return [
    element("p", "", `${stood} Only an export shows that no other rule or baseline came in between.`),
    pairs({
      Verdict: last.body.get("verdict"),
      Spec: last.spec,
      Baseline: last.body.get("baseline"),
      "Rule set": deed(rule),
      "Baseline promoted": deed(promotion),
      [spent.action === "queue_job" ? "Queued" : "Scored"]: deed(spent),
      Judged: deed(last),
      Tried: counted(last.body.get("candidates"), "candidate"),
    }),
    element("details", "", element("summary", "", "The rule"), element("pre", "", visible(indented(rule.bodyText)))),
  ];
}

function historyView({ kind, counts, done, last, submissions, leaks, erasure, remains, state: { run, sealedRescores, ledgers, seal } }) {
  const fitted = [...run.values()].filter(Boolean).length;
  const failedJobs = [...ledgers.values()].reduce((total, ledger) => total + ledger.failedJobs, 0);
  const sum = (...actions) => actions.reduce((total, action) => total + (done.get(action) ?? 0), 0);
  const rows = submissions.map((entry) => {
    const [metric = "", value = "sealed", interval = ""] = scoreLines(entry, "scores")[0] ?? [];
    const mark = leaks.has(specKey(entry)) ? " (leak)" : "";
    const isTold = entry.body || entry.action !== "rescore";
    const origin = run.size ? [isTold ? originOf(run.get(specKey(entry))) : ""] : [];
    return [entry.entrant, entry.spec.slice(7, 19), entry.look, metric, `${value}${mark}`, interval, ...origin];
  });
  const title =
    counts.scored > rows.length ? `The first ${rows.length} submissions` : "The submissions";
  const kept =
    "Each spec was frozen before it was scored, and scored once, within the budget and the dates";
  const scope =
    kind === "export"
      ? `${kept}, by someone who held the role.`
      : `${kept}. This is one entrant's part: it shows neither roles nor that no entry is left out.`;
  return [
    erasure &&
      element(
        "p",
        "notice warn",
        visible(`The set was erased at ${when(erasure.time)} by ${erasure.actor}: ${textOf(erasure, "reason")}`),
      ),
    element("p", "", scope),
    ...[...leaks].slice(0, MOST_KEPT).map(([key, leak]) => {
      const [entrant, spec] = JSON.parse(key);
      const whose = entrant === "everyone" ? "" : ` of ${entrant}`;
      const told = `Spec ${String(spec).slice(7, 19)}${whose}: ${leakSentence(leak)}`;
      return element("p", "notice bad", visible(told));
    }),
    pairs({
      "Up to": when(last.time),
      Restated:
        erasure &&
        `${counted(remains.length, "entry", "entries")} lost their free text. Their budgets, dates and scores are as the vault restated them. Add earlier files to check the rules there.`,
      "Not fresh": erasedLooks(seal),
      Entries: `${counts.entries.toLocaleString("en")}, of which ${counts.sealed.toLocaleString("en")} with details ${erasure ? "erased or " : ""}withheld`,
      Specs: `${sum("freeze", "inherit").toLocaleString("en")} frozen and ${counts.scored.toLocaleString("en")} scored, for ${counted(sum(...SCORINGS), "look")}`,
      Inputs:
        seal.get("hidden_inputs") &&
        `Hidden, and only jobs were scored.${kind === "export" ? " Until retirement, only runners got them." : ""}`,
      Predictions:
        run.size &&
        `${fitted} fitted and run, ${run.size - fitted} run and ${counts.scored - run.size - sealedRescores} declared. ` +
          "Each job was of its spec's bundle, and was answered by the runner that leased it.",
      "On trust": run.size && ON_TRUST,
      "Failed jobs": failedJobs && `${failedJobs} saw the test rows and got no score.`,
      Verdicts: sum("gate") && `${sum("gate")}, each by the rule and the baseline that stood before its look.`,
      Refused: counted(counts.refused, "request"),
      "Top-ups": sum("top_up"),
      Restores:
        sum("restore") &&
        `${sum("restore")}. What happened between a backup and its restore is lost.`,
      Contents:
        counts.parts &&
        `${counted(counts.parts, "part")} of labels and predictions, as logged. No score was recomputed.`,
    }),
    rows.length > 0 &&
      element(
        "details",
        "",
        element("summary", "", title),
        table(title, ["Entrant", "Spec", "Look", "Metric", "Score", "95% interval", ...(run.size ? ["Predictions"] : [])], rows),
      ),
  ];
}

function reportView({ logged: { history, entry } }) {
  return [
    element("p", "", "This is the report as the vault wrote it."),
    pairs({
      Written: `${when(entry.time)} for ${entry.actor}`,
      "SHA-256": `Logged in entry ${entry.index} of ${history.name}`,
    }),
  ];
}

const VIEWS = {
  receipt: receiptView,
  verdict: gateView,
  export: historyView,
  extract: historyView,
  report: reportView,
};
// For each state, its colour and its name.
const STATES = {
  verified: ["good", "Verified"],
  failed: ["bad", "Not verified"],
  upgrade: ["warn", "Needs an upgrade"],
  unchecked: ["warn", "Not checked"],
};

function stateOf(error) {
  if (!error) return "verified";
  if (error instanceof Fault) return "failed";
  return error instanceof UpgradeNeeded ? "upgrade" : "unchecked";
}

function fileView({ name, evidence, error }) {
  const state = stateOf(error);
  const [colour, verdict] = STATES[state];
  const kind = evidence?.kind ?? "file";
  const setName = textOf((evidence?.logged?.history ?? evidence)?.first[0], "name");
  const title = `${kind[0].toUpperCase()}${kind.slice(1)}${setName ? ` ${kind === "report" ? "on" : "of"} ${setName}` : ""}`;
  const heading = element("h3", "", visible(title), element("span", "hint", visible(name)));
  const card = element(
    "section",
    "card",
    element("div", "head", heading, element("span", `tag ${colour}`, verdict)),
    ...(error
      ? errorLines(error).map((line) => element("p", "", visible(line)))
      : provedView(evidence)),
  );
  card.dataset.verdict = state;
  return card;
}

function provedView(evidence) {
  const { vault, log, size } = evidence.checkpoint;
  const signed = `Signed by ${vault}: log ${log}, at ${counted(size, "entry", "entries")}.`;
  return [...(VIEWS[evidence.kind]?.(evidence) ?? []), element("p", "hint", visible(signed))];
}

function errorLines(error) {
  if (!(error instanceof Fault)) return [whyUnchecked(error)];
  const { check, entry, message } = error;
  const at = CHECKS.indexOf(check);
  const fails = `Check ${at + 1} (${check}) fails${entry === null ? "" : ` at entry ${entry}`}. ${message}`;
  if (at < CHECKS.indexOf("role") || at > CHECKS.indexOf("state")) return [fails];
  return [fails, "The signature and the hashes hold, so the vault itself signed this breach."];
}

function whyUnchecked(error) {
  if (error instanceof CannotCheck || error instanceof UpgradeNeeded) return error.message;
  return `The browser could not go through it (${error.message}). Choose it again, or use holdout verify.`;
}

function summaryLines({ verdicts, together }, state) {
  if (state === "verified") {
    if (verdicts.length === 1) return ["The vault signed all that is shown below."];
    const linked = together.isOneHistory
      ? "They belong to one history."
      : "They do not contradict each other, but only an export can show that they belong to one history.";
    return [`Each of the ${verdicts.length} files passes its checks. ${linked}`];
  }
  const lines = Object.entries(STATES).map(([listed, [, verdict]]) => {
    const names = verdicts.filter((file) => stateOf(file.error) === listed).map((file) => file.name);
    return names.length > 0 && `${verdict}: ${names.join(", ")}`;
  });
  return [
    ...(together.error ? errorLines(together.error) : []),
    ...(verdicts.length > 1 ? lines : []),
  ];
}

function verdictsView(found, state) {
  const [colour, verdict] = STATES[state];
  const isMixed = found.verdicts.some((file) => !file.error) && found.verdicts.some((file) => file.error);
  const title = isMixed ? "Not every file is verified" : verdict;
  return [notice(colour, title, ...summaryLines(found, state)), ...found.verdicts.map(fileView)];
}
