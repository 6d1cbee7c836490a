// Merkle trees (RFC 9162, section 2.1). Sizes and indexes are BigInts.

const leafHash = (leaf) => sha256([[0], utf8(leaf)]);
const nodeHash = (left, right) => sha256([[1], left, right]);

/** The largest power of two below `count`. */
const leftPart = (count) => 1n << BigInt((count - 1n).toString(2).length - 1);

/** Every full subtree's hash, at 64 bytes a leaf, so that any earlier root can be had. */
class Tree {
  #levels = [];

  // A level at a time: WebCrypto is far quicker with many hashes in flight than with one.
  async extend(hashes) {
    for (let height = 0; hashes.length; height++) {
      const level = (this.#levels[height] ??= new Hashes());
      const parents = [];
      for (const hash of hashes) {
        if (level.length % 2) parents.push(nodeHash(level.at(level.length - 1), hash));
        level.push(hash);
      }
      hashes = await Promise.all(parents);
    }
  }

  async root(size) {
    let root;
    for (let height = 0, count = Number(size); count; height++, count = Math.floor(count / 2)) {
      if (count % 2 === 0) continue;
      const subtree = this.#levels[height].at(count - 1);
      root = root ? await nodeHash(subtree, root) : subtree;
    }
    return toHex(root);
  }
}

class Hashes {
  static #IN_A_BLOCK = 1024;
  #blocks = [];
  length = 0;

  push(hash) {
    const place = this.length++ % Hashes.#IN_A_BLOCK;
    if (!place) this.#blocks.push(new Uint8Array(32 * Hashes.#IN_A_BLOCK));
    this.#blocks.at(-1).set(hash, 32 * place);
  }

  at(index) {
    const start = 32 * (index % Hashes.#IN_A_BLOCK);
    return this.#blocks[Math.floor(index / Hashes.#IN_A_BLOCK)].subarray(start, start + 32);
  }
}

const span = (start, end) => `${start}-${end}`;

/** The nodes that an inclusion proof shows, by their spans, or null if its length is wrong. */
async function nodesOnPath(hash, index, size, proof) {
  const steps = [];
  for (let start = 0n, end = size; end - start > 1n;) {
    const middle = start + leftPart(end - start);
    steps.unshift({ start, middle, end, isLeft: index < middle });
    if (index < middle) end = middle;
    else start = middle;
  }
  if (steps.length !== proof.length) return null;
  const nodes = new Map([[span(index, index + 1n), toHex(hash)]]);
  for (const [at, { start, middle, end, isLeft }] of steps.entries()) {
    nodes.set(isLeft ? span(middle, end) : span(start, middle), toHex(proof[at]));
    hash = await (isLeft ? nodeHash(hash, proof[at]) : nodeHash(proof[at], hash));
    nodes.set(span(start, end), toHex(hash));
  }
  return nodes;
}

/** The hash over a span of leaves, or null if these nodes do not give it. */
async function nodeFrom(nodes, start, end) {
  if (nodes.has(span(start, end))) return nodes.get(span(start, end));
  if (end - start === 1n) return null;
  const middle = start + leftPart(end - start);
  const left = await nodeFrom(nodes, start, middle);
  const right = left && (await nodeFrom(nodes, middle, end));
  return right && toHex(await nodeHash(fromHex(left), fromHex(right)));
}
