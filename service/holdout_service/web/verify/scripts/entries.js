// One entry of a file: its leaf, its body and its pipeline (checks 1, 4 and 5).
// `KINDS` and `LATEST_VERSION` come from the declarations in holdout/protocol/actions.py.

// A leaf of any version, however late, begins and ends like this.
const START = String.raw`^\{"version":([1-9]\d{0,8}),"index":(0|[1-9]\d{0,17}),`;
const END = String.raw`"commitment":"([0-9a-f]{64})"\}$`;
const ANY_LEAF = new RegExp(`${START}[ -~]*${END}`);
const NAME = String.raw`(null|"(?:[ !#-\[\]-~]|\\["\\/]|\\u[0-9a-fA-F]{4})+")`;
const LEAF = new RegExp(
  START +
    String.raw`"time":"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z)","action":"([a-z_]+)",` +
    `"outcome":"(ok|replayed|known|refused)","actor":${NAME},"token":${NAME},"issuer":${NAME},` +
    String.raw`"entrant":${NAME},"spec":(null|"sha256:[0-9a-f]{64}"),"look":(null|[1-9]\d{0,17}),` +
    END,
);
const TIME = /^((?!0000)\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)$/;
const SALT = /^[0-9a-f]{32}$/;
const SCORE_KEYS = ["value", "low", "high"];
const ENTRY_KEYS = ["leaf", "salt", "body", "pipeline", "proof", "remains"];
const ROLES = ["custodian", "submitter", "reviewer", "runner"];
const FREEZES = ["freeze", "inherit"];
const SCORINGS = ["submit", "score_job", "rescore"];

const isText = (value) => typeof value === "string" && value.isWellFormed();
const isFreezing = ({ action, outcome }) => FREEZES.includes(action) && outcome === "ok";
const isScoring = ({ action, outcome }) =>
  SCORINGS.includes(action) && ["ok", "known"].includes(outcome);

/** Whether `entry` logs the private scores of that submission. */
function isPrivateHalf(entry, scoring) {
  const isSame = ["entrant", "spec", "look"].every((key) => entry[key] === scoring[key]);
  const isPrivate = entry.action === "score_private" && entry.outcome === "ok";
  return isPrivate && isSame && entry.index === scoring.index + 1n;
}

/** Microseconds since 1970, which is finer than a Date; null if it is no RFC 3339 time. */
function instant(text) {
  const [, day, clock, decimals = "", zone] = TIME.exec(text) ?? [];
  if (!day) return null;
  // Date.parse rolls 30 February over into March.
  const isReal = new Date(`${day}T${clock}Z`).toJSON()?.startsWith(`${day}T${clock}`);
  const milliseconds = Date.parse(`${day}T${clock}${zone}`);
  if (!isReal || Number.isNaN(milliseconds)) return null;
  return BigInt(milliseconds) * 1000n + BigInt(decimals.padEnd(6, "0").slice(0, 6));
}

/** Of a later version with other keys, only `version`, `index` and `commitment` are read. */
function readLeaf(text) {
  const fields = isText(text) && LEAF.exec(text);
  if (!fields) {
    const [, version, index, commitment] = (isText(text) && ANY_LEAF.exec(text)) || [];
    demand(Number(version) > LATEST_VERSION, "form", "The leaf is malformed.");
    return { version: Number(version), index: BigInt(index), commitment };
  }
  const [, version, index, time, action, outcome, actor, , , entrant, spec, look] = fields;
  const moment = instant(time);
  demand(moment !== null, "form", "The leaf's time does not exist.");
  return {
    version: Number(version),
    index: BigInt(index),
    time,
    moment,
    action,
    outcome,
    actor: JSON.parse(actor),
    entrant: JSON.parse(entrant),
    spec: JSON.parse(spec),
    look: look === "null" ? null : BigInt(look),
    commitment: fields.at(-1),
  };
}

/** The leaf's fields and the entry's texts. Nothing is proved yet. */
function entryOf(record, allowsOtherKeys) {
  const hasKeys = record instanceof Map && ENTRY_KEYS.slice(0, 3).every((key) => record.has(key));
  const isPlain =
    hasKeys && (allowsOtherKeys || [...record.keys()].every((key) => ENTRY_KEYS.includes(key)));
  demand(isPlain, "form", "An entry lacks a key, or has one that no proof covers.");
  const [leaf, salt, bodyText, pipeline, proof, remains] = ENTRY_KEYS.map((key) => record.get(key));
  const fields = readLeaf(leaf);
  demand(salt === null || isText(salt), "form", "The salt is not text.");
  demand(bodyText === null || isText(bodyText), "form", "The body is not text.");
  demand(pipeline === undefined || isText(pipeline), "form", "The pipeline is not text.");
  demand(proof === undefined || Array.isArray(proof), "form", "The proof is not a list.");
  demand(remains === undefined || isText(remains), "form", "The remains are not text.");
  const texts = { leaf, salt, bodyText, pipeline, remains };
  return Object.assign(fields, texts, { proof: proof?.map(hashFromBase64), body: null });
}

