// Whether a report is the file that the vault wrote (check 16). A report is not signed: it quotes a
// checkpoint, and its SHA-256 is logged after that, so only a later export can tell.

const REPORT_HEAD = 1 << 16;
const CHANGED =
  "It was edited, or a browser or an editor saved it anew. Ask for the file as downloaded.";

const isReport = (text) =>
  /^[<#]/.test(text) && text.slice(0, REPORT_HEAD).includes("Holdout report");

async function openReport(saved, keys) {
  // Git and shells change line ends, and editors the last ones. The vault writes one or two.
  const text = saved.replaceAll("\r\n", "\n").replace(/(?<![ \t\r\n])[ \t\r\n]+$/, "");
  const gap = text.lastIndexOf("\n\n— ");
  demand(gap >= 0, "report", `The report lacks its checkpoint. ${CHANGED}`);
  const signed = text.slice(0, gap).split("\n").slice(-3).join("\n").split("<pre>").at(-1);
  const [signature] = text.slice(gap + 2).split("\n", 1);
  const report = new Evidence(await openCheckpoint(`${signed}\n\n${signature}\n`, keys));
  report.kind = "report";
  for (const end of ["\n", "\n\n"]) report.digests.push(toHex(await sha256([utf8(text + end)])));
  return report;
}

/** Sets `report.logged`. It is a fault only if an export shows that the vault did not write it. */
async function checkReport(report, verified) {
  const isHistory = ({ kind }) => kind === "export" || kind === "extract";
  const ofItsSet = verified.filter((file) => isHistory(file) && logOf(file) === logOf(report));
  for (const history of ofItsSet) {
    const entry = report.digests.map((digest) => history.reports.get(digest)).find(Boolean);
    if (entry) return (report.logged = { history, entry });
  }
  if (!ofItsSet.length)
    throw exportNeeded("No verified export of its test set is among the files.");
  const whole = latestExport(ofItsSet);
  if (!whole) {
    throw exportNeeded(
      `${ofItsSet[0].name} is only one entrant's part of the log, and does not hold it.`,
    );
  }
  if (!isLater(whole.checkpoint, report.checkpoint))
    throw exportNeeded(`${whole.name} was made before it.`);
  await requireWithin(report, whole);

  // An export can come between a report's checkpoint and its entry, and so can a backup.
  const { size } = report.checkpoint;
  const restore = whole.state.restores.find(({ index }) => index >= size)?.index;
  const isSince = ({ index }) => index >= size && index < (restore ?? whole.checkpoint.size);
  if ([...whole.reports.values()].some(isSince))
    throw new Fault("report", `It is none of the reports that ${whole.name} logs. ${CHANGED}`);
  throw exportNeeded(
    restore
      ? `${whole.name} logs a restore from a backup, which may have lost its entry.`
      : `${whole.name} logs no report since the checkpoint that this one quotes.`,
  );
}

const exportNeeded = (reason) =>
  new CannotCheck(
    `${reason} An export that was made after this report shows whether the vault wrote it.`,
  );
