// Encodings and SHA-256. Each text has one spelling, so that no two files show different things
// under one hash.

const ENCODER = new TextEncoder();
const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

// The encoder turns a lone surrogate into U+FFFD, so the reader of files refuses those.
const utf8 = (text) => ENCODER.encode(text);
const toHex = (bytes) => bytes.reduce((text, byte) => text + HEX[byte], "");

function fromHex(text) {
  const bytes = new Uint8Array(text.length / 2);
  for (let at = 0; at < bytes.length; at++) bytes[at] = parseInt(text.substr(2 * at, 2), 16);
  return bytes;
}

/** Null unless encoding the bytes gives the same text again. */
function fromBase64(text) {
  let binary;
  try {
    binary = atob(text);
  } catch {
    return null;
  }
  if (btoa(binary) !== text) return null;
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

function hashFromBase64(text) {
  const bytes = typeof text === "string" ? fromBase64(text) : null;
  demand(bytes?.length === 32, "form", "A hash is not 32 bytes in base64.");
  return bytes;
}

async function sha256(pieces) {
  const whole = new Uint8Array(pieces.reduce((length, piece) => length + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    whole.set(piece, at);
    at += piece.length;
  }
  return new Uint8Array(await crypto.subtle.digest("SHA-256", whole));
}
