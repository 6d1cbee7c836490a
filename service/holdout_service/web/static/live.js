// Keeps a page of jobs current. While it has a [data-next], that address is fetched after
// data-pause seconds, and each [data-live] that has changed gets its new content. Every page is
// logged, so a tab that is out of sight asks for none.

const RETRY_SECONDS = 10;
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const stale = document.getElementById("stale");

async function inSight() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

const scrollToEnds = (place) => place.querySelectorAll(".printed").forEach((log) => (log.scrollTop = log.scrollHeight));

function takeOver(page) {
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = document.querySelector(`[data-live="${fresh.dataset.live}"]`);
    if (!part || part.innerHTML === fresh.innerHTML) continue;
    part.replaceChildren(...fresh.childNodes);
    scrollToEnds(part);
  }
}

scrollToEnds(document);
let next = document.querySelector("[data-next]")?.dataset;
while (next) {
  await pause(Number(next.pause));
  await inSight();
  const reply = await fetch(next.next, { headers: { "Holdout-Script": "1" } }).catch(() => null);
  const html = reply?.ok && (await reply.text().catch(() => null));
  stale.hidden = Boolean(html);
  if (html) {
    const page = new DOMParser().parseFromString(html, "text/html");
    next = page.querySelector("[data-next]")?.dataset;
    takeOver(page);
    if (!next) document.querySelector(".done")?.remove();
  } else if ([401, 403, 404].includes(reply?.status)) {
    break; // Asking again would not help.
  } else {
    await pause(RETRY_SECONDS);
  }
}
