// Packs a chosen folder into the very bytes that the client does (`_client/folders.py`), so that it
// is the same bundle from both, and costs one look. The zip file only points at the files on disk.

const TOKEN = /holdout_[\w-]{43}(?![\w-])/;
// Beyond these the client writes 64-bit headers.
const MOST_BYTES = 2e9;
const MOST_FILES = 65535;

const CRC = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

// `rules` are those of `protocol/bundles.py`. `progress` gets the share that is done, and may throw.
export async function packFolder(files, rules, { progress, Refused }) {
  const folder = files[0].webkitRelativePath.split("/")[0];
  const { kept, leftOut } = sortOut(files, rules);
  const total = kept.reduce((sum, { name, file }) => sum + file.size + 100 + 6 * name.length, 0);
  if (total > MOST_BYTES || kept.length > MOST_FILES) {
    throw new Refused(`${folder} is too large for a browser to pack. Send it from a terminal, or as a zip file.`);
  }
  const [parts, index] = [[], []];
  let offset = 0;
  for (const { name, file } of kept) {
    const start = (await file.slice(0, rules.searchedBytes).text()).trim();
    const token = start.match(TOKEN)?.[0];
    if (token === start) {
      leftOut.add(name);
      continue;
    }
    if (token) throw new Refused(`${name} holds a token, and others can read a bundle. Take it out: a job has no network.`);
    const path = new TextEncoder().encode(name);
    const crc = await checksum(file, (done) => progress((offset + done) / total));
    const isAscii = path.length === name.length;
    // Version 2.0, not compressed, of 1 January 1980.
    const entry = [[2, 20], [2, isAscii ? 0 : 0x800], [4, 0], [2, 0x21], [4, crc], [4, file.size], [4, file.size], [4, path.length]];
    parts.push(record([4, 0x04034b50], ...entry), path, file);
    index.push(record([4, 0x02014b50], [2, 0x314], ...entry, [4, 0], [4, 0], [2, 0o100755], [4, offset]), path);
    offset += 30 + path.length + file.size;
  }
  const [count, indexBytes] = [index.length / 2, new Blob(index).size];
  if (!count) throw new Refused(`${folder} has no file to run.`);
  const end = record([4, 0x06054b50], [4, 0], [2, count], [2, count], [4, indexBytes], [4, offset], [2, 0]);
  return { zip: new File([...parts, ...index, end], `${folder.slice(0, 100)}.zip`), leftOut: [...leftOut].sort() };
}

function sortOut(files, { clutter, secretFiles, folderMarks }) {
  const [isClutter, isSecret] = [clutter, secretFiles].map((pattern) => new RegExp(`^(?:${pattern})$`, "i"));
  const paths = files.map((file) => file.webkitRelativePath.split("/").slice(1));
  const upTo = (path, depth) => path.slice(0, depth + 1).join("/") + (depth < path.length - 1 ? "/" : "");
  const marked = new Set(
    paths.flatMap((path) => path.flatMap((part, depth) => (depth && folderMarks.includes(part) ? upTo(path, depth - 1) : []))),
  );
  const [kept, leftOut] = [[], new Set()];
  paths.forEach((path, place) => {
    const depth = path.findIndex((part, depth) =>
      isClutter.test(part) || (depth === path.length - 1 ? isSecret.test(part) : marked.has(upTo(path, depth))));
    if (depth < 0) kept.push({ name: path.join("/"), file: files[place] });
    else leftOut.add(upTo(path, depth));
  });
  return { kept: kept.sort((a, b) => byCodePoints(a.name, b.name)), leftOut };
}

function byCodePoints(a, b) {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

async function checksum(file, progress) {
  const reader = file.stream().getReader();
  let [crc, done] = [-1, 0];
  for (let bytes; (bytes = (await reader.read()).value); progress((done += bytes.length))) {
    for (let at = 0; at < bytes.length; at++) crc = CRC[(crc ^ bytes[at]) & 0xff] ^ (crc >>> 8);
  }
  return ~crc;
}

// Each field is its width in bytes and its value.
function record(...fields) {
  return Uint8Array.from(fields.flatMap(([width, value]) => Array.from({ length: width }, (_, at) => value >>> (8 * at))));
}