async function hashesOf({ leaf, salt, bodyText, pipeline }) {
  const [ofLeaf, ofBody, ofPipeline] = await Promise.all([
    leafHash(leaf),
    SALT.test(salt) && bodyText !== null && sha256([fromHex(salt), utf8(bodyText)]),
    pipeline !== undefined && sha256([utf8(pipeline)]),
  ]);
  return { ofLeaf, ofBody, ofPipeline };
}

/** Check the body and the pipeline against the leaf. Sets `entry.body` and `entry.isLater`. */
function openEntry(entry, { ofBody, ofPipeline }) {
  const isSealed = entry.salt === null && entry.bodyText === null;
  const isCommitted = isSealed || (ofBody && toHex(ofBody) === entry.commitment);
  demand(isCommitted, "commitment", "The body is not the one that the leaf commits to.");
  if (!isSealed) entry.body = parseBody(entry.bodyText);
  if (entry.remains !== undefined) {
    const mayBeErased = isSealed && !KINDS.get(entry.action)?.isTextless;
    demand(mayBeErased, "form", "Only a body that was erased has remains.");
    entry.body = parseBody(entry.remains);
  }
  entry.isLater = isLaterVersion(entry);
  if (entry.isLater) return;

  const needsPipeline = isFreezing(entry) && entry.body;
  demand(needsPipeline || !ofPipeline, "form", "An entry has a pipeline that no proof covers.");
  if (!needsPipeline) return;
  const isFrozen = ofPipeline && `sha256:${toHex(ofPipeline)}` === entry.spec;
  demand(isFrozen, "spec_hash", "The frozen pipeline is missing or changed.");
  demand(isCanonicalObject(entry.pipeline), "spec_hash", "The pipeline is not in RFC 8785 form.");
}

/**
 * An entry has exactly the version that its kind and its body need. Under a lower one, older
 * verifiers would overlook it, which is a fault. A higher one holds something unknown.
 */
function isLaterVersion({ version, action, outcome, body }) {
  const kind = KINDS.get(action);
  if (!kind) return version > 1;
  const used = kind.body.filter(({ key }) => (body?.get(key) ?? null) !== null);
  const needed = (values) => Math.max(kind.version, ...values.map((value) => value.version));
  const lowest = outcome === "refused" ? 1 : needed(used);
  demand(version >= lowest, "form", `This ${action} needs leaf version ${lowest}.`);
  return version > (body ? lowest : needed(kind.body));
}

// The forms that a body's declared keys can have.
const Is = {
  text: (value) => typeof value === "string",
  count: (value) => typeof value === "bigint" && value >= 0n,
  flag: (value) => typeof value === "boolean",
  time: (value) => typeof value === "string" && instant(value) !== null,
  texts: (value) => Array.isArray(value) && value.every(Is.text),
  object: (value) => value instanceof Map,
  number: (value) => Number.isFinite(typeof value === "bigint" ? Number(value) : value),
  role: (value) => ROLES.includes(value),
  score: (value) => Is.object(value) && SCORE_KEYS.every((key) => Is.number(value.get(key))),
  scores: (value) => Is.object(value) && [...value.values()].every(Is.score),
  leak: (value) => Is.object(value) && Is.count(value.get("rows")) && Is.count(value.get("of")),
  ran: (value) =>
    Is.object(value) &&
    ["runner", "bundle", "environment"].every((key) => Is.text(value.get(key))) &&
    Is.flag(value.get("fitted")),
};

function checkBody({ index, action, body }) {
  for (const { key, form, nullable, version } of KINDS.get(action).body) {
    const isUnset = (body.get(key) ?? null) === null;
    const fits = isUnset ? version > 1 || (nullable && body.has(key)) : Is[form](body.get(key));
    demand(fits, "form", `The body's ${key} is missing or malformed.`, index);
  }
}

/** What a body and its remains must agree on, as text. Null if there is nothing. */
function rulingValues({ action, outcome, body }) {
  const kind = KINDS.get(action);
  if (!body?.size || outcome !== "ok" || !kind || kind.isTextless) return null;
  const keys = kind.body.filter(({ form }) => !["scores", "leak", "ran"].includes(form));
  const asText = (_, value) => (typeof value === "bigint" ? String(value) : value);
  return keys.length ? JSON.stringify(keys.map(({ key }) => body.get(key) ?? null), asText) : null;
}

/** What a spec with the same predictions must get too, as text. */
function resultIn(body) {
  const numbers = ([name, score]) => [name, SCORE_KEYS.map((key) => score.get(key))];
  const scores = new Map([...body.get("scores")].map(numbers));
  return canonical([body.get("predictions_fingerprint"), scores]);
}

/** What a score must say of the bundle that a checked pipeline names. Null if it names none. */
function bundleIn(pipeline) {
  const named = pipeline.includes('"bundle":') && JSON.parse(pipeline).bundle;
  if (!named || typeof named !== "object") return null;
  const { digest, command, fit, ...others } = named;
  const texts = [digest, command, ...(fit === undefined ? [] : [fit])];
  const isWhole = !Object.keys(others).length && texts.every((text) => Is.text(text) && text);
  return isWhole && /^[0-9a-f]{64}$/.test(digest) ? { bundle: digest, fitted: !!fit } : null;
}

/** Whether a body, or its `ran`, has each of these values. */
const says = (body, values) => Object.entries(values).every(([key, value]) => body.get(key) === value);
