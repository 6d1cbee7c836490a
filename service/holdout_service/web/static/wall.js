// Keeps the board on a wall current. Reading the board is logged and asking for a checkpoint is
// not, so it asks for a checkpoint often, and reads the board only when that has moved.

const ASK_EVERY_MS = 10_000;
const READ_AT_MOST_EVERY_MS = 30_000;
const headers = { "Holdout-Script": "1" };

let wall = document.querySelector(".wall");
let readAt = -Infinity;
let clockError = Date.now() - Date.parse(wall.dataset.now);

function msLeft() {
  const until = wall.querySelector("[data-until]")?.dataset.until;
  return Date.parse(until) - (Date.now() - clockError);
}

function countDown() {
  const seconds = Math.max(0, Math.floor(msLeft() / 1000));
  if (Number.isNaN(seconds)) return;
  const days = Math.floor(seconds / 86_400);
  const clock = new Date(seconds * 1000).toISOString().slice(11, 19);
  const text = days ? `${days} ${days > 1 ? "days" : "day"} ${parseInt(clock, 10)} h` : clock;
  wall.querySelector("[data-until]").textContent = text;
}

async function get(url) {
  const reply = await fetch(url, { headers, signal: AbortSignal.timeout(60_000) });
  if (!reply.ok) throw reply;
  return reply.text();
}

async function read() {
  const lines = (board) => [...board.querySelectorAll("tbody tr")];
  const textOf = (line) => [...line.querySelectorAll(".who, .figure b")].map((part) => part.textContent).join();
  readAt = Date.now();
  const page = new DOMParser().parseFromString(await get(location.pathname), "text/html");
  const known = new Set(lines(wall).map(textOf));
  const fresh = page.querySelector(".wall");
  for (const line of lines(fresh)) line.classList.toggle("changed", !known.has(textOf(line)));
  wall.replaceWith(fresh);
  wall = fresh;
  clockError = Date.now() - Date.parse(wall.dataset.now);
  countDown();
}

function report(text, isStale) {
  const pulse = wall.querySelector(".pulse");
  if (pulse.textContent !== text) pulse.textContent = text;
  pulse.classList.toggle("stale", isStale);
}

async function watch() {
  try {
    const hasMoved = (await get(`${location.pathname}/checkpoint`)) !== wall.dataset.checkpoint;
    if ((hasMoved || msLeft() <= 0) && Date.now() - readAt >= READ_AT_MOST_EVERY_MS) await read();
    report("Live", false);
  } catch (failure) {
    // A refusal is logged, and asking again would not help.
    if ([401, 403, 404].includes(failure.status)) return report("Out of date: sign in again", true);
    report("Out of date: the vault does not answer", true);
  }
  setTimeout(watch, ASK_EVERY_MS);
}

countDown();
setInterval(countDown, 1000);
setTimeout(watch, ASK_EVERY_MS);
