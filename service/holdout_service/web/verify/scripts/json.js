// JSON, read more strictly than JSON.parse does: that keeps the last of two equal keys, and rounds
// large integers. Here an object is a Map, an integer a BigInt, and any other number a Number.

const CUT_SHORT = Symbol("the text ends inside a value");
const NUMBER = /-?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;
const WORDS = [
  ["null", null],
  ["true", true],
  ["false", false],
];
const DEEPEST = 500;

class JsonText {
  constructor(text) {
    this.text = text;
    this.at = 0;
  }

  /** The next character that is no white space, or "" at the end. */
  peek() {
    while (this.at < this.text.length && " \n\r\t".includes(this.text[this.at])) this.at++;
    return this.text.charAt(this.at);
  }

  take(expected) {
    const found = this.peek();
    if (!found) throw CUT_SHORT;
    if (!expected.includes(found)) throw new Fault("form", "This is not JSON of the right shape.");
    this.at++;
    return found;
  }

  /** Take an opening bracket, and tell whether anything comes before its closing one. */
  open(brackets) {
    this.take(brackets[0]);
    if (!this.peek()) throw CUT_SHORT;
    return this.peek() !== brackets[1] || !this.take(brackets[1]);
  }

  hasMore(brackets) {
    return this.take(`,${brackets[1]}`) === ",";
  }

  string() {
    this.take('"');
    const { text } = this;
    const start = this.at - 1;
    let end = start;
    for (let isEscaped = true; isEscaped;) {
      end = text.indexOf('"', end + 1);
      if (end < 0) throw CUT_SHORT;
      isEscaped = false;
      for (let before = end - 1; text[before] === "\\"; before--) isEscaped = !isEscaped;
    }
    this.at = end + 1;
    try {
      return JSON.parse(text.slice(start, this.at));
    } catch {
      throw new Fault("form", "A string has a control character or a broken escape.");
    }
  }

  key(known) {
    const key = this.string();
    demand(!known.has(key), "form", "An object repeats a key.");
    this.take(":");
    return key;
  }

  value(depth = 0) {
    demand(depth <= DEEPEST, "form", "Values are nested too deep.");
    const first = this.peek();
    if (first === '"') return this.string();
    if (first === "{") {
      const object = new Map();
      for (let more = this.open("{}"); more; more = this.hasMore("{}")) {
        object.set(this.key(object), this.value(depth + 1));
      }
      return object;
    }
    if (first === "[") {
      const list = [];
      for (let more = this.open("[]"); more; more = this.hasMore("[]")) {
        list.push(this.value(depth + 1));
      }
      return list;
    }
    return this.scalar();
  }

  scalar() {
    for (const [word, value] of WORDS) {
      if (this.text.startsWith(word, this.at)) {
        this.at += word.length;
        return value;
      }
    }
    NUMBER.lastIndex = this.at;
    const [digits, fraction, exponent] = NUMBER.exec(this.text) ?? [];
    if (!digits && this.text.length - this.at < "false".length) throw CUT_SHORT;
    demand(digits, "form", "This is not JSON.");
    this.at += digits.length;
    return fraction || exponent ? Number(digits) : BigInt(digits);
  }
}

function parseBody(text) {
  const json = new JsonText(text);
  try {
    const body = json.value();
    demand(body instanceof Map && !json.peek(), "form", "A body is not one JSON object.");
    return body;
  } catch (error) {
    throw error === CUT_SHORT ? new Fault("form", "A body is cut short.") : error;
  }
}

/** RFC 8785, which takes its numbers, strings and order of keys from JavaScript. */
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value instanceof Map) {
    const keys = [...value.keys()].sort();
    return `{${keys.map((key) => `${canonical(key)}:${canonical(value.get(key))}`).join(",")}}`;
  }
  if (typeof value === "string") return JSON.stringify(value.toWellFormed());
  return JSON.stringify(typeof value === "bigint" ? Number(value) : value);
}

function isCanonicalObject(text) {
  try {
    return canonical(parseBody(text)) === text;
  } catch (error) {
    if (error instanceof Fault) return false;
    throw error;
  }
}
