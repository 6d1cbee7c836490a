// A file as text, a piece at a time, so that its size costs no memory.

const PIECE = 1 << 20;
const LONGEST_VALUE = 1 << 27;

class Source extends JsonText {
  #pieces;
  #hasEnded = false;

  constructor(file, onProgress) {
    super("");
    this.#pieces = decoded(file, onProgress);
  }

  /** Run `step` on this text. If the text ends under it, read on and run it again. */
  async read(step) {
    for (;;) {
      const start = this.at;
      try {
        return step(this);
      } catch (error) {
        if (error !== CUT_SHORT) throw error;
        this.at = start;
        demand(await this.#readOn(), "form", "The file is cut short.");
      }
    }
  }

  /** Like `peek`, and "" only at the end of the file. */
  async next() {
    while (!this.peek() && (await this.#readOn()));
    return this.peek();
  }

  async rest(longest) {
    while (this.text.length <= longest && (await this.#readOn()));
    return this.text.slice(this.at);
  }

  close() {
    return this.#pieces.return();
  }

  // It doubles what is unread, so a long value is not scanned again for each piece.
  async #readOn() {
    const unread = this.text.slice(this.at);
    demand(unread.length < LONGEST_VALUE, "form", "A value is too long.");
    let added = "";
    while (!this.#hasEnded && added.length < Math.max(PIECE, unread.length)) {
      const { value, done } = await this.#pieces.next();
      if (done) this.#hasEnded = true;
      else added += value;
    }
    [this.text, this.at] = [unread + added, 0];
    return added.length > 0;
  }
}

async function* decoded(file, onProgress) {
  const start = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  const counter = new TransformStream({
    transform(bytes, next) {
      onProgress(bytes.length);
      next.enqueue(bytes);
    },
  });
  let stream = file.stream().pipeThrough(counter);
  if (toHex(start) === "1f8b") stream = stream.pipeThrough(new DecompressionStream("gzip"));
  const reader = stream.getReader();
  let decoder;
  try {
    for (let read; !(read = await reader.read()).done;) {
      decoder ??= decoderFor(read.value);
      yield decoder.decode(read.value, { stream: true });
    }
    yield decoder?.decode() ?? "";
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new Fault("form", "The file is damaged, or is not text in UTF-8 or UTF-16.");
  } finally {
    reader.cancel().catch(() => {});
  }
}

function decoderFor(bytes) {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[toHex(bytes.subarray(0, 2))];
  return new TextDecoder(encoding ?? "utf-8", { fatal: true });
}
